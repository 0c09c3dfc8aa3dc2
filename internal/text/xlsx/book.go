// Package xlsx reads the cells of an Excel workbook as the text that they show.
// [Open] is the way in. A cell whose text is not certain is refused by name.
//
// It uses only the standard library: those that apply number formats build their
// tables when the program starts, which every command would pay for.
package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/jobfan/jobfan/internal/text/charset"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

const (
	// MaxFile bounds a workbook as it is stored, and maxUnpacked the parts of it that are read.
	MaxFile     = 32 << 20
	maxUnpacked = 128 << 20

	saveAgain = "save it again as .xlsx or CSV"
)

// A Book is an open workbook. Its errors are phrases that follow the file's name.
type Book struct {
	// Sheets lacks those that hold only a chart.
	Sheets []Sheet

	parts map[string]*zip.File
	// counted holds the parts whose size is in unpacked.
	counted  map[*zip.File]bool
	unpacked uint64
	strings  []string
	// formats holds the number format of each style.
	formats []*format
	// from1904 says where dates count from, and uncalculated that the writer has left formulas to Excel.
	from1904, uncalculated bool
}

// A Sheet is one tab of a Book.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads all of a workbook but its sheets.
func Open(data []byte) (*Book, error) {
	if len(data) > MaxFile {
		return nil, fmt.Errorf("is larger than the limit of %d MiB for a workbook: save the sheet as CSV", MaxFile>>20)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is written anywhere
		return nil, damaged(err)
	}
	b := &Book{parts: map[string]*zip.File{}, counted: map[*zip.File]bool{}}
	for _, f := range archive.File {
		b.parts[partName(f.Name)] = f
	}
	switch {
	case b.parts["xl/workbook.xml"] != nil:
	case b.parts["xl/workbook.bin"] != nil:
		return nil, errors.New("is a binary workbook (.xlsb): save it as .xlsx or CSV")
	case b.parts["content.xml"] != nil:
		return nil, errors.New("is an OpenDocument file (.ods): save it as .xlsx or CSV")
	default:
		return nil, errors.New("is an archive, but no .xlsx workbook: unpack it, or save it as .xlsx or CSV")
	}
	return b, b.readWorkbook()
}

func damaged(err error) error { return fmt.Errorf("is damaged or cut short (%w): %s", err, saveAgain) }

func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Clean(strings.ReplaceAll(name, `\`, "/")), "/"))
}

func (b *Book) readWorkbook() error {
	sheetParts := map[string]string{}
	var stringsPart, stylesPart string
	err := b.walk("xl/_rels/workbook.xml.rels", func(e *element) error {
		target := e.attr("Target")
		if !strings.HasPrefix(target, "/") {
			target = "xl/" + target
		}
		switch path.Base(e.attr("Type")) {
		case "worksheet":
			sheetParts[e.attr("Id")] = target
		case "sharedStrings":
			stringsPart = target
		case "styles":
			stylesPart = target
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = b.walk("xl/workbook.xml", func(e *element) error {
		switch part := sheetParts[e.attr("id")]; {
		case e.name == "workbookPr":
			b.from1904 = b.from1904 || e.is("date1904")
		case e.name == "calcPr":
			b.uncalculated = e.is("fullCalcOnLoad")
		case e.name == "sheet" && part != "":
			b.Sheets = append(b.Sheets, Sheet{unescape(e.attr("name")), strings.HasSuffix(strings.ToLower(e.attr("state")), "hidden"), part})
		}
		return nil
	})
	if err == nil && stringsPart != "" {
		err = b.readStrings(stringsPart)
	}
	if err == nil && stylesPart != "" {
		err = b.readStyles(stylesPart)
	}
	return err
}

func (b *Book) readStrings(part string) error {
	var text strings.Builder
	return b.walk(part, func(e *element) error {
		if e.isText() {
			text.Write(e.text)
		} else if e.name == "si" {
			b.strings = append(b.strings, unescape(text.String()))
			text.Reset()
		}
		if len(b.strings) > maxCells {
			return errTooLarge
		}
		return nil
	})
}

func (b *Book) readStyles(part string) error {
	formats := map[string]*format{}
	return b.walk(part, func(e *element) error {
		switch id := e.attr("numFmtId"); {
		case len(formats)+len(b.formats) > maxCells:
			return errTooLarge
		case e.name == "numFmt" && e.parent.name == "numFmts":
			formats[id] = &format{code: e.attr("formatCode")}
		case e.name == "xf" && e.parent.name == "cellXfs":
			if formats[id] == nil {
				formats[id] = &format{code: builtIn(id)}
			}
			b.formats = append(b.formats, formats[id])
		}
		return nil
	})
}

// An element is one of XML, without the elements in it.
type element struct {
	name   string
	attrs  []xml.Attr
	text   []byte
	parent *element
}

func (e *element) attr(name string) string {
	for _, a := range e.attrs {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (e *element) is(name string) bool { return e.attr(name) == "1" || e.attr(name) == "true" }

// isText reports whether e is a piece of a string, and not its phonetic guide.
func (e *element) isText() bool { return e.name == "t" && e.parent.name != "rPh" }

// walk calls visit at the end of each element of a part. The element is good until then.
func (b *Book) walk(part string, visit func(*element) error) error {
	f := b.parts[partName(part)]
	if f == nil {
		return damaged(fmt.Errorf("it lacks %.60q", part))
	}
	// Package zip holds a part to the size that it states, so a bomb is refused unread.
	if !b.counted[f] {
		b.counted[f], b.unpacked = true, b.unpacked+min(f.UncompressedSize64, maxUnpacked+1)
	}
	if b.unpacked > maxUnpacked {
		return fmt.Errorf("unpacks to more than the limit of %d MiB: save the sheet as CSV", maxUnpacked>>20)
	}
	r, err := f.Open()
	if err != nil {
		return damaged(err)
	}
	defer r.Close()
	decoder := xml.NewDecoder(charset.Decode(bufio.NewReader(r), false))
	var open [64]element
	for depth := 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth == len(open) {
				return damaged(fmt.Errorf("its XML has more than the limit of %d levels", len(open)-1))
			}
			open[depth] = element{token.Name.Local, token.Attr, open[depth].text[:0], &open[depth-1]}
		case xml.CharData:
			open[depth].text = append(open[depth].text, token...)
		case xml.EndElement:
			if err := visit(&open[depth]); err != nil {
				return err
			}
			depth--
		}
	}
}

var escapes = lazyregexp.New(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape restores the characters that XML cannot hold, such as CR, which is _x000D_.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes().ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // the expression has checked it
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

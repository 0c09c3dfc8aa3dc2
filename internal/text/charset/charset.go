// Package charset turns text, as editors and spreadsheets on any system save
// it, into UTF-8. [Whole] is the way in for a small file, and [Decode] for a
// stream. UTF-8 with no byte order mark and LF line ends passes unchanged.
package charset

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Whole returns the text of a file as UTF-8 with LF line ends.
func Whole(data []byte) string {
	// Memory cannot fail to be read, and the decoders replace what is malformed.
	data, _ = io.ReadAll(Decode(bufio.NewReader(bytes.NewReader(data)), true))
	var text strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		text.WriteString(Line(line))
	}
	return text.String()
}

// Line returns a line that is UTF-8 as it is, and reads any other as Windows-1252.
func Line(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	line, _ = charmap.Windows1252.NewDecoder().String(line) // every byte has a character
	return line
}

// Decode drops a byte order mark and turns UTF-16 into UTF-8. All other bytes
// pass unchanged. With unmarked, a NUL in the first character also means UTF-16.
func Decode(r *bufio.Reader, unmarked bool) io.Reader {
	fallback := encoding.Nop
	if unmarked {
		if head, _ := r.Peek(2); len(head) == 2 && head[1] == 0 {
			fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
		} else if len(head) == 2 && head[0] == 0 {
			fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
		}
	} else if head, _ := r.Peek(1); len(head) == 1 && head[0] < utf8.RuneSelf {
		return r // BOMOverride waits for three bytes, which would hold up "1\n" in a pipe
	}
	return transform.NewReader(r, unicode.BOMOverride(fallback.NewDecoder()))
}

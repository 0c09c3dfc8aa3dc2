package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The workbooks of real programs are read by the tests of package input.

func TestFormats(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		code   string
		number float64
		want   string
	}{
		{"General", -1.0 / 3, "-0.333333333333333"},
		{"General", 1e-5, "0.00001"},
		{"General", 6.022e23, "6.022E+23"},
		{`General" ml"`, -5, "-5 ml"},
		{"@", 7, "7"},
		{"000", -7, "-007"},
		{"0.00", 2.675, "2.68"},
		{"0.00", -0.004, "0.00"},
		{"0.0#", 7, "7.0"},
		{".00", 12.5, "12.50"},
		{"#,##0", 999999.5, "1,000,000"},
		{"0,000", 7, "0,007"},
		{`0.0,,"M"`, 1250000, "1.3M"},
		{`"a;"000-00`, 1234567, "a;12345-67"},
		{`#,##0.00_);[Red]\(#,##0.00\)`, -1234.5, "(1,234.50)"},
		{`[$€-407]\ 0`, 3, "€ 3"},
		{`0;-0;"none"`, 0, "none"},
		{";;;", 1, ""},
		{"0.0%", 0.0725, "7.3%"},
		{"0.00E+00", 99999.5, "1.00E+05"},
		{"0E+0", 0.00025, "3E-4"},
		{"yyyy-mm-dd hh:mm:ss", 45351.99999999, "2024-03-01 00:00:00"},
		{`[$-409]dddd\,\ mmmm\ d;@`, 45351, "Thursday, February 29"},
		{"m/d/yy h:mm AM/PM", 45351.5, "2/29/24 12:00 PM"},
		{"mm:ss.0", 0.001, "01:26.4"},
		{"[mm]:ss", 0.125, "180:00"},
		{builtIn("22"), 45351.25, "2024-02-29 06:00"},
		{"[$-407]dd.mm.yy", 45351, "29.02.24"},
		{"[$-407]mmmm", 45351, refused},
		{"yyyy-mm-dd", 60, refused},
		{"h:mm", -1, refused},
		{"[>5]0;0.0", -1, refused},
		{"##0.0E+0", 12345, refused},
		{builtIn("31"), 45351, refused},
	} {
		got, _, ok := (&format{code: c.code}).showNumber(c.number, new(Book).epoch())
		if !ok {
			got = refused
		}
		if got != c.want {
			t.Errorf("%v as %s: got %q, want %q", c.number, c.code, got, c.want)
		}
	}
}

func TestAnyFormatShowsTextOrIsRefused(t *testing.T) {
	pieces := strings.Fields(`0 # ? . , % E+ e- ; " \ _ * [ ] [h] [] [$ [$-] [Red] @ General y m d h s AM/PM / é`)
	rapid.Check(t, func(t *rapid.T) {
		f := &format{code: strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "code"), "")}
		n := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 50000)).Draw(t, "n")
		if text, _, _ := f.showNumber(n, new(Book).epoch()); len(text)+len(f.showText("x")) > 1000+100*len(f.code) {
			t.Fatalf("%v as %s is %q", n, f.code, text)
		}
	})
}

// readSheet reads a workbook with one sheet, of which the archive may state another size.
func readSheet(t *testing.T, sheet string, statedSize uint64) (*Grid, error) {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, text := range map[string]string{
		"xl/workbook.xml":            `<x:workbook xmlns:x="x"><x:sheets><x:sheet name="a" r:id="1"/></x:sheets></x:workbook>`,
		"xl/_rels/workbook.xml.rels": `<all><Relationship Id="1" Type="x/worksheet" Target="/xl/a.xml"/></all>`,
		"xl/a.xml":                   "\ufeff<worksheet>" + sheet + "</worksheet>",
	} {
		create := archive.CreateHeader
		if name == "xl/a.xml" && statedSize > 0 {
			create = archive.CreateRaw
		}
		w, err := create(&zip.FileHeader{Name: name, UncompressedSize64: statedSize, CompressedSize64: uint64(len(text))})
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	b, err := Open(data.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return b.Read(b.Sheets[0])
}

func TestCellsNeedNotSayWhereTheyAre(t *testing.T) {
	g, err := readSheet(t, `<row><c><v>1</v></c><c/><c t="b"><v>0</v></c></row><row r="3"><c t="str"><f>x</f><v/></c><c t="d"><v>1900-03-01</v></c></row>`+
		`<row><c t="inlineStr"><is><r><t>a</t></r><r><t>_xD83D__xDE00_</t></r><rPh><t>guide</t></rPh></is></c></row>`, 0)
	if got, want := fmt.Sprint(g.Rows), "[{[1  FALSE] false} {[] false} {[ 61] false} {[a😀] false}]"; err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestLimits(t *testing.T) {
	var wide strings.Builder
	for row := 1; row < 300; row++ {
		fmt.Fprintf(&wide, `<c r="XFD%d"><v>1</v></c>`, row)
	}
	for _, c := range []struct {
		sheet string
		size  uint64
		want  string
	}{
		{"", 1 << 40, "unpacks to more than the limit of 128 MiB"},
		{strings.Repeat(" ", 1<<16), 10, "damaged"},
		{strings.Repeat("<a>", 100), 0, "limit of 63 levels"},
		{wide.String(), 0, "limit of 4 million cells"},
		{`<c r="A1048576"><v>1</v></c><c r="A1"><v>1</v></c>` + strings.Repeat(`<mergeCell ref="A1:A1048576"/>`, 100), 0, "limit of 4 million cells"},
		{`<c r="A9999999"><v>1</v></c>`, 0, "outside the sheet"},
		{`<c r="B2" t="s"><v>0</v></c>`, 0, "cell B2 a text that the file lacks"},
		{`<c r="AA2"><v>nan</v></c>`, 0, `cell AA2 "nan", which is no number`},
	} {
		if _, err := readSheet(t, c.sheet, c.size); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.sheet, err, c.want)
		}
	}
	if _, err := Open(make([]byte, MaxFile+1)); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("a large file gives %v", err)
	}
}

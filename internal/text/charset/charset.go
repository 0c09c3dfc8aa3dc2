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

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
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
	isNUL := func(i int) bool {
		head, _ := r.Peek(2)
		return len(head) == 2 && head[i] == 0
	}
	switch {
	case Starts(r, "\xef\xbb\xbf"):
		_, _ = r.Discard(3) // they are in the buffer
	case Starts(r, "\xff\xfe") || unmarked && isNUL(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(r)
	case Starts(r, "\xfe\xff") || unmarked && isNUL(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(r)
	}
	return r
}

// Starts reports whether prefix comes next in r. It waits for a further byte
// only while those so far match, so a slow pipe is not held up.
func Starts(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); string(head) != prefix[:n] {
			return false
		}
	}
	return true
}

package charset

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestDecode(t *testing.T) {
	for _, c := range []struct{ data, marked, unmarked string }{
		{"", "", ""},
		{"\x00", "\x00", "\x00"},
		{"\xff", "\xff", "\xff"},
		{"\xe9t\xe9", "\xe9t\xe9", "\xe9t\xe9"},
		{"\xef\xbb\xbf", "", ""},
		{"\xef\xbb\xbfa\xff", "a\xff", "a\xff"},
		{"\xff\xfea\x00", "a", "a"},
		{"\xfe\xff\x00a", "a", "a"},
		{"a\x00", "a\x00", "a"},
		{"\x00a", "\x00a", "a"},
	} {
		for unmarked, want := range map[bool]string{false: c.marked, true: c.unmarked} {
			r := bufio.NewReader(iotest.OneByteReader(strings.NewReader(c.data)))
			if got, err := io.ReadAll(Decode(r, unmarked)); err != nil || string(got) != want {
				t.Errorf("%q, unmarked %v: got %q, %v, want %q", c.data, unmarked, got, err, want)
			}
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAShortFirstLineIsNotHeldUp(t *testing.T) {
	later := readerFunc(func([]byte) (int, error) {
		t.Error("it waited for more than the first line")
		return 0, io.EOF
	})
	r := Decode(bufio.NewReader(io.MultiReader(strings.NewReader("1\n"), later)), false)
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "1\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

package record

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

// JSON strings hold only Unicode, and encoders replace anything else, which
// would make two file names one. So on disk a byte that is not UTF-8 is a NUL,
// an "x" and two hex digits, and so is a NUL itself.
const escapeLead = "\x00x"

func escape(s string) string {
	if utf8.ValidString(s) && !strings.Contains(s, "\x00") {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || (r == utf8.RuneError && size == 1) {
			out = hex.AppendEncode(append(out, escapeLead...), []byte{s[0]})
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

func unescape(s string) string {
	if !strings.Contains(s, escapeLead) {
		return s
	}
	pieces := strings.Split(s, escapeLead)
	out := []byte(pieces[0])
	for _, piece := range pieces[1:] {
		digits := min(2, len(piece))
		out, _ = hex.AppendDecode(out, []byte(piece[:digits])) // escape writes only valid digits
		out = append(out, piece[digits:]...)
	}
	return string(out)
}

// Text is a string that keeps all its bytes in JSON, for records too rare to
// need the faster convert.
type Text string

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) { return []byte(escape(string(t))), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(data []byte) error {
	*t = Text(unescape(string(data)))
	return nil
}

// convert applies escape or unescape to t's text, copying only what changes.
func (t Task) convert(f func(string) string) Task {
	t.Args, t.Env, t.Labels = convertAll(t.Args, f), convertAll(t.Env, f), convertAll(t.Labels, f)
	t.Dir, t.Container, t.Label = f(t.Dir), f(t.Container), f(t.Label)
	return t
}

func convertAll(words []string, f func(string) string) []string {
	converted := words
	for i, word := range words {
		if c := f(word); c != word {
			if &converted[0] == &words[0] {
				converted = slices.Clone(words)
			}
			converted[i] = c
		}
	}
	return converted
}

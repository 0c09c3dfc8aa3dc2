// Package escape keeps users' text from being taken for anything but text:
// [Terminal] guards a terminal, and [ShellWord] a shell.
package escape

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal makes text safe inside one line on a terminal. Control characters and
// bytes that are not UTF-8 are written as in a Go string.
func Terminal(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if isControl(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// Brief is Terminal for text that is cut, with "...", after so many characters.
func Brief(text string, most int) string {
	count := 0
	for i := range text {
		if count++; count > most {
			return Terminal(text[:i]) + "..."
		}
	}
	return Terminal(text)
}

// ShellWord returns text in single quotes, the one quoting that every shell
// reads alike in every locale.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

package input

import (
	"strings"
	"unicode"

	"github.com/jobfan/jobfan/internal/text/escape"
)

// A quoting is the state that the shell is in when it comes to a hole.
type quoting int

const (
	bare           quoting = iota
	inSingle               // '{}'
	inDouble               // "{}"
	inDollarSingle         // $'{}'
	inExpansion            // "${x:-{}}", where single quotes are text
	inNestedDouble         // "${x:-"{}"}"
)

// quote writes s so that the shell takes it as data and is then in q again.
func (q quoting) quote(s string) string {
	switch q {
	case inSingle:
		word := escape.ShellWord(s)
		return word[1 : len(word)-1]
	case inDouble:
		return `"` + escape.ShellWord(s) + `"`
	case inDollarSingle:
		return "'" + escape.ShellWord(s) + "$'"
	case inExpansion:
		return `"` + printed(s) + `"`
	case inNestedDouble:
		return printed(s)
	default:
		return escape.ShellWord(s)
	}
}

// quoteUnlessPlain keeps commands readable where plain text can do no harm.
func (q quoting) quoteUnlessPlain(s string) string {
	if isPlain(s) {
		return s
	}
	return q.quote(s)
}

// isPlain reports whether s means itself as an unquoted argument.
func isPlain(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,=+@%", r)
	})
}

// printed writes s as the output of a command, for the quotes inside "${…}".
// Escapes will not do there: bash expands {a,b} as if those quotes closed the
// outer ones. A substitution drops closing line breaks, so they follow it.
func printed(s string) string {
	if isPlain(s) {
		return s
	}
	text := strings.TrimRight(s, "\n")
	return "$(printf %s " + escape.ShellWord(text) + ")" + s[len(text):]
}

package input

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/mark"
	"github.com/jobfan/jobfan/internal/plain"
)

// CommandLine writes args as one line that bash reads back as the same args.
// For a task that was made under [Spec.Shell] it returns the shell text.
func CommandLine(args []string) string {
	args = mark.FillAll(args, 0, 0)
	if text, ok := shellText(args); ok {
		return text
	}
	for i, arg := range args {
		special := i == 0 && (strings.Contains(arg, "=") || syntax.IsKeyword(arg))
		switch {
		case !utf8.ValidString(arg) || strings.ContainsFunc(arg, func(r rune) bool { return !unicode.IsPrint(r) }):
			args[i] = escapeQuote(arg)
		case special || !isPlain(arg):
			args[i] = plain.ShellWord(arg)
		}
	}
	return strings.Join(args, " ")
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
	return "$(printf %s " + plain.ShellWord(text) + ")" + s[len(text):]
}

// escapeQuote writes s as $'…'. It escapes bytes, where syntax.Quote writes \u,
// which depends on the locale.
func escapeQuote(s string) string {
	var b strings.Builder
	b.WriteString("$'")
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch i := strings.IndexRune("\n\r\t'\\", r); {
		case i >= 0:
			b.WriteString(`\` + `nrt'\`[i:i+1])
		case unicode.IsPrint(r) && r != utf8.RuneError:
			b.WriteRune(r)
		default:
			for _, c := range []byte(s[:size]) {
				fmt.Fprintf(&b, `\x%02x`, c)
			}
		}
		s = s[size:]
	}
	return b.String() + "'"
}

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
	case bare:
	case inSingle:
		word := plain.ShellWord(s)
		return word[1 : len(word)-1]
	case inDouble:
		return `"` + plain.ShellWord(s) + `"`
	case inDollarSingle:
		return "'" + plain.ShellWord(s) + "$'"
	case inExpansion:
		return `"` + printed(s) + `"`
	case inNestedDouble:
		return printed(s)
	}
	return plain.ShellWord(s)
}

// quoteUnlessPlain keeps commands readable where plain text can do no harm.
func (q quoting) quoteUnlessPlain(s string) string {
	if isPlain(s) {
		return s
	}
	return q.quote(s)
}

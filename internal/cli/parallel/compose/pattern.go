package compose

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A pattern is one of Perl's regular expressions that Go's can stand in for.
// Perl matches bytes, so its subjects must be widened.
type pattern struct {
	*regexp.Regexp
	// anchored says that it has a $, which in Perl also matches before a final line break.
	anchored bool
}

// A manner says how a pattern is used.
type manner int

const (
	// everywhere is for all matches. Perl and Go differ in where they find empty ones.
	everywhere manner = 1 << iota
	noGroups
	// shortest makes * and + match as little as they can.
	shortest
	// midText is for a part of a text, in which ^ and $ have no dependable place.
	midText
)

// compile translates perl, and puts it between two texts in Go's syntax. It fails for what Go would read differently.
func compile(before, perl, after string, m manner) (pattern, error) {
	var out strings.Builder
	anchored, inClass := after == "$", false
	for rest := widen(perl); rest != ""; {
		token := nextToken(rest, inClass)
		rest = rest[len(token):]
		switch escaped := token[0] == '\\' && len(token) > 1; {
		case token == `\s` && inClass:
			token = `\s\v`
		case token == `\s`:
			token = `[\s\v]`
		case token == `\S` && !inClass:
			token = `[^\s\v]`
		case token == `\b` && m&everywhere == 0 && !inClass:
		case escaped && isAlphanumeric(token[1]) && !strings.Contains("tnrfxdDwW", token[1:]):
			return pattern{}, fmt.Errorf("it has %s", token)
		case escaped:
		case inClass:
			inClass = token != "]"
		case token[0] == '[':
			inClass = true
		case (token == "^" || token == "$") && m&midText != 0:
			return pattern{}, fmt.Errorf("it has a %s", token)
		case token == "$":
			anchored = true
		case token == "(" && strings.HasPrefix(rest, "?") && !strings.HasPrefix(rest, "?:"):
			return pattern{}, errors.New("it has a (?…) other than (?:…)")
		case token == "(" && m&noGroups != 0 && !strings.HasPrefix(rest, "?"):
			return pattern{}, errors.New("it has a group that captures, which (?:…) would not")
		case token == "{" && (strings.HasPrefix(rest, ",") || strings.Contains(strings.SplitN(rest, "}", 2)[0], " ")):
			return pattern{}, errors.New("it has a count other than {N}, {N,} and {N,M}")
		case (token == "*" || token == "+") && m&shortest != 0:
			token += "?"
		}
		out.WriteString(token)
	}
	alone, err := regexp.Compile(out.String())
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return pattern{}, errors.New(bad.Code.String())
	}
	if err == nil && m&everywhere != 0 && alone.MatchString("") {
		return pattern{}, errors.New("it also matches where there is nothing")
	}
	re, err := regexp.Compile(before + out.String() + after)
	return pattern{re, anchored}, err
}

// AtStart translates one of Perl's regular expressions, for the start of a text in which each byte is a character.
func AtStart(perl string) (*regexp.Regexp, error) {
	p, err := compile("^(?:", perl, ")", 0)
	if err == nil && p.anchored {
		err = errors.New("it has a $")
	}
	return p.Regexp, err
}

// Separator translates one of Perl's regular expressions for the start or the end of a record, in such a text.
func Separator(perl string) (string, error) {
	if perl == "" {
		return "", nil
	}
	p, err := compile("", perl, "", everywhere|midText)
	if err != nil {
		return "", err
	}
	return p.String(), nil
}

// nextToken returns an escape, the start of a class, a named class or one byte.
func nextToken(text string, inClass bool) string {
	switch {
	case text[0] == '\\' && len(text) > 1:
		return text[:2]
	case inClass && strings.HasPrefix(text, "[:") && strings.Contains(text, ":]"):
		return text[:strings.Index(text, ":]")+2]
	case !inClass:
		for _, start := range []string{"[^]", "[]"} {
			if strings.HasPrefix(text, start) {
				return start
			}
		}
	}
	return text[:1]
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// widen makes a character of each byte.
func widen(s string) string {
	if isASCII(s) {
		return s
	}
	runes := make([]rune, len(s))
	for i := range len(s) {
		runes[i] = rune(s[i])
	}
	return string(runes)
}

// narrow undoes widen.
func narrow(s string) string {
	if isASCII(s) {
		return s
	}
	bytes := make([]byte, 0, len(s))
	for _, r := range s {
		bytes = append(bytes, byte(r))
	}
	return string(bytes)
}

// replace returns an edit that puts with(groups) in the place of the first match, or of all.
func (p pattern) replace(all bool, with func(groups []string) string) edit {
	most := 1
	if all {
		most = -1
	}
	return func(value string) string {
		wide, done := widen(value), 0
		var out strings.Builder
		for _, at := range p.FindAllStringSubmatchIndex(wide, most) {
			groups := make([]string, len(at)/2)
			for i := range groups {
				if at[2*i] >= 0 {
					groups[i] = narrow(wide[at[2*i]:at[2*i+1]])
				}
			}
			out.WriteString(narrow(wide[done:at[0]]) + with(groups))
			done = at[1]
		}
		return out.String() + narrow(wide[done:])
	}
}

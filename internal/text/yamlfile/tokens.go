package yamlfile

import (
	"strings"

	"github.com/goccy/go-yaml/token"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

const (
	bracesAdvice = `YAML reads unquoted braces as a map; put text that holds them in quotes, as in "{}" or "out/{/.}.png"`
	curlyAdvice  = `a curly quote is no quote to YAML or to a shell; use " or ', or put the whole value in those to keep it`
	tabAdvice    = "the line is indented with a tab; use spaces"
	depthAdvice  = "nested deeper than the limit of %d levels; flatten it"
)

var (
	oddSpace = lazyregexp.New(`[\x{a0}\x{2000}-\x{200b}\x{202f}\x{2060}\x{3000}\x{feff}]`)
	// curlyQuote spares an apostrophe inside a word.
	curlyQuote  = lazyregexp.New(`[“”„]|(^|[\s=])[‘’‚]`)
	placeholder = lazyregexp.New(`(^|[^"'$])\{[^\s{}:,]*\}`)
	// runOn matches what the lexer wrongly keeps in an unquoted value once one
	// of its lines starts with a dash.
	runOn     = lazyregexp.New(`\n|[ \t]#|:[ \t]`)
	tabIndent = lazyregexp.New(`^ *\t\s*\S`)
	// tabAfterDash matches the start of a line where a tab indents what follows a dash.
	tabAfterDash   = lazyregexp.New(`^[ -]*\t[ \t-]*`)
	documentMarker = lazyregexp.New(`^(---|\.\.\.)(\s|$)`)
)

// A source is a file before it is parsed. Its tokens show the slips that the
// parser would accept with another meaning, and sizes that it would be slow on.
type source struct {
	name  string
	lines []string
}

func (s *source) lineOf(t *token.Token) string {
	return s.lines[min(max(t.Position.Line, 1), len(s.lines))-1]
}

func (s *source) errorf(t *token.Token, format string, args ...any) error {
	return Errorf(s.name, min(t.Position.Line, len(s.lines)), format, args...)
}

// document returns the tokens of the one document, without comments, markers
// and directives.
func (s *source) document(all token.Tokens) (tokens token.Tokens, err error) {
	ended := false
	for _, t := range all {
		switch {
		case t.Type == token.CommentType:
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(tokens) > 0
		case len(tokens) == 0 && strings.HasPrefix(s.lineOf(t), "%YAML "):
		case ended:
			return nil, s.errorf(t, "a second document starts here; remove the --- or ... before it, or split the file")
		default:
			tokens = append(tokens, t)
		}
	}
	return tokens, nil
}

func (s *source) check(tokens token.Tokens) error {
	var (
		keys, commas int
		brackets     []token.Type // those that are open
		indents      []int        // the columns of the open lists and maps
	)
	indent := func(t *token.Token) {
		for len(indents) > 0 && indents[len(indents)-1] >= t.Position.Column {
			indents = indents[:len(indents)-1]
		}
		indents = append(indents, t.Position.Column)
	}
	for i, t := range tokens {
		before := tokens[max(i-1, 0)]
		if isBlock(before, t) {
			continue // a block scalar may hold anything
		}
		if len(brackets) == 0 {
			if err := s.checkTabs(before, t, indents); err != nil {
				return err
			}
		}
		if err := s.checkToken(t); err != nil {
			return err
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets = append(brackets, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			brackets = brackets[:max(len(brackets)-1, 0)]
		case token.CollectEntryType:
			// Between braces, a word with no colon is a key too.
			if len(brackets) > 0 && brackets[len(brackets)-1] == token.MappingStartType {
				commas++
			}
		case token.SequenceEntryType:
			// The parser would take the next key of an outer map for the item.
			if i+1 == len(tokens) || tokens[i+1].Position.Line > t.Position.Line && tokens[i+1].Position.Column <= t.Position.Column {
				return s.errorf(t, `nothing follows the dash; remove it, or write "" for empty text and "-" for a dash`)
			}
			indent(t)
		case token.MappingValueType:
			keys++
			if len(before.Value) > maxKeyLength {
				return s.errorf(t, "the key before the colon is longer than the limit of %d bytes; if it is all one value, put it in quotes", maxKeyLength)
			}
			if len(brackets) == 0 {
				indent(before)
			}
		default:
		}
		if max(keys, commas) > maxKeys {
			return s.errorf(t, "more than the limit of %d keys; split the file", maxKeys)
		}
		if len(brackets)+len(indents) > maxDepth {
			return s.errorf(t, depthAdvice, maxDepth)
		}
	}
	return nil
}

// checkTabs refuses a tab that indents t, or a later line of its value. How
// deep that is depends on the editor.
func (s *source) checkTabs(before, t *token.Token, indents []int) error {
	if (before == t || before.Position.Line < t.Position.Line) && tabIndent().MatchString(s.lineOf(t)) {
		return s.errorf(t, tabAdvice)
	}
	if t.Type == token.SequenceEntryType || t.Type == token.MappingValueType {
		if lead := tabAfterDash().FindString(s.lineOf(t)); strings.Contains(lead[:min(len(lead), t.Position.Column-1)], "\t") {
			return s.errorf(t, tabAdvice)
		}
	}
	for i, line := range strings.Split(t.Origin, "\n") {
		if len(indents) > 0 && leadingSpaces(line) < indents[len(indents)-1] && tabIndent().MatchString(line) {
			return Errorf(s.name, t.Position.Line+i, tabAdvice)
		}
	}
	return nil
}

func (s *source) checkToken(t *token.Token) error {
	switch {
	case t.Type == token.InvalidType:
		return s.explain(t, t.Error)
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType:
	case t.Type == token.TagType || t.Type == token.MappingKeyType:
		return s.errorf(t, "%.40q has a meaning of its own in YAML; remove it, or put the value in quotes", t.Value)
	case runOn().MatchString(t.Value):
		return s.errorf(t, "this value runs on over several lines, where its end is unclear; line up the keys, or write > after the colon and the text below it")
	case oddSpace().MatchString(t.Value):
		return s.errorf(t, "a non-breaking or invisible space (%U) stands here; retype the line with plain spaces", []rune(oddSpace().FindString(t.Value))[0])
	case curlyQuote().MatchString(t.Value):
		return s.errorf(t, curlyAdvice)
	}
	return nil
}

// explain words a syntax error, by its likely cause where the line shows one.
func (s *source) explain(t *token.Token, message string) error {
	switch line := s.lineOf(t); {
	case tabIndent().MatchString(line):
		return s.errorf(t, tabAdvice)
	case strings.HasPrefix(line, "```"):
		return s.errorf(t, "this is a Markdown fence; remove it and the closing one")
	case strings.ContainsAny(line, "“”„‘’‚") && strings.Contains(message, "quote"):
		return s.errorf(t, curlyAdvice)
	case strings.Contains(message, "quote"):
		return s.errorf(t, `%s; close the quote, and put text that holds \ in single quotes`, message)
	case strings.Contains(message, "escape"):
		return s.errorf(t, `%s; put text that holds \ in single quotes`, message)
	case strings.Contains(message, "mapping value is not allowed"):
		return s.errorf(t, "a second key follows this line's value; line up the next line with this one, or put a value that holds a colon and a space in quotes")
	case placeholder().MatchString(line):
		return s.errorf(t, bracesAdvice)
	}
	return s.errorf(t, "%s; check the indentation and that a space follows each key's colon, and put a value that starts with punctuation in quotes", message)
}

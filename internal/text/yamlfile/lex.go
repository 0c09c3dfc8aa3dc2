package yamlfile

import (
	"bytes"
	"cmp"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

const (
	blanks = " \t\n"
	// filler stands for a byte that the lexer must take as part of a value.
	filler = '_'
	// maxPasses bounds the time spent on colons. One that is misread can hide
	// the next, as when a quote follows it, but seldom more than once.
	maxPasses = 8
)

var (
	// firstTab ends at a tab that starts the text of a block. A space in its
	// place would count as the block's indentation.
	firstTab = lazyregexp.New(`(?m)^(?:(?:[^#\n]|\S#)*[:-][ \t])?[ \t]*(?:&\S+[ \t]+)?[|>][-+1-9]*(?:[ \t]+#.*)?\n+ *\t`)
	// tabPercent ends at a % that a space before it would make a directive.
	tabPercent = lazyregexp.New(`\t *%`)
	quoted     = lazyregexp.New(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	lineStart  = lazyregexp.New(`\n[ \t]*`)
	lineBreaks = lazyregexp.New(`\n[ \t\n]*`)
	emptyKeep  = lazyregexp.New(`[|>]\+.*\n+$`)
	// escapeTabs names \\ so that its second half does not escape a tab.
	escapeTabs = strings.NewReplacer(`\\`, `\\`, "\\\t", `\t`, "\t", `\t`)
)

// A span is a token with its place in the text.
type span struct {
	*token.Token
	start, end int
}

// lex returns the tokens of the file. The lexer loses tabs and misreads some
// colons, so it is given a copy with those masked, byte for byte. It finds the
// structure there, and the values are then taken from the text as written.
func (s *source) lex() (token.Tokens, error) {
	var trimmed strings.Builder
	for _, line := range s.lines {
		trimmed.WriteString(strings.TrimRightFunc(line, unicode.IsSpace) + "\n")
	}
	text := trimmed.String()
	// The lexer refuses blank lines that end the file after a |2 block. It
	// needs them only where they are all that a |+ block holds.
	if strings.HasSuffix(text, "\n\n") && !emptyKeep().MatchString(text) {
		text = strings.TrimRight(text, "\n") + "\n"
	}
	masked := []byte(strings.ReplaceAll(text, "\t", " "))
	for _, at := range append(firstTab().FindAllStringIndex(text, -1), tabPercent().FindAllStringIndex(text, -1)...) {
		masked[at[1]-1] = filler
	}
	var (
		tokens token.Tokens
		spans  []span
	)
	for range maxPasses {
		tokens = lexer.Tokenize(string(masked))
		if spans = locate(tokens, masked); !maskColons(spans, masked) {
			break
		}
	}
	if len(spans) < len(tokens) && tokens[len(spans)].Type != token.InvalidType {
		return nil, s.explain(tokens[len(spans)], "this is not YAML")
	}
	return tokens, s.restore(spans, text, string(masked))
}

// locate finds the tokens in text, up to the first that is not there. Their
// own positions drift, and do not say where they end.
func locate(tokens token.Tokens, text []byte) (spans []span) {
	rest := text
	for _, t := range tokens {
		rest = bytes.TrimLeft(rest, blanks)
		start := len(text) - len(rest)
		switch t.Type {
		case token.InvalidType:
			return spans
		case token.CommentType:
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		case token.SingleQuoteType, token.DoubleQuoteType:
			rest = rest[len(quoted().Find(rest)):]
		default:
			for word := range strings.FieldsFuncSeq(t.Value, func(r rune) bool { return r == ' ' || r == '\n' }) {
				var found bool
				if rest, found = bytes.CutPrefix(bytes.TrimLeft(rest, blanks), []byte(word)); !found {
					return spans
				}
			}
		}
		spans = append(spans, span{t, start, len(text) - len(rest)})
	}
	return spans
}

// maskColons masks the colons that the lexer took for the end of a key though
// they are inside a value, as in {a: [1:30:00]}, and says if there were any.
// That of {mem:4G} does end a key, since nothing else can be meant.
func maskColons(spans []span, text []byte) (found bool) {
	var open []token.Type // the brackets, and a colon for each value being read in a map
	top := func(kind token.Type) bool { return len(open) > 0 && open[len(open)-1] == kind }
	for i, t := range spans {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.CollectEntryType, token.SequenceEndType, token.MappingEndType:
			if top(token.MappingValueType) {
				open = open[:len(open)-1]
			}
			if t.Type != token.CollectEntryType {
				open = open[:max(len(open)-1, 0)]
			}
		case token.MappingValueType:
			if top(token.MappingStartType) {
				open = append(open, t.Type)
			} else if len(open) > 0 && text[t.start] == ':' && spans[i-1].Indicator != token.QuotedScalarIndicator {
				for at := t.start; !endsWord(text[at]) && !endsWord(text[at+1]); at++ {
					if text[at] == ':' {
						text[at], found = filler, true
					}
				}
			}
		default:
		}
	}
	return found
}

func endsWord(c byte) bool { return strings.IndexByte(blanks+",[]{}", c) >= 0 }

// restore gives each value what was masked in it, and what was trimmed from a block.
func (s *source) restore(spans []span, text, masked string) (err error) {
	before := &token.Token{} // the last that is no comment
	line, counted := 1, 0
	for _, t := range spans {
		line, counted = line+strings.Count(text[counted:t.start], "\n"), t.start
		switch written := text[t.start:t.end]; {
		case t.Type == token.CommentType:
			continue
		case t.Type == token.LiteralType || t.Type == token.FoldedType:
			t.Position.Line = line
		case isBlock(before, t.Token):
			if t.Value, err = s.block(before, t.Value, line); err != nil {
				return err
			}
		case written != masked[t.start:t.end]:
			t.Value, t.Origin, t.Position.Line = unmasked(t.Token, written), written, line
		}
		before = t.Token
	}
	return nil
}

// unmasked returns the value of a scalar that is no block.
func unmasked(t *token.Token, written string) string {
	switch t.Type {
	case token.DoubleQuoteType:
		return lexer.Tokenize(escapeTabs.Replace(lineStart().ReplaceAllString(written, "\n ")))[0].Value
	case token.SingleQuoteType:
		written = strings.ReplaceAll(written[1:len(written)-1], "''", "'")
	default:
	}
	// One line break reads as a space, and each blank line as a line break.
	return lineBreaks().ReplaceAllStringFunc(written, func(gap string) string {
		return cmp.Or(strings.Repeat("\n", strings.Count(gap, "\n")-1), " ")
	})
}

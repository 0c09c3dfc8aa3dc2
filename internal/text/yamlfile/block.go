package yamlfile

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// isBlock says whether t is the text below a | or a >.
func isBlock(before, t *token.Token) bool {
	return t.Type == token.StringType && (before.Type == token.LiteralType || before.Type == token.FoldedType)
}

func leadingSpaces(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// block returns the text below header, as written. Its first word is on line
// first, and lexed is what the lexer made of it.
func (s *source) block(header *token.Token, lexed string, first int) (string, error) {
	if strings.Trim(lexed, blanks) == "" {
		return lexed, nil
	}
	// A digit in the header can make some of the first line's spaces text.
	indent := strings.Repeat(" ", max(leadingSpaces(s.lines[first-1])-leadingSpaces(strings.TrimLeft(lexed, "\n")), 0))
	// Without a digit, lines of spaces above the first word are empty, however long.
	padded := func(i int) bool {
		return i < first-1 && strings.Trim(s.lines[i], " ") == "" && !strings.ContainsAny(header.Value, "123456789")
	}
	var lines []string
	for i := header.Position.Line; i < len(s.lines); i++ {
		line, inside := strings.CutPrefix(s.lines[i], indent)
		if padded(i) || !inside && strings.TrimSpace(line) == "" {
			line = ""
		} else if !inside && tabIndent().MatchString(line) {
			return "", Errorf(s.name, i+1, tabAdvice)
		} else if !inside || indent == "" && documentMarker().MatchString(line) {
			break
		}
		lines = append(lines, line)
	}
	text := strings.Join(lines, "\n") + "\n"
	if header.Type == token.FoldedType {
		text = fold(lines)
	}
	switch {
	case strings.Contains(header.Value, "+"):
		return text, nil
	case strings.Contains(header.Value, "-"):
		return strings.TrimRight(text, "\n"), nil
	}
	return strings.TrimRight(text, "\n") + "\n", nil
}

// fold joins the lines of a > block. One that starts with a space or a tab
// keeps the line breaks around it.
func fold(lines []string) string {
	var text strings.Builder
	breaks, joins := 0, false
	for _, line := range lines {
		if line == "" {
			breaks++
			continue
		}
		flush := line[0] != ' ' && line[0] != '\t'
		if joins && flush {
			if breaks--; breaks == 0 {
				text.WriteByte(' ')
			}
		}
		text.WriteString(strings.Repeat("\n", breaks) + line)
		breaks, joins = 1, flush
	}
	return text.String() + strings.Repeat("\n", breaks)
}

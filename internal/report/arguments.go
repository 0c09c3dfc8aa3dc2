package report

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

// argumentsIn returns the inputs in the label of a client's call, such as "0.1, 'a', depth=3".
// Those without a name of their own take the names in order.
func argumentsIn(label string, names []string) (inputs []timerfile.Metric) {
	for i, text := range splitArguments(label) {
		name, value, named := strings.Cut(text, "=")
		if !named || !isIdentifier(name) {
			if name, value = plainInput+strconv.Itoa(i+1), text; i < len(names) {
				name = names[i]
			}
		}
		inputs = append(inputs, columnsOf(timerfile.Metric{Name: name, Value: value}, settingsDepth)...)
	}
	return inputs
}

// settingsDepth is how many levels of an argument's members get columns of their own.
const settingsDepth = 3

// columnsOf returns an argument, or its members by such names as cfg.lr.
func columnsOf(argument timerfile.Metric, depth int) (columns []timerfile.Metric) {
	if depth > 0 {
		for _, member := range settingsIn(argument.Value) {
			member.Name = argument.Name + "." + member.Name
			columns = append(columns, columnsOf(member, depth-1)...)
		}
	}
	if columns == nil {
		return []timerfile.Metric{{Name: argument.Name, Value: unquoted(argument.Value)}}
	}
	return columns
}

// settingsIn returns the members of "Config(lr=0.1)" or "{'lr': 0.1}", and nil unless all have names.
func settingsIn(text string) (members []timerfile.Metric) {
	inside, isDict := strings.CutPrefix(text, "{")
	separator, end := ":", "}"
	if !isDict {
		var class string
		if class, inside, _ = strings.Cut(text, "("); strings.ContainsAny(class, `'"[ `) {
			return nil
		}
		separator, end = "=", ")"
	}
	inside, closed := strings.CutSuffix(inside, end)
	if !closed {
		return nil
	}
	for _, member := range splitArguments(inside) {
		name, value, named := strings.Cut(member, separator)
		if name = unquoted(name); !named || !isIdentifier(name) {
			return nil
		}
		members = append(members, timerfile.Metric{Name: name, Value: strings.TrimSpace(value)})
	}
	return members
}

func isIdentifier(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func unquoted(text string) string {
	if n := len(text); n > 1 && (text[0] == '\'' || text[0] == '"') && strings.IndexByte(text[1:], text[0]) == n-2 && !strings.Contains(text, `\`) {
		return text[1 : n-1]
	}
	return text
}

// splitArguments cuts text at the commas that are outside quotes and brackets.
func splitArguments(text string) (arguments []string) {
	var quote byte
	depth, from := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte("([{<", c) >= 0:
			depth++
		case strings.IndexByte(")]}>", c) >= 0:
			depth = max(0, depth-1)
		case c == ',' && depth == 0:
			arguments, from = append(arguments, strings.TrimSpace(text[from:i])), i+1
		}
	}
	return append(arguments, strings.TrimSpace(text[from:]))
}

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
		if !named || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if name, value = plainInput+strconv.Itoa(i+1), text; i < len(names) {
				name = names[i]
			}
		}
		if n := len(value); n > 1 && (value[0] == '\'' || value[0] == '"') && strings.IndexByte(value[1:], value[0]) == n-2 && !strings.Contains(value, `\`) {
			value = value[1 : n-1]
		}
		inputs = append(inputs, timerfile.Metric{Name: name, Value: value})
	}
	return inputs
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

package options

import "strings"

// A Partial is what the start of a command line says about its next word.
type Partial struct {
	// Awaited is the flag whose value comes next, if any.
	Awaited *Entry
	// FlagsEnded says that only operands can follow.
	FlagsEnded bool
	// Values holds the last value of each flag, by its main spelling.
	Values   map[string]string
	Operands []string
}

// Scan reads the start of a command line as [Table.Arrange] would, but passes
// over flags that it does not know. It sets none.
func (t *Table) Scan(args []string, verbatim bool) Partial {
	p := Partial{Values: map[string]string{}}
	var last string // the main spelling of the last flag
	for _, arg := range args {
		switch {
		case p.Awaited != nil:
			p.Values[last], p.Awaited = arg, nil
		case !p.FlagsEnded && arg == "--":
			p.FlagsEnded = true
		case !p.FlagsEnded && len(arg) > 1 && arg[0] == '-':
			words, wantsValue, err := t.expand(arg)
			if err != nil {
				continue
			}
			name, value, hasValue := strings.Cut(strings.TrimLeft(words[len(words)-1], "-"), "=")
			if last = t.main[name]; wantsValue {
				p.Awaited = new(t.entry(last))
			} else if hasValue {
				p.Values[last] = value
			}
		default:
			p.Operands, p.FlagsEnded = append(p.Operands, arg), p.FlagsEnded || verbatim
		}
	}
	return p
}

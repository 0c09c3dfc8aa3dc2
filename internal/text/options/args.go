package options

import (
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// Flags returns flags for urfave/cli that only add what was typed to settings.
// Each spelling is a flag of its own, since cli sets an aliased one twice and
// refuses two spellings together. There are only those that the arranged
// arguments use, as cli's time grows with the square of their number.
func (t *Table) Flags(arranged []string, settings *[]Setting) (flags []cli.Flag) {
	seen := map[string]bool{}
	for _, arg := range arranged {
		if arg == "--" {
			break
		}
		if name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "="); t.Has(name) && !seen[name] {
			seen[name] = true
			collect := func(text string) error {
				*settings = append(*settings, Setting{t.main[name], text, dashed(name)})
				return nil
			}
			flags = append(flags, &cli.GenericFlag{Name: name, Value: &funcValue{collect, t.isSwitch(name)}})
		}
	}
	return flags
}

// AskHelp is how any arguments that ask for help are arranged.
var AskHelp = []string{"--help"}

// Arrange rewrites a command's arguments as urfave/cli wants them: the flags,
// each a word of its own (so -kj8 is -k -j 8), then "--", then the operands.
// With verbatim, the first operand ends the flags.
func (t *Table) Arrange(args []string, verbatim bool) ([]string, error) {
	var flags, operands []string
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			operands, args = append(operands, args...), nil
		case arg == "-h" || arg == "--help" || arg == "-help":
			return AskHelp, nil
		case len(arg) > 1 && arg[0] == '-':
			words, wantsValue, err := t.expand(arg)
			if err != nil {
				return nil, err
			}
			if wantsValue {
				if len(args) == 0 || args[0] == "--" {
					return nil, usage.Errorf("%s needs a value", words[len(words)-1])
				}
				words, args = append(words, args[0]), args[1:]
			}
			flags = append(flags, words...)
		case verbatim:
			operands, args = append([]string{arg}, args...), nil
		default:
			operands = append(operands, arg)
		}
	}
	return slices.Concat(flags, []string{"--"}, operands), nil
}

// expand splits a word into its flags, and reports whether the next word is
// the value of the last.
func (t *Table) expand(arg string) (words []string, wantsValue bool, err error) {
	name, _, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	if t.Has(name) {
		return []string{arg}, !hasValue && !t.isSwitch(name), nil
	}
	for i := 1; i < len(arg); i++ {
		letter, rest := arg[i:i+1], arg[i+1:]
		if !t.Has(letter) {
			written, _, _ := strings.Cut(arg, "=")
			return nil, false, &UnknownError{written, t.nearest(name)}
		}
		switch words = append(words, "-"+letter); {
		case t.isSwitch(letter):
		case rest == "":
			return words, true, nil
		default:
			return append(words, rest), false, nil
		}
	}
	return words, false, nil
}

func (t *Table) nearest(name string) string {
	if near := usage.Nearest(name, slices.Sorted(maps.Values(t.main))); near != "" {
		return dashed(near)
	}
	return ""
}

// An UnknownError is a flag that the table does not have.
type UnknownError struct {
	// Flag is as it was written. Near is the flag that may have been meant, if any.
	Flag, Near string
}

func (e *UnknownError) Error() string { return "there is no flag " + e.Flag }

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

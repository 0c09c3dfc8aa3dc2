package parallel

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A typed is one option as it was found.
type typed struct {
	flag           *compose.Flag
	written, value string
}

// A reader finds options in the manner of Perl's Getopt::Long, with bundling.
type reader struct {
	// exact holds jobfan's own flags, which cannot be shortened: that would take abbreviations from GNU parallel's.
	names, exact map[string]*compose.Flag
}

func byName(flags []compose.Flag) map[string]*compose.Flag {
	names := make(map[string]*compose.Flag, 2*len(flags))
	for i, f := range flags {
		for _, name := range f.Names {
			if names[name] == nil {
				names[name] = &flags[i]
			}
		}
	}
	return names
}

// read returns the options that args start with, and the words from the command on.
func (r reader) read(args []string) (found []typed, rest []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		for bundle := arg[1:]; bundle != ""; {
			var t typed
			var attached bool
			if long, ok := strings.CutPrefix(arg, "--"); ok {
				long, t.value, attached = strings.Cut(long, "=")
				if t.flag, err = r.long(long); err != nil {
					return nil, nil, err
				}
				if t.written, bundle = "--"+long, ""; attached && t.flag.Takes == compose.Nothing {
					return nil, nil, usage.Errorf("%s takes no value", t.written)
				}
			} else {
				if t.flag, t.written = r.names[bundle[:1]], "-"+bundle[:1]; t.flag == nil {
					return nil, nil, usage.Errorf("there is no option %s, as in %s; jobfan parallel --help lists them", t.written, arg)
				}
				t.value, bundle = cutValue(t.flag.Takes, bundle[1:])
				attached = t.value != "" || bundle != ""
			}
			switch {
			case attached:
			case len(args) > 0 && takesWord(t.flag.Takes, args[0]):
				t.value, args = args[0], args[1:]
			case t.flag.Takes == compose.Text:
				return nil, nil, usage.Errorf("%s needs a value", t.written)
			}
			found = append(found, t)
		}
	}
	return found, args, nil
}

// cutValue splits what follows a letter into its value and further letters.
func cutValue(takes compose.Takes, rest string) (value, letters string) {
	switch takes {
	case compose.Nothing:
		return "", rest
	case compose.OptionalNumber:
		letters = strings.TrimLeft(rest, "0123456789.")
		return strings.TrimSuffix(rest, letters), letters
	default:
		return rest, ""
	}
}

func takesWord(takes compose.Takes, word string) bool {
	switch takes {
	case compose.Text:
		return true
	case compose.OptionalText:
		return len(word) < 2 || word[0] != '-'
	case compose.OptionalNumber:
		_, ok := number(strings.TrimLeft(word, "+-"))
		return ok
	default:
		return false
	}
}

// long finds an option by its name in any case, or by a start that no other has.
func (r reader) long(name string) (*compose.Flag, error) {
	if f := r.exact[name]; f != nil {
		return f, nil
	}
	name = strings.ToLower(name)
	if f := r.names[name]; f != nil {
		return f, nil
	}
	meant := map[string]*compose.Flag{}
	for whole, f := range r.names {
		if strings.HasPrefix(whole, name) {
			meant["--"+f.Names[0]] = f
		}
	}
	switch names, cure := slices.Sorted(maps.Keys(meant)), resource.CureForFlag("--"+name); {
	case len(names) == 1:
		return meant[names[0]], nil
	case cure != "" && name != "array" && name != "wrap": // those cures are flags of run
		return nil, usage.Errorf("there is no option --%s: %s", name, cure)
	case len(names) > 1:
		return nil, usage.Errorf("--%s could be %s: write more of it", name, strings.Join(names, " or "))
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(r.names)), maps.Keys(r.exact))
	slices.Sort(known)
	if near := usage.Nearest(name, known); len(near) > 1 {
		return nil, usage.Errorf("there is no option --%s; did you mean --%s?", name, near)
	}
	return nil, usage.Errorf("there is no option --%s; jobfan parallel --help lists them", name)
}

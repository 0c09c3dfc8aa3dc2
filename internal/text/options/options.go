// Package options keeps a command's flags in one [Table], from which its
// parser, its variables and its help all follow.
//
// A flag is defined once, on a flag.FlagSet. Each layer of configuration only
// yields [Setting] values, as text and in order, for [Table.Apply].
package options

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Group is flags that help lists together.
type Group struct {
	Title string
	// Names holds the main spelling of each flag, with spaces between.
	Names string
	// Standing says that one may set these flags once, in JOBFAN_<FLAG>.
	Standing bool
	// NoVariables limits that to files, as tasks receive variables of these names.
	NoVariables bool
}

// A Table is the flags of one command.
type Table struct {
	set    *flag.FlagSet
	groups []Group
	main   map[string]string // from any spelling
}

// New returns the table of the flags in set. Spellings of one flag share a
// Value, which must be comparable. It panics unless the groups name each flag.
func New(set *flag.FlagSet, groups ...Group) *Table {
	t := &Table{set, groups, map[string]string{}}
	byValue := map[flag.Value]string{}
	for _, g := range groups {
		for name := range strings.FieldsSeq(g.Names) {
			byValue[set.Lookup(name).Value] = name
		}
	}
	set.VisitAll(func(f *flag.Flag) {
		if t.main[f.Name] = byValue[f.Value]; t.main[f.Name] == "" {
			panic("options: no group holds --" + f.Name)
		}
	})
	return t
}

// Without returns a table that lacks the named flags.
func (t *Table) Without(names string) *Table {
	gone := func(name string) bool { return slices.Contains(strings.Fields(names), t.main[name]) }
	set := flag.NewFlagSet("", flag.ContinueOnError)
	t.set.VisitAll(func(f *flag.Flag) {
		if !gone(f.Name) {
			set.Var(f.Value, f.Name, f.Usage)
		}
	})
	groups := slices.Clone(t.groups)
	for i, g := range groups {
		groups[i].Names = strings.Join(slices.DeleteFunc(strings.Fields(g.Names), gone), " ")
	}
	return New(set, groups...)
}

// Alias adds another spelling of a flag.
func Alias(set *flag.FlagSet, alias, name string) {
	f := set.Lookup(name)
	set.Var(f.Value, alias, f.Usage)
}

// Func returns a Value that calls fn. Unlike that of flag.Func, it is comparable.
func Func(fn func(text string) error) flag.Value { return &funcValue{set: fn} }

type funcValue struct {
	set      func(string) error
	isSwitch bool
}

func (v *funcValue) Set(text string) error { return v.set(text) }
func (v *funcValue) String() string        { return "" }
func (v *funcValue) IsBoolFlag() bool      { return v.isSwitch }

// Notices, as the output of a flag.FlagSet, takes each thing that a flag has to say. A nil one drops them.
type Notices func(text string)

func (n Notices) Write(text []byte) (int, error) {
	if n != nil {
		n(strings.TrimSpace(string(text)))
	}
	return len(text), nil
}

// Positive returns a Value for a number that is 1 or more.
func Positive(field *int) flag.Value {
	return Func(func(text string) (err error) {
		if *field, err = strconv.Atoi(text); err != nil || *field < 1 {
			return errors.New("want a whole number, 1 or more")
		}
		return nil
	})
}

// VisitAll calls fn for each spelling of each flag.
func (t *Table) VisitAll(fn func(*flag.Flag)) { t.set.VisitAll(fn) }

// Has reports whether name is any spelling of a flag.
func (t *Table) Has(name string) bool { return t.main[name] != "" }

func (t *Table) isSwitch(name string) bool {
	value, ok := t.set.Lookup(name).Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

// A Setting gives a flag a value.
type Setting struct {
	// Name is the flag's main spelling.
	Name, Text string
	// Origin says where the user wrote it, such as "-j" or "JOBFAN_JOBS".
	Origin string
}

// FromEnvironment returns the settings in JOBFAN_<FLAG> variables. An empty
// variable is not set.
func (t *Table) FromEnvironment() (settings []Setting) {
	for _, g := range t.groups {
		for name := range strings.FieldsSeq(g.Names) {
			variable := "JOBFAN_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			if text := os.Getenv(variable); g.Standing && !g.NoVariables && text != "" {
				settings = append(settings, Setting{name, text, variable})
			}
		}
	}
	return settings
}

// Apply sets the flags, in order.
func (t *Table) Apply(settings []Setting) error {
	for _, s := range settings {
		switch err := t.set.Set(s.Name, s.Text); {
		case err == nil:
		case t.isSwitch(s.Name):
			return usage.Errorf("%s %q: want true or false", s.Origin, s.Text)
		default:
			return usage.Errorf("%s %q: %w", s.Origin, s.Text, err)
		}
	}
	return nil
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// Own returns those of settings that are Standing in t.
func (t *Table) Own(settings []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !t.isStanding(s.Name) })
}

func (t *Table) isStanding(name string) bool {
	return slices.ContainsFunc(t.groups, func(g Group) bool {
		return g.Standing && slices.Contains(strings.Fields(g.Names), name)
	})
}

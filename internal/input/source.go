package input

import (
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Source is one list of inputs. Nothing is read until [Spec.Open].
type Source struct {
	kind  sourceKind
	words []string
	spans []span
	count int // of the numbers in spans
	path  string
	nul   bool
	// paired marks words that go one to one with the source before them.
	paired bool
}

type sourceKind int

const (
	wordSource sourceKind = iota
	rangeSource
	lineSource
	tableSource
)

// Words is a ::: list.
func Words(values ...string) Source { return Source{kind: wordSource, words: values} }

// Lines is the lines of a file, or of stdin if path is "-". Blank lines are
// skipped, and the line ends and byte order marks of other systems understood.
// With nul, NUL ends each input and no other byte is special.
func Lines(path string, nul bool) Source { return Source{kind: lineSource, path: path, nul: nul} }

// Table is the rows of a CSV, TSV or JSON Lines file, or of stdin if path is "-".
func Table(path string) Source { return Source{kind: tableSource, path: path} }

// Split cuts `COMMAND… ::: a b :::+ c d` into the command and its sources. It
// refuses `::::`, and an input --name for which isFlag("name") is true.
//
// A first source that is marked :::+ pairs with the one that the caller puts
// before it.
func Split(args []string, isFlag func(name string) bool) (command []string, sources []Source, err error) {
	for _, arg := range args {
		switch {
		case arg == "::::" || arg == "::::+":
			return nil, nil, usage.Errorf("%s is not supported: to read inputs from a file, put --input FILE before the command", arg)
		case arg == ":::" || arg == ":::+":
			sources = append(sources, Source{paired: arg == ":::+"})
		case len(sources) == 0:
			command = append(command, arg)
		default:
			flag, _, _ := strings.Cut(arg, "=")
			if name, long := strings.CutPrefix(flag, "--"); long && isFlag != nil && isFlag(name) {
				return nil, nil, usage.Errorf("%s comes after :::, where it would be an input: put it before the command, or if it is an input, give it on stdin", flag)
			}
			last := &sources[len(sources)-1]
			last.words = append(last.words, arg)
		}
	}
	return command, sources, nil
}

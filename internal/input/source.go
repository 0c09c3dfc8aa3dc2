package input

import (
	"cmp"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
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
	// read marks words that are files which the tasks read.
	read bool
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

// Paths is Words for files that the tasks read.
func Paths(paths ...string) Source { return Source{kind: wordSource, words: paths, read: true} }

// Path returns the file that the source is read from, or "".
func (s Source) Path() string { return s.path }

// Lines is the lines of a file, or of stdin if path is "-". Blank lines are
// skipped, and the line ends and byte order marks of other systems understood.
// With nul, NUL ends each input and no other byte is special.
func Lines(path string, nul bool) Source { return Source{kind: lineSource, path: path, nul: nul} }

// Table is the rows of a CSV, TSV, JSON Lines or .xlsx file, or of stdin if path is "-".
func Table(path string) Source { return Source{kind: tableSource, path: path} }

// IsFile reports whether the source is read from a file or a pipe.
func (s Source) IsFile() bool { return s.kind == lineSource || s.kind == tableSource }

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

// A span is the numbers from first to last, written with at least digits digits.
type span struct{ first, last, step, digits int }

var spanText = lazyregexp.New(`^([0-9]{1,15})(?:-([0-9]{1,15})(?::([0-9]{1,15}))?)?$`)

// Range is numbers, written as for a Slurm array: 1-100, the one number 5,
// 0-100:10 in steps, or several of these with commas. 001-100 keeps its zeros.
func Range(text string) (Source, error) {
	source := Source{kind: rangeSource}
	for part := range strings.SplitSeq(text, ",") {
		match := spanText().FindStringSubmatch(strings.TrimSpace(part))
		if match == nil {
			return Source{}, usage.Errorf("%q is not a range: write it like 1-100, 0-100:10 or 1,5-7, with at most 15 digits to a number", text)
		}
		s := span{first: number(match[1]), last: number(cmp.Or(match[2], match[1])), step: number(cmp.Or(match[3], "1")), digits: len(match[1])}
		if s.last < s.first {
			return Source{}, usage.Errorf("the range %s runs backwards: put the smaller number first", part)
		}
		if s.step == 0 {
			return Source{}, usage.Errorf("the range %s has a step of 0: make it 1 or more", part)
		}
		source.spans = append(source.spans, s)
		source.count = min(source.count+(s.last-s.first)/s.step+1, math.MaxInt/2) // so that it cannot overflow
	}
	return source, nil
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // spanText has checked them
	return n
}

func numbers(spans []span) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range spans {
			for n := s.first; n <= s.last; n += s.step {
				text := strconv.Itoa(n)
				if !yield(strings.Repeat("0", max(s.digits-len(text), 0)) + text) {
					return
				}
			}
		}
	}
}

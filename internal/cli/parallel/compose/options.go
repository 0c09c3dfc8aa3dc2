package compose

import (
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// Options are those of GNU parallel's options that bear on the text of the
// jobs. The zero value has none set. The exported ones also mean something to
// --pipe or to --results.
type Options struct {
	// MaxArgs is -n, MaxReplaceArgs is -N and MaxLines is -L. Each is nil unless it was given.
	MaxArgs, MaxReplaceArgs, MaxLines *int
	// Header is nil unless --header was given.
	Header *string
	// ArgFiles holds each -a.
	ArgFiles []string
	// SkipFirstLine is --skip-first-line.
	SkipFirstLine bool

	argSep, argFileSep        string
	delimiter, eof, colsep    *string
	trim                      string
	null, link, noEmpty       bool
	csv, shuffle, plus, quote bool
	multiple, context, xargs  bool
	exit                      bool
	maxChars                  int
	renamed                   [len(basics)]string
}

// Takes says whether an option has a value, in the terms of Perl's Getopt::Long.
type Takes int

const (
	// Nothing is a switch.
	Nothing Takes = iota
	// Text must have a value, like "=s".
	Text
	// OptionalText takes the next word unless that looks like an option, like ":s". Set gets "" without one.
	OptionalText
	// OptionalNumber takes the next word only if it is a number, like ":f". Set gets "" without one.
	OptionalNumber
)

// A Flag is one option.
type Flag struct {
	// Names have no dashes. The first is the one to show.
	Names []string
	Takes Takes
	// Value names the value in the help.
	Value string
	// Help is empty for an option that Set always refuses.
	Help string
	Set  func(value string) error
}

// Flags returns the options that fill in o.
func (o *Options) Flags() []Flag {
	names := strings.Fields
	on := func(list, help string, b *bool) Flag {
		return Flag{Names: names(list), Help: help, Set: func(string) error { *b = true; return nil }}
	}
	with := func(list, value, help string, set func(string)) Flag {
		return Flag{names(list), Text, value, help, func(v string) error { set(v); return nil }}
	}
	count := func(list, help string, to **int) Flag {
		return Flag{names(list), Text, "N", help, func(v string) error {
			n, err := strconv.Atoi(v)
			if err != nil {
				return usage.Errorf("%q is not a number", v)
			}
			*to = &n
			return nil
		}}
	}
	return []Flag{
		with("arg-file argfile a", "FILE", "read inputs from FILE; may be repeated", func(v string) { o.ArgFiles = append(o.ArgFiles, v) }),
		on("null 0", "inputs end with NUL", &o.null),
		count("max-args maxargs n", "give a job up to N inputs", &o.MaxArgs),
		count("max-replace-args maxreplaceargs N", "the same, as {1} to {N}", &o.MaxReplaceArgs),
	}
}

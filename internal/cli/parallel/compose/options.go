package compose

import (
	"cmp"
	"math"
	"slices"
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
	// SkipFirstLine is --skip-first-line, CSV is --csv, Shuffle is --shuf and NoEmpty is -r.
	SkipFirstLine, CSV, Shuffle, NoEmpty bool

	argSep, argFileSep, eof, trim string
	delimiter                     string
	colsep                        *string
	null, link, plus, quote       bool
	// multiple is -m, and context is -X.
	multiple, context, xargs bool
	// lines is what -l gave, which wins over -L, and repeatsWords says that -L was given.
	lines               *int
	repeatsWords        bool
	maxChars, totalJobs int
	// renamed holds what stands for each of basics, if not that itself.
	renamed [len(basics)]string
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
	flag := func(names string, takes Takes, value, help string, set func(string) error) Flag {
		return Flag{strings.Fields(names), takes, value, help, set}
	}
	on := func(names, help string, b *bool) Flag {
		return flag(names, Nothing, "", help, func(string) error { *b = true; return nil })
	}
	keep := func(to *string) func(string) error {
		return func(v string) error { *to = v; return nil }
	}
	word := func(names, help string, to *string) Flag {
		return flag(names, Text, "WORD", help, func(v string) error {
			if *to = v; v == "" {
				return usage.Errorf("the word is empty: give one that the command has no other use for, such as @@")
			}
			return nil
		})
	}
	rename := func(names string, i int) Flag { return word(names, "write WORD for "+basics[i], &o.renamed[i]) }
	number := func(names, help string, set func(int)) Flag {
		return flag(names, Text, "N", help, func(v string) error {
			n, err := parseCount(v)
			set(n)
			return err
		})
	}
	perl := func(name, cure string) Flag {
		return flag(name, Text, "", "", func(string) error { return refusePerl("this option", cure) })
	}
	return []Flag{
		flag("arg-file argfile a", Text, "FILE", "read inputs from FILE, or stdin for -; may be repeated",
			func(v string) error { o.ArgFiles = append(o.ArgFiles, v); return nil }),
		word("arg-sep argsep", "write WORD for :::", &o.argSep),
		word("arg-file-sep argfilesep", "write WORD for ::::", &o.argFileSep),
		on("link xapply", "pair the sources' inputs, and repeat the shorter ones", &o.link),
		on("null 0", "inputs end with NUL", &o.null),
		flag("delimiter d", Text, "TEXT", "inputs end with TEXT", o.setDelimiter),
		flag("E", Text, "TEXT", "a source ends at the input TEXT", keep(&o.eof)),
		flag("eof e", OptionalText, "TEXT", "the same as -E", keep(&o.eof)),
		on("no-run-if-empty norunifempty r", "leave out blank inputs", &o.NoEmpty),
		on("skip-first-line skipfirstline", "leave out the first line of the first source", &o.SkipFirstLine),
		flag("header", Text, ":", "the first line of each source names its columns", func(v string) error { o.Header = &v; return nil }),
		flag("colsep col-sep C", Text, "REGEXP", "split inputs into columns, {1} to {N}", func(v string) error { o.colsep = &v; return nil }),
		on("csv", "split inputs as CSV, at commas or at --colsep", &o.CSV),
		flag("trim", Text, "SIDES", "strip white space from inputs: l, r, lr or n", func(v string) error {
			if o.trim = v; !slices.Contains([]string{"n", "l", "r", "lr", "rl"}, v) {
				return usage.Errorf("%q names no side: write l, r, lr, or n for none", v)
			}
			return nil
		}),
		on("shuf", "take the inputs in random order", &o.Shuffle),

		number("max-args maxargs n", "give a job up to N inputs", func(n int) { o.MaxArgs = &n }),
		number("max-replace-args maxreplaceargs N", "the same, and repeat each word that holds {}", func(n int) { o.MaxReplaceArgs = &n }),
		number("L", "as -N, and a line that ends in a blank goes on in the next", func(n int) {
			o.MaxLines, o.repeatsWords = cmp.Or(o.lines, &n), true
		}),
		flag("max-lines maxlines l", OptionalNumber, "N", "as -L, but words are not repeated; 1 by default", o.setLines),
		on("xargs", "give a job as many inputs as fit", &o.xargs),
		on("m", "the same, and spread the last ones over the slots", &o.multiple),
		on("X", "as -m, and repeat each word that holds {}", &o.context),
		number("max-chars maxchars s", "keep each command shorter than N bytes", func(n int) { o.maxChars = n }),
		number("total-jobs totaljobs total", "take N for the number of jobs, in {##} and in a percentage of --halt", func(n int) { o.totalJobs = n }),
		on("exit x", "stop at an input that is too long for -s, as is done anyway", new(bool)),

		on("quote q", "quote the command's words, so that the shell leaves them alone", &o.quote),
		on("plus", "add replacement strings such as {..}, {%suffix} and {/old/new}", &o.plus),
		rename("I", 0),
		flag("replace i", OptionalText, "WORD", "the same as -I", func(v string) error {
			if o.renamed[0] = v; v == "0" {
				return usage.Errorf("0 is not supported as its word, which GNU parallel takes for none: write -I 0")
			}
			return nil
		}),
		rename("extensionreplace er", 1),
		rename("basenamereplace bnr", 2),
		rename("dirnamereplace dnr", 3),
		rename("basenameextensionreplace bner", 4),
		rename("seqreplace", 5),
		rename("slotreplace", 6),
		perl("rpl", editInstead),
		perl("parens", editInstead),
		perl("filter", "filter the inputs first, as with grep or awk, or start the command with a test"),
	}
}

const editInstead = "use the replacement strings of --plus, such as {%suffix} and {/old/new}, or let the shell do it, as in $(echo {} | sed …)"

func refusePerl(what, cure string) error {
	return usage.Errorf("%s is not supported, as jobfan runs no Perl: %s", what, cure)
}

func parseCount(text string) (int, error) {
	digits := strings.TrimRight(text, "kKmMi")
	unit := map[string]int{"": 1, "k": 1e3, "m": 1e6, "K": 1 << 10, "Ki": 1 << 10, "M": 1 << 20, "Mi": 1 << 20}[text[len(digits):]]
	n, err := strconv.ParseUint(digits, 10, 31)
	// Perl may read a number that starts with 0 as octal.
	if err != nil || unit == 0 || len(digits) > 1 && digits[0] == '0' {
		return 0, usage.Errorf("%q is not a count: write a whole number, such as 20 or 5k", text)
	}
	return int(n) * unit, nil
}

func (o *Options) setLines(text string) (err error) {
	n := 1
	if text == "-0" { // in `-l -0`, which is the next option and no number
		o.null = true
	} else if text != "" {
		n, err = parseCount(text)
	}
	o.lines = new(max(n, 1))
	o.MaxLines = o.lines
	return err
}

func (o *Options) setDelimiter(text string) error {
	if text == "" {
		return usage.Errorf(`an empty delimiter is not supported: for paragraphs, write '\n\n'`)
	}
	o.delimiter = ""
	for rest := text; rest != ""; {
		char, tail := rest[0], rest[1:]
		switch {
		case char != '\\' || tail == "":
		case tail == "0":
			char, tail = 0, ""
		default:
			value, _, after, err := strconv.UnquoteChar(rest, 0)
			if err != nil || !strings.Contains("tnr0123", tail[:1]) {
				return usage.Errorf(`the escape in %s is not supported: write \t, \n, \r, \0, three octal digits as in \036, or the character itself`, text)
			}
			char, tail = byte(value), after
		}
		o.delimiter, rest = o.delimiter+string([]byte{char}), tail
	}
	return nil
}

// lineEnd returns what ends an input.
func (o *Options) lineEnd() string {
	if o.null {
		return cmp.Or(o.delimiter, "\x00")
	}
	return cmp.Or(o.delimiter, "\n")
}

// perJob returns the most inputs that a job takes. With 0 it takes one, and does not use it.
func (o *Options) perJob() int {
	if n := cmp.Or(o.MaxReplaceArgs, o.MaxArgs, o.MaxLines); n != nil {
		return *n
	}
	if o.fills() {
		return math.MaxInt
	}
	return 1
}

// Plain reports whether each job takes one input, as it is, with no heading.
func (o *Options) Plain() bool {
	return cmp.Or(o.MaxReplaceArgs, o.MaxArgs, o.MaxLines) == nil && !o.fills() && o.Header == nil && !o.SkipFirstLine
}

func (o *Options) spreads() bool { return o.multiple || o.context }
func (o *Options) fills() bool   { return o.spreads() || o.xargs }

// repeats reports whether the word around {} is repeated for each value.
func (o *Options) repeats() bool {
	return o.context || o.MaxReplaceArgs != nil || o.repeatsWords && !o.multiple && !o.xargs
}

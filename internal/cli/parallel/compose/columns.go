package compose

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A name stands for the value at a position, which counts from 1.
type name struct {
	text     string
	position int
	// miscounted is a file that follows a list, which GNU parallel does not count.
	miscounted bool
}

// readColumns sets up the splitting of inputs, and takes the header off each source.
func (p *Plan) readColumns() (err error) {
	o := p.options
	separator := "\t"
	if o.colsep != nil {
		separator = *o.colsep
	} else if o.CSV {
		separator = ","
	}
	// A header is split plainly even if the rest is CSV.
	split := func(line string) ([]string, error) { return strings.Split(line, separator), nil }
	if o.CSV {
		p.split, err = splitCSV(separator)
	} else if o.colsep != nil || o.Header != nil {
		split, err = splitAt(separator)
		p.split = split
	}
	if err != nil || o.Header == nil {
		return err
	}
	afterList := false
	for i, s := range p.sources {
		if afterList = afterList || s.path == ""; s.path != "" && !s.implied {
			p.names = append(p.names, name{s.path, i + 1, afterList})
		}
	}
	if *o.Header == "0" {
		return nil
	}
	for _, s := range p.sources {
		line, err := s.takeLine(o.lineEnd())
		if err != nil {
			return err
		}
		columns, err := split(strings.TrimSuffix(line, "\r"))
		if err != nil {
			return err
		}
		for len(columns) > 0 && columns[len(columns)-1] == "" {
			columns = columns[:len(columns)-1]
		}
		for _, column := range columns {
			p.columns = append(p.columns, column)
			p.names = append(p.names, name{text: column, position: len(p.columns)})
		}
	}
	return nil
}

// putPositions writes {2.} for {name.}, and so on. It goes name by name, so a
// column that is called by a number also takes what earlier names have become.
func (p *Plan) putPositions(text string) (string, error) {
	for _, n := range p.names {
		for _, ending := range []string{"}", ".}", "/}", "//}", "/.}"} {
			written := "{" + n.text + ending
			if n.misread(text, written, ending) {
				return "", usage.Errorf("the name %q is not supported in a replacement string, as GNU parallel misreads it: write a position, such as {%d}, or rename it", n.text, n.position)
			}
			text = strings.ReplaceAll(text, written, "{"+strconv.Itoa(n.position)+ending)
		}
	}
	return text, nil
}

// misread reports whether GNU parallel, which takes a name for a regular expression, would go wrong in text.
func (n name) misread(text, written, ending string) bool {
	if strings.Contains(text, written) && (n.miscounted || strings.ContainsAny(n.text, `\+*?()|[{^$`)) {
		return true
	}
	if regexp.QuoteMeta(n.text) == n.text {
		return false
	}
	re, err := regexp.Compile(`\{` + n.text + regexp.QuoteMeta(ending))
	return err == nil && re.MatchString(strings.ReplaceAll(text, written, " ")) // a dot matches itself, and more
}

// values splits one input.
func (p *Plan) values(line string) (values []string, err error) {
	if strings.Contains(line, "\x00") {
		p.warnOfNUL()
		line = strings.ReplaceAll(line, "\x00", `\0`)
	}
	if p.setting.Fish && p.command.quoting != quoteNothing && strings.Contains(line, `\`) {
		return nil, usage.Errorf("the backslash in %.80q cannot be quoted for fish: set PARALLEL_SHELL=bash, and write the command for that", line)
	}
	if p.split == nil || line == "" {
		values = []string{line}
	} else if values, err = p.split(line); err != nil {
		return nil, err
	}
	if p.uses.end {
		for _, v := range p.trimmed(values) {
			if strings.HasSuffix(v, "\n") {
				return nil, usage.Errorf("%q ends in a line break, which is not supported with a pattern for the end, such as {%%suffix}: add --trim r", v)
			}
		}
	}
	return values, nil
}

// trimmed leaves its argument as it is.
func (p *Plan) trimmed(values []string) []string {
	sides := p.options.trim
	if p.options.colsep != nil {
		sides = cmp.Or(sides, "lr")
	}
	if sides == "" {
		return values
	}
	values = slices.Clone(values)
	for i := range values {
		if strings.Contains(sides, "l") {
			values[i] = strings.TrimLeft(values[i], space)
		}
		if strings.Contains(sides, "r") {
			values[i] = strings.TrimRight(values[i], space)
		}
	}
	return values
}

// Headings returns what --results calls the values. GNU parallel puts the names of the files in the place of the first columns'.
func (p *Plan) Headings() (headings []string) {
	for _, s := range p.sources {
		if p.options.Header != nil && s.path != "" && !s.implied {
			headings = append(headings, s.path)
		}
	}
	return append(headings, p.columns[min(len(headings), len(p.columns)):]...)
}

func splitAt(separator string) (func(string) ([]string, error), error) {
	if separator == `\t` {
		separator = "\t"
	}
	if separator != "" && separator == regexp.QuoteMeta(separator) {
		return func(line string) ([]string, error) { return strings.Split(line, separator), nil }, nil
	}
	re, err := compile("", separator, "", everywhere|noGroups)
	if err == nil && re.anchored {
		err = errors.New("it has a $")
	}
	if err != nil {
		return nil, usage.Errorf("--colsep '%s' is not supported: %w. It is a regular expression: write \\| for |, and the like", separator, err)
	}
	return func(line string) ([]string, error) {
		columns := re.Split(widen(line), -1)
		for i, column := range columns {
			columns[i] = narrow(column)
		}
		return columns, nil
	}, nil
}

func splitCSV(separator string) (func(string) ([]string, error), error) {
	if len(separator) != 1 || separator[0] >= utf8.RuneSelf || strings.Contains("\"\r\n", separator) {
		return nil, usage.Errorf(`--colsep '%s' is not supported with --csv: give the one character itself, such as ';' or $'\t'`, separator)
	}
	buffer := bufio.NewReader(nil)
	return func(line string) ([]string, error) {
		if line == "\r" {
			return []string{""}, nil
		}
		buffer.Reset(strings.NewReader(line))
		r := csv.NewReader(buffer)
		r.Comma = rune(separator[0])
		values, err := r.Read()
		if err != nil || r.InputOffset() < int64(len(line)) {
			return nil, usage.Errorf("%.80q is not a row of CSV: put quotes around the whole of a cell that holds a quote or a line break, and double those inside it", line)
		}
		return values, nil
	}, nil
}

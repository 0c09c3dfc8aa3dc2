package compose

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"regexp"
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
	} else if o.csv {
		separator = ","
	}
	// A header is split plainly even if the rest is CSV.
	split := func(line string) ([]string, error) { return strings.Split(line, separator), nil }
	if o.csv {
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
		if afterList = afterList || s.path == ""; s.path != "" {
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
	if !strings.ContainsAny(n.text, `\+*?()|[{^$`) {
		return n.miscounted && strings.Contains(text, written)
	}
	re, err := regexp.Compile(`\{` + n.text + regexp.QuoteMeta(ending))
	return strings.Contains(text, written) || err == nil && re.MatchString(text)
}

// values splits and trims one input.
func (p *Plan) values(line string) (values []string, err error) {
	if strings.Contains(line, "\x00") {
		p.warnOfNUL()
		line = strings.ReplaceAll(line, "\x00", `\0`)
	}
	if p.split == nil || line == "" {
		values = []string{line}
	} else if values, err = p.split(line); err != nil {
		return nil, err
	}
	sides := p.options.trim
	if p.options.colsep != nil {
		sides = cmp.Or(sides, "lr")
	}
	for i, v := range values {
		if strings.Contains(sides, "l") {
			v = strings.TrimLeft(v, space)
		}
		if strings.Contains(sides, "r") {
			v = strings.TrimRight(v, space)
		}
		if values[i] = v; p.uses.end && strings.HasSuffix(v, "\n") {
			return nil, usage.Errorf("%q ends in a line break, which is not supported with a pattern for the end, such as {%%suffix}: add --trim r", v)
		}
	}
	return values, nil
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

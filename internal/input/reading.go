package input

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// Reading settles what a file of inputs leaves ambiguous.
type Reading struct {
	// Comment starts the lines that are skipped, and if it is empty none are.
	// If it is nil, a table loses only those # lines that can be no row.
	Comment *string
	// Sections names the [section] or the sheet to read: one for all tables, or one for each, which may be "".
	Sections []string
	// NoHeader makes the first row of a table a row, and numbers its columns.
	NoHeader bool
	// InStage makes messages name the keys of a pipeline's stage, and not flags.
	InStage bool
}

// setting writes a flag for a message, with its value if it takes one.
func (r Reading) setting(name string, value ...string) string {
	switch {
	case !r.InStage:
		return CommandLine(append([]string{"--" + name}, value...))
	case len(value) == 0:
		return name + ": true"
	}
	return name + ": " + strconv.Quote(value[0])
}

// Check refuses what would have no effect on the sources.
func (r Reading) Check(sources []Source) error {
	tables := 0
	for _, s := range sources {
		if s.kind == tableSource {
			tables++
		}
	}
	switch {
	case r.NoHeader && tables == 0:
		return usage.Errorf("%s is for a table: add %s", r.setting("no-header"), r.setting("table", "FILE"))
	case len(r.Sections) > 0 && tables == 0:
		return usage.Errorf("%s is for a table: add %s", r.setting("section", r.Sections[0]), r.setting("table", "FILE"))
	case len(r.Sections) > 1 && len(r.Sections) != tables:
		return usage.Errorf("%d sections are named, but a table is one section: name one for all tables, or one for each", len(r.Sections))
	case r.Comment == nil:
	case strings.HasPrefix(*r.Comment, `"`) || strings.ContainsFunc(*r.Comment, func(c rune) bool { return !unicode.IsPunct(c) && !unicode.IsSymbol(c) }):
		return usage.Errorf("%s: give the sign that starts a comment, as in %s", r.setting("comment", *r.Comment), r.setting("comment", "#"))
	case !slices.ContainsFunc(sources, Source.IsFile):
		return usage.Errorf("%s skips lines of a file, and no input comes from one: leave it out", r.setting("comment", *r.Comment))
	}
	return nil
}

// commentSign returns what starts a comment in a table, or "".
func (r Reading) commentSign() string {
	if r.Comment == nil {
		return "#"
	}
	return *r.Comment
}

// skips reports whether an item of a plain list is no input.
func (s Spec) skips(item string) bool {
	if sign := s.Reading.Comment; sign != nil && *sign != "" && strings.HasPrefix(strings.TrimLeft(item, " \t"), *sign) {
		return true
	}
	if len(s.Command) > 0 {
		return false
	}
	for line := range strings.Lines(item) { // it is shell text, which has several lines under --null
		if line = strings.TrimLeft(line, " \t\r\n"); line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

package options

import (
	"flag"
	"fmt"
	"strings"
)

const (
	helpIndent = 30
	helpWidth  = 80
)

// A Section is the flags of one [Group], as a reader is shown them.
type Section struct {
	Title   string
	Entries []Entry
}

// An Entry describes one flag.
type Entry struct {
	// Long is the main spelling and Short the one of a letter, if any, with their dashes.
	Long, Short string
	// Value stands for the value, as FILE does. A switch has none.
	Value, Text string
}

// Sections describes the flags, group by group.
func (t *Table) Sections() (sections []Section) {
	for _, g := range t.groups {
		section := Section{Title: g.Title}
		for name := range strings.FieldsSeq(g.Names) {
			section.Entries = append(section.Entries, t.entry(name))
		}
		sections = append(sections, section)
	}
	return sections
}

func (t *Table) entry(name string) Entry {
	e := Entry{Long: dashed(name)}
	e.Value, e.Text = flag.UnquoteUsage(t.set.Lookup(name))
	if named, ok := t.set.Lookup(name).Value.(interface{ ValueName() string }); ok {
		e.Value = named.ValueName()
	}
	for spelling, main := range t.main {
		if main == name && len(spelling) == 1 && spelling != name {
			e.Short = dashed(spelling)
		}
	}
	return e
}

// Help lays the sections out for a terminal.
func (t *Table) Help() string {
	var b strings.Builder
	for _, section := range t.Sections() {
		fmt.Fprintf(&b, "\n%s:\n", section.Title)
		for _, e := range section.Entries {
			short := "    "
			if e.Short != "" {
				short = e.Short + ", "
			}
			line := "  " + short + strings.TrimSpace(e.Long+" "+e.Value)
			if len(line) > helpIndent-2 {
				b.WriteString(line + "\n")
				line = ""
			}
			line = fmt.Sprintf("%-*s", helpIndent-1, line)
			for word := range strings.FieldsSeq(e.Text) {
				if len(line)+len(word) >= helpWidth {
					b.WriteString(line + "\n")
					line = strings.Repeat(" ", helpIndent-1)
				}
				line += " " + word
			}
			b.WriteString(line + "\n")
		}
	}
	return b.String()
}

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

// Help describes the flags, group by group.
func (t *Table) Help() string {
	var b strings.Builder
	for _, g := range t.groups {
		fmt.Fprintf(&b, "\n%s:\n", g.Title)
		for name := range strings.FieldsSeq(g.Names) {
			f := t.set.Lookup(name)
			value, text := flag.UnquoteUsage(f)
			line := "  " + t.shortForm(name) + strings.TrimSpace(dashed(name)+" "+value)
			if len(line) > helpIndent-2 {
				b.WriteString(line + "\n")
				line = ""
			}
			line = fmt.Sprintf("%-*s", helpIndent-1, line)
			for word := range strings.FieldsSeq(text) {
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

func (t *Table) shortForm(name string) string {
	for spelling, main := range t.main {
		if main == name && len(spelling) == 1 {
			return dashed(spelling) + ", "
		}
	}
	return "    "
}

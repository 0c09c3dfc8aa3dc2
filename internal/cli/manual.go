package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func manualCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "manual", summary: "print the man page", synopsis: "[flags]",
		about:    "Prints the help of every command as one man page.",
		examples: [2]string{"jobfan manual | man -l -", "jobfan manual > ~/.local/share/man/man1/jobfan.1"},
		common:   c, flags: options.New(c.flagSet(), commonGroup).Without("dir"),
		action: func(_ context.Context, operands []string) error {
			if len(operands) > 0 {
				return usage.Errorf("the man page covers every command: for one, use jobfan %s --help", operands[0])
			}
			return con.Text(func(out io.Writer) error {
				_, err := io.WriteString(out, manPage(slices.Collect(commands(con))))
				return err
			})
		},
	}
}

// manPage puts what help says into roff.
func manPage(all []*command) string {
	visible := slices.DeleteFunc(all, func(c *command) bool { return c.hidden })
	m := roff{listedBy: map[string]string{}}
	m.request(`.TH JOBFAN 1 "" "jobfan %s" "User Commands"`, buildVersion())
	m.request(".nh\n.ad l\n.SH NAME") // a flag must not be hyphenated
	m.text("jobfan - " + appSummary)
	m.request(".SH SYNOPSIS")
	for _, c := range visible {
		m.synopsis(c)
	}
	m.request(".SH EXAMPLES")
	m.literal(appExamples)
	m.request(".SH COMMANDS")
	for _, c := range visible {
		m.command(c)
	}
	m.request(".SH SEE ALSO\n.BR sbatch (1),\n.BR xargs (1)\n.PP")
	m.text("The whole manual is in the directory docs, which packages put in /usr/share/doc/jobfan.")
	return m.String()
}

type roff struct {
	strings.Builder
	// listedBy holds the first command with each section of flags, by its whole content.
	listedBy map[string]string
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`)

// roffText escapes text. The result is ASCII, which is all that every roff reads.
func roffText(text string) string {
	var b strings.Builder
	for _, r := range roffEscapes.Replace(text) {
		if r > unicode.MaxASCII {
			fmt.Fprintf(&b, `\[u%04X]`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// request writes a line of roff, in which the arguments stay text.
func (m *roff) request(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = roffText(text)
	}
	fmt.Fprintf(m, format+"\n", args...)
}

func (m *roff) text(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		m.request(`\&%s`, line) // \& disarms a leading dot
	}
}

func (m *roff) literal(text string) {
	m.request(".PP\n.EX")
	m.text(text)
	m.request(".EE")
}

func (m *roff) synopsis(c *command) {
	m.request("\\fBjobfan %s\\fR %s\n.br", c.name, c.synopsis)
}

func (m *roff) command(c *command) {
	m.request(".SS %s: %s", c.name, c.summary)
	m.synopsis(c)
	for paragraph := range strings.SplitSeq(c.about, "\n\n") {
		if strings.Contains(paragraph, "\n  ") { // a table
			m.literal(paragraph)
		} else {
			m.request(".PP")
			m.text(paragraph)
		}
	}
	m.literal("  " + strings.Join(c.examples[:], "\n  "))
	for _, section := range c.flags.Sections() {
		m.request(".PP\n\\fI%s:\\fR", section.Title)
		content := fmt.Sprintf("%q", section)
		if first, listed := m.listedBy[content]; listed {
			m.request(`as for \fB%s\fR.`, first)
			continue
		}
		m.listedBy[content] = c.name
		for _, e := range section.Entries {
			m.request(".TP\n\\fB%s\\fR \\fI%s\\fR", strings.TrimPrefix(e.Short+", "+e.Long, ", "), e.Value)
			m.text(e.Text)
		}
	}
}

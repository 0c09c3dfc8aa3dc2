package cli

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The scripts know no command and no flag. They pass the typed words to the
// hidden command complete, as operands, so that Tab cannot run what was typed.
//
//go:embed shells
var shellScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

func completionCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "completion", summary: "print the script that makes Tab work in a shell", synopsis: strings.Join(shells, " | "),
		about:    "Prints a script that completes commands, flags, strategies and runs.",
		examples: [2]string{`eval "$(jobfan completion bash)"`, "jobfan completion fish > ~/.config/fish/completions/jobfan.fish"},
		common:   c, flags: options.New(c.flagSet(), commonGroup).Without("dir"),
		action: func(_ context.Context, operands []string) error {
			if len(operands) != 1 || !slices.Contains(shells, operands[0]) {
				return usage.Errorf("name one of the shells %s, as in: jobfan completion bash", strings.Join(shells, ", "))
			}
			script, err := shellScripts.ReadFile("shells/jobfan." + operands[0])
			if err != nil {
				return err
			}
			return con.Text(func(out io.Writer) error {
				_, err := out.Write(script)
				return err
			})
		},
	}
}

// completeCommand answers the scripts. Its operands are the words after
// "jobfan", the last of them cut at the cursor. It prints the offer's kind, and
// then a line for each word that fits: the word, a tab and what it means.
func completeCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "complete", hidden: true, verbatim: true, common: c, flags: options.New(c.flagSet(), commonGroup),
		action: func(_ context.Context, words []string) error {
			if len(words) == 0 {
				words = []string{""}
			}
			before, current := words[:len(words)-1], words[len(words)-1]
			o := c.offerAfter(before, current)
			return con.Text(func(out io.Writer) error {
				fmt.Fprintln(out, cmp.Or(o.kind, "words"))
				for _, w := range o.words {
					// A name that would break the line, or the terminal, leaves its run the id.
					if strings.HasPrefix(w.text, current) && escape.Terminal(w.text) == w.text {
						fmt.Fprintf(out, "%s\t%s\n", w.text, escape.Terminal(w.about))
					}
				}
				return nil
			})
		},
	}
}

package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
)

// An offer is what may stand at the cursor: its words, or else what the shell
// is to look for by itself.
type offer struct {
	kind  string // "files", "directories" or "programs"; empty for words
	words []offeredWord
}

type offeredWord struct{ text, about string }

func offerOf(texts []string) (o offer) {
	for _, text := range texts {
		o.add(text, "")
	}
	return o
}

func (o *offer) add(text, about string) { o.words = append(o.words, offeredWord{text, about}) }

func (c *common) offerAfter(before []string, current string) (o offer) {
	atCommand := len(before) == 0 || slices.Equal(before, []string{"help"})
	if atCommand && strings.HasPrefix(current, "-") {
		return offerOf([]string{"--help", "--version"})
	}
	for cmd := range commands(c.con) {
		switch {
		case cmd.hidden:
		case atCommand:
			o.add(cmd.name, cmd.summary)
		case cmd.name == before[0]:
			return c.offerIn(cmd, before[1:], current)
		}
	}
	return o
}

func (c *common) offerIn(cmd *command, args []string, current string) offer {
	line := cmd.flags.Scan(args, cmd.verbatim)
	if dir := line.Values["dir"]; dir != "" {
		// The shell has not expanded the line.
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = "$HOME/" + rest
		}
		c.dir = os.ExpandEnv(dir)
	}
	if line.Awaited != nil {
		return c.offerValues(*line.Awaited)
	}
	if line.FlagsEnded || !strings.HasPrefix(current, "-") {
		return c.offerOperands(cmd, line.Operands, current)
	}
	var o offer
	if name, _, ok := strings.Cut(current, "="); ok {
		if awaited := cmd.flags.Scan([]string{name}, false).Awaited; awaited != nil {
			o = c.offerValues(*awaited)
		}
		for i := range o.words {
			o.words[i].text = name + "=" + o.words[i].text
		}
		return o
	}
	for _, section := range cmd.flags.Sections() {
		for _, e := range section.Entries {
			o.add(e.Long, e.Text)
		}
	}
	o.add("--help", "describe the command")
	return o
}

// offerValues goes by what help calls the flag's value.
func (c *common) offerValues(flag options.Entry) offer {
	switch {
	case flag.Value == "FILE":
		return offer{kind: "files"}
	case flag.Value == "DIR":
		return offer{kind: "directories"}
	case flag.Value == "STRATEGY":
		return offerOf(choicesIn(flag))
	case flag.Long == "--name":
		return c.offerRuns(false)
	}
	return offer{}
}

// choicesIn returns the list that ends a flag's text, as in "the STRATEGY a (default), b or c".
func choicesIn(flag options.Entry) []string {
	_, list, _ := strings.Cut(flag.Text, flag.Value)
	return strings.Fields(strings.NewReplacer("(default)", "", ",", "", " or ", " ").Replace(list))
}

// offerOperands goes by the command's synopsis.
func (c *common) offerOperands(cmd *command, operands []string, current string) offer {
	takes := func(operand string) bool { return strings.Contains(cmd.synopsis, operand) }
	first := len(operands) == 0
	switch {
	case takes("RUN") && strings.Contains(current, "/"):
		return offer{kind: "directories"}
	case takes("RUN..."), takes("RUN") && first:
		return c.offerRuns(true)
	case takes("[--] COMMAND") && first, takes("NAME -- COMMAND") && len(operands) == 2 && operands[1] == "--":
		return offer{kind: "programs"}
	case takes("COMMAND") && !first, takes("FILE") && first:
		return offer{kind: "files"}
	case takes("VERB") && first:
		var o offer
		for _, verb := range kvVerbs {
			o.add(verb.name, verb.summary)
		}
		return o
	case cmd.name == "completion" && first:
		return offerOf(shells)
	}
	return offer{}
}

// offerRuns offers the names that mean a run from the working directory, and
// with ids every run's id. Tab is no place for errors: what cannot be read is left out.
func (c *common) offerRuns(ids bool) (o offer) {
	root, err := c.root()
	if err != nil {
		return o
	}
	runs, _ := root.List()
	here, _ := record.WorkDir()
	seen := map[string]bool{"": true}
	for _, run := range runs {
		// With a dash in front, a name would be taken for a flag.
		if name := string(run.Name); string(run.WorkDir) == here && !seen[name] && name[0] != '-' {
			seen[name] = true
			o.add(name, "")
		}
		if ids {
			o.add(run.ID(), string(run.Name))
		}
	}
	return o
}

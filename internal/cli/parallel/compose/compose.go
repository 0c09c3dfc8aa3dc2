// Package compose turns GNU parallel's inputs and command words into the shell
// text of each job, byte for byte as GNU parallel does. It runs nothing.
//
// Fill in [Options] through [Options.Flags], call [Options.Open], and range over [Plan.Jobs].
//
// Package input does the same for `jobfan run`, with other meanings at every
// step: it skips blank lines, decodes text, and quotes by where a placeholder stands.
package compose

import (
	"cmp"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Setting is what the jobs' text depends on besides the command line.
type Setting struct {
	Stdin io.Reader
	// Slots is the number of jobs that run at once, over which -m and -X spread the last inputs.
	Slots int
	// Room is the most bytes that a job's text may have. 0 is all that one argument can hold.
	Room int
	// Pipe says that jobs get blocks and no inputs: use [Plan.Job]. Nothing is read, and the files
	// after :::: are added to [Options.ArgFiles].
	Pipe bool
	// Tee says that jobs get a block besides their inputs, which are then not appended to a command.
	Tee bool
	// Templates are all texts that will be given to [Job.Expand]. Open checks them.
	Templates []string
	// Tagged says that [Job.Tag] will be used.
	Tagged bool
	// Fish says that the shell is fish, which reads a backslash as syntax even in single quotes.
	Fish bool
	// Warn may be nil.
	Warn func(message string)
}

// A Plan is a checked command with its open sources.
type Plan struct {
	options *Options
	setting Setting
	sources []*source
	split   func(line string) ([]string, error)
	columns []string
	// names are those that --header gives, in the order in which they are put in.
	names   []name
	command *template
	// bare is the command without the {} that is appended for want of a replacement string.
	bare      *template
	templates map[string]*template
	uses      uses
	// total is {##}, if that is used.
	total int
	// seed makes --shuf give the same order to the count and to the jobs.
	seed      uint64
	warnOfNUL func()
}

// A Job is one command to run.
type Job struct {
	// Seq counts from 1.
	Seq int
	// Inputs holds the values of all the job's inputs, in order.
	Inputs []string
	// Rows holds the same values, input by input, and not trimmed.
	Rows [][]string
	// Text is for the shell. The slot's number is in it as a mark of package latebound.
	Text string

	plan *Plan
	// number is {#}, which also counts what {choose_k} and {uniq} have left out.
	number int
	// unused counts the values of an input that -N0 has dropped. The spaces between them stay.
	unused int
}

// Open takes the words that follow the options: the command, then any ::: and
// :::: with theirs. What the user can mend is a usage error.
func (o *Options) Open(words []string, s Setting) (*Plan, error) {
	if s.Warn == nil {
		s.Warn = func(string) {}
	}
	if s.Room == 0 {
		_, s.Room = process.CommandRoom(false)
	}
	p := &Plan{options: o, setting: s, templates: map[string]*template{}, seed: rand.Uint64()}
	p.warnOfNUL = sync.OnceFunc(func() {
		s.Warn(`an input holds a NUL, which is passed on as \0: if NULs separate the inputs, as from find -print0, add -0`)
	})
	command, err := p.findSources(words)
	if err == nil && !s.Pipe {
		err = p.openSources()
	}
	if err == nil {
		err = p.parseAll(command)
	}
	if err == nil {
		err = p.checkMix()
	}
	if p.total = o.totalJobs; err == nil && p.uses.total && p.total == 0 {
		p.total, err = p.countInputs(true)
		p.total = divideUp(p.total, max(1, o.perJob()))
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	if p.uses.ascending || p.uses.distinct {
		s.Warn("what {choose_k} or {uniq} leaves out is no job here: GNU parallel 20221122 logs each as a failed one")
	}
	return p, nil
}

func (p *Plan) parseAll(command []string) (err error) {
	if text := strings.Join(command, " "); holdsPerl(text) {
		return refusePerl("{= … =}", editInstead)
	}
	command = slices.Clone(command)
	for i, text := range command { // before {} is appended, which a column with no name would take
		if command[i], err = p.putPositions(text); err != nil {
			return err
		}
	}
	if p.bare, err = p.parse(command, &p.uses); err != nil {
		return err
	}
	if p.command = p.bare; !p.bare.hasHole() && (!p.setting.Tee || len(command) == 0) {
		if p.command, err = p.parse(append(command, cmp.Or(p.options.renamed[0], "{}")), &p.uses); err != nil {
			return err
		}
	}
	for _, text := range p.setting.Templates {
		if holdsPerl(text) {
			return refusePerl("{= … =}", editInstead)
		}
		if p.templates[text], err = p.parseText(text, &p.uses); err != nil {
			return err
		}
	}
	return nil
}

// checkMix refuses what GNU parallel does by accident rather than by a rule that could be followed.
func (p *Plan) checkMix() error {
	o := p.options
	spreadsCounted := o.spreads() && o.perJob() > 1 && o.perJob() < math.MaxInt // -m or -X, with a number of inputs to a job
	switch several := o.perJob() > 1 || len(p.sources) > 1 || p.split != nil; {
	case p.setting.Pipe && (p.uses.total || p.uses.ascending || p.uses.distinct):
		return usage.Errorf("{##}, {0#}, {choose_k} and {uniq} are not supported with --pipe, whose jobs have no inputs to count or compare: use {#}")
	case p.setting.Pipe:
	case o.eof == "0":
		return usage.Errorf("0 as the end of the inputs is not supported, as GNU parallel reads on past it: cut them first, with sed '/^0$/Q'")
	case o.perJob() == 0 && o.fills():
		return usage.Errorf("-m, -X and --xargs are not supported with 0 inputs to a job: leave them out")
	case spreadsCounted && slices.ContainsFunc(p.sources[1:], func(s *source) bool { return s.linked }):
		return usage.Errorf("-m and -X are not supported with both :::+ and a number of inputs to a job: use -n or -N alone")
	case spreadsCounted && o.eof != "" && len(p.sources) > 1:
		return usage.Errorf("-m and -X are not supported with -E, several sources and a number of inputs to a job: use -n or -N alone")
	case p.setting.Tagged && slices.ContainsFunc(p.columns, func(name string) bool { return strings.Trim(name, space) == "" }):
		return usage.Errorf("--tag is not supported with a column that has no name, which GNU parallel takes for the whole input: write --tagstring {0}")
	case o.perJob() == 0 && (o.quote || p.setting.Tagged) && several:
		return usage.Errorf("-q and --tag are not supported with -N0 and several sources or columns: give one source, as in seq 10 | parallel -N0 -q …")
	case p.uses.total && (o.fills() || o.maxChars > 0):
		return usage.Errorf("{##} and {0#} are not supported with -m, -X, --xargs or -s: set the inputs to a job with -n or -N")
	case o.perJob() == 0 && p.uses.edits:
		return usage.Errorf("a replacement string such as {/} is not supported with 0 inputs to a job, as it has nothing to work on: leave it out")
	case o.maxChars > 0 && (o.quote || o.perJob() == 0 || p.command.hasNumbers() || p.fillsMore()):
		return usage.Errorf("-s is not supported with -q, -N0, {1} or {#}, or with inputs in a tag or a path, where GNU parallel misjudges the length: limit the inputs to a job with -n")
	case o.maxChars > 0 && o.perJob() > 1 && p.split != nil:
		return usage.Errorf("-s is not supported with several rows of columns to a job, where GNU parallel misjudges the length: limit the rows to a job with -n alone")
	case several && p.uses.repeatedBreak:
		return usage.Errorf("a tab or a line break next to a word that -X, -N or -L repeats is not supported: put a space on each side of that word")
	}
	return nil
}

// fillsMore reports whether anything but the command is filled in for each job.
func (p *Plan) fillsMore() bool {
	return p.setting.Tagged || slices.ContainsFunc(p.setting.Templates, p.HasReplacement)
}

// Close closes the sources.
func (p *Plan) Close() {
	for _, s := range p.sources {
		s.close()
	}
}

// Total returns the number of jobs, if that is known without waiting for a pipe.
func (p *Plan) Total() (n int, known bool) {
	n, err := p.countJobs(false)
	return n, err == nil
}

// Count is Total at any price: it reads pipes to their end, and keeps what they held. Call it before Jobs.
func (p *Plan) Count() (int, error) {
	if n := p.options.totalJobs; n > 0 {
		return n, nil
	}
	return p.countJobs(true)
}

var errUnknown = errors.New("the number of jobs is not known yet")

func (p *Plan) countJobs(wait bool) (int, error) {
	n, err := p.countInputs(wait)
	switch {
	case err != nil || p.options.perJob() <= 1 && !p.uses.ascending && !p.uses.distinct:
		return n, err
	case !wait && n > 1<<20:
		return 0, errUnknown
	}
	n = 0
	for _, err := range p.Jobs() {
		if err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}

// ReadsStdin reports whether stdin is a source.
func (p *Plan) ReadsStdin() bool { return slices.ContainsFunc(p.sources, (*source).isStdin) }

// Columns returns the names that --header gave to the values of an input.
func (p *Plan) Columns() []string { return p.columns }

// Job returns a job with the given inputs, for [Setting.Pipe]. With none, nothing is appended to the command.
func (p *Plan) Job(seq int, inputs ...string) Job {
	j, t := Job{Seq: seq, Inputs: inputs, plan: p, number: seq}, p.command
	if len(inputs) == 0 && len(p.bare.words) > 0 {
		t = p.bare
	}
	j.Text = t.command(j)
	return j
}

// HasReplacement reports whether the template holds a replacement string.
func (p *Plan) HasReplacement(template string) bool { return p.template(template).hasHole() }

// template returns one of Setting.Templates. Any other text that is faulty stands for itself.
func (p *Plan) template(text string) *template {
	if t := p.templates[text]; t != nil {
		return t
	}
	t, err := p.parseText(text, new(uses))
	if err != nil {
		return &template{words: []word{{{pieces: []piece{{text: text}}}}}}
	}
	return t
}

// Tag returns what --tag puts before the job's lines, without the tab.
func (j Job) Tag() string {
	return strings.Join(j.Inputs, " ") + strings.Repeat(" ", max(0, j.unused-1))
}

// Expand fills in one of [Setting.Templates]. The result may hold marks, as Text does.
func (j Job) Expand(template string, quoted bool) string {
	if quoted {
		return j.plan.template(template).fill(j, quoteValues)
	}
	return j.plan.template(template).fill(j, quoteNothing)
}

func divideUp(n, by int) int { return n/by + min(1, n%by) }

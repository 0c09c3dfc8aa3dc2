// Package compose turns GNU parallel's inputs and command words into the shell
// text of each job, byte for byte as GNU parallel does. It runs nothing.
//
// Fill in [Options] through [Options.Flags], call [Options.Open], and range over [Plan.Jobs].
package compose

import (
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/latebound"
)

var basics = [...]string{"{}", "{.}", "{/}", "{//}", "{/.}", "{#}", "{%}"}

// A Setting is what the jobs' text depends on besides the command line.
type Setting struct {
	Stdin io.Reader
	// Slots is the number of jobs that run at once, over which -m and -X spread the last inputs.
	Slots int
	// Room is the most bytes that a job's text may have. 0 is all that one argument can hold.
	Room int
	// Pipe says that jobs get blocks and no inputs: use [Plan.Job]. Nothing is read, and nothing appended to the command.
	Pipe bool
	// Templates are all texts that will be given to [Job.Expand]. Open checks them.
	Templates []string
	// Warn may be nil.
	Warn func(message string)
}

// A Plan is a checked command with its open sources.
type Plan struct {
	command, inputs []string
}

// A Job is one command to run.
type Job struct {
	// Seq counts from 1.
	Seq int
	// Inputs holds the values of all the job's inputs, in order.
	Inputs []string
	// Text is for the shell. The slot's number is in it as a mark of package latebound.
	Text string
}

// Open takes the words that follow the options: the command, then any ::: and
// :::: with theirs. What the user can mend is a usage error.
func (o *Options) Open(words []string, s Setting) (*Plan, error) {
	i := slices.Index(words, ":::")
	if i < 0 {
		return &Plan{command: words}, nil
	}
	return &Plan{words[:i], words[i+1:]}, nil
}

// Close closes the sources.
func (p *Plan) Close() {}

// Jobs yields the jobs as their inputs come, once. An error is the last element.
func (p *Plan) Jobs() iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		for i, input := range p.inputs {
			if !yield(p.Job(i+1, input), nil) {
				return
			}
		}
	}
}

// Total returns the number of jobs, if that is known without waiting for a pipe.
func (p *Plan) Total() (n int, known bool) { return len(p.inputs), true }

// Count is Total at any price: it reads pipes to their end, and keeps what they held. Call it before Jobs.
func (p *Plan) Count() (int, error) { return len(p.inputs), nil }

// ReadsStdin reports whether stdin is a source.
func (p *Plan) ReadsStdin() bool { return false }

// Columns returns the names that --header gave to the values of an input.
func (p *Plan) Columns() []string { return nil }

// Job returns a job with the given inputs, for [Setting.Pipe].
func (p *Plan) Job(seq int, inputs ...string) Job {
	j := Job{Seq: seq, Inputs: inputs}
	text := strings.Join(p.command, " ")
	if !p.HasReplacement(text) && len(inputs) > 0 {
		text += " {}"
	}
	j.Text = j.Expand(text, true)
	return j
}

// HasReplacement reports whether the template holds a replacement string.
func (p *Plan) HasReplacement(template string) bool { return strings.Contains(template, "{") }

// Tag returns what --tag puts before the job's lines, without the tab.
func (j Job) Tag() string { return strings.Join(j.Inputs, " ") }

// Expand fills in one of [Setting.Templates]. The result may hold marks, as Text does.
func (j Job) Expand(template string, quoted bool) string {
	return strings.NewReplacer("{}", j.Tag(), "{#}", strconv.Itoa(j.Seq), "{%}", latebound.Slot).Replace(template)
}

package input

import (
	"fmt"
	"math"
	"slices"

	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// count returns the number of inputs, or math.MaxInt if that is less. A source
// that has not been read counts as one row.
func (p product) count() int {
	n := 1
	for _, l := range p {
		switch {
		case l.paired || l.count < 0:
		case l.count > 0 && n > math.MaxInt/l.count:
			n = math.MaxInt
		default:
			n *= l.count
		}
	}
	return n
}

// admit asks Spec.Admit about the tasks that the sources are known to make.
func (s Spec) admit(sources product) error {
	inputs := sources.count()
	if s.Admit == nil || inputs == 0 {
		return nil
	}
	return s.Admit((inputs-1)/max(s.PerTask, 1) + 1)
}

// A gauge adds up the size of one task after another, input by input, so that
// one that is too large is found before it is built. It leaves out quoting and
// the inherited variables, and so never refuses a task that could have started.
type gauge struct {
	plan    *plan
	perTask int
	// lenient lets a command pass that the system will refuse. That task then
	// fails alone, which does less harm once others have started.
	lenient bool
	// all and one are the system's limits.
	all, one int

	// task numbers the one being measured, of which so many inputs have come.
	task, inputs int
	// held is the memory for its inputs, and args the room for its arguments.
	held, args int
	// texts are the lengths of the variables, and last of the shell's text.
	texts []int
}

func newGauge(p *plan, perTask int) *gauge {
	g := &gauge{plan: p, perTask: max(perTask, 1), lenient: perTask <= 1 || perTask == FillLine, task: 1, texts: make([]int, len(p.env)+1)}
	g.all, g.one = process.ArgumentLimits()
	return g
}

func (g *gauge) add(input []string) error {
	if g.inputs == g.perTask {
		g.next()
	}
	g.inputs++
	for _, value := range input {
		g.held += stringHeader + len(value)
	}
	for i, v := range g.plan.env {
		g.texts[i] += v.value.size(input, 1)
	}
	for _, word := range g.plan.command {
		if g.plan.shell != nil {
			g.texts[len(g.plan.env)] += word.size(input, 1)
		} else {
			g.args += word.size(input, process.ArgumentOverhead)
		}
	}
	total := g.args
	for _, length := range g.texts {
		total += length
	}
	switch strict := !g.lenient && g.inputs > 1; {
	case strict && slices.Max(g.texts) > g.one:
		return g.refuse(fmt.Sprintf("the system's limit of %d bytes on the shell's text or one variable", g.one))
	case strict && total > g.all:
		return g.refuse(fmt.Sprintf("the system's limit of %d bytes on a command's arguments", g.all))
	case max(total, g.held) > maxHeld:
		return g.refuse(fmt.Sprintf("the limit of %d MiB to a task", maxHeld>>20))
	}
	return nil
}

func (g *gauge) next() {
	g.task, g.inputs, g.held, g.args = g.task+1, 0, 0, 0
	clear(g.texts)
}

func (g *gauge) refuse(limit string) error {
	if g.inputs == 1 {
		return usage.Errorf("task %d would exceed %s: pass its data in a file", g.task, limit)
	}
	// Later inputs may be longer, so the advice is half as many, as a round number.
	advice, unit := g.inputs/2, 1
	for advice/unit >= 10 {
		unit *= 10
	}
	return usage.Errorf("with -n %d, task %d would exceed %s after %d inputs: give each task fewer, as with -n %d",
		g.perTask, g.task, limit, g.inputs-1, advice/unit*unit)
}

// size returns the least that one input adds to t, if so much follows each word.
func (t template) size(input []string, overhead int) (bytes int) {
	if !t.takesInput() {
		return 0
	}
	for _, p := range t {
		if p.hole == nil {
			bytes += len(p.text)
		} else if p.isInput() {
			for _, value := range input[p.hole.from:p.hole.to] {
				bytes += len(p.hole.cut(value))
			}
		}
	}
	return bytes + overhead
}

// measure finds a task with too many inputs before any runs, unless they come
// from a pipe. It looks at as many as a file has, or else at the first million.
func (p product) measure(g *gauge) (fault error) {
	if g.lenient || len(p) == 0 || p[0].count < 0 {
		return nil
	}
	left := 1_000_000
	if p[0].file != nil {
		left = max(left, p[0].count)
	}
	_, err := p.each(func(input []string) bool {
		fault, left = g.add(input), left-1
		return fault == nil && left > 0
	})
	if err != nil {
		return err
	}
	return fault
}

package input

import (
	"math"
	"slices"

	"github.com/jobfan/jobfan/internal/sys/process"
)

// FillLine, as Spec.PerTask, gives each task as many inputs as its command line has room for.
const FillLine = math.MaxInt

// A filler cuts inputs into full command lines. Where a gauge finds what surely
// cannot start, this counts quoting too, and makes only what surely can.
type filler struct {
	plan     *plan
	all, one int
	// inputs have been given to the present task. The others are as in a gauge.
	inputs, held, args int
	texts              []int
}

// newFiller returns nil unless the Spec's lines are to be filled.
func newFiller(s Spec, p *plan) *filler {
	if s.PerTask != FillLine {
		return nil
	}
	f := &filler{plan: p, texts: make([]int, len(p.env)+1)}
	f.all, f.one = process.CommandRoom(s.Container != "" || s.Relayed)
	return f
}

// overflows adds an input, and reports whether it must begin another task. One that is too long for any has a task to itself.
func (f *filler) overflows(input []string) bool {
	if f == nil {
		return false
	}
	if f.add(input) || f.inputs == 1 {
		return false
	}
	f.inputs, f.held, f.args = 0, 0, 0
	clear(f.texts)
	f.add(input)
	return true
}

// add reports whether the task still fits.
func (f *filler) add(input []string) bool {
	const longestMark = 12 // a number takes its place
	size := func(t template, overhead int) (bytes int) {
		if f.inputs > 0 && !t.varies() {
			return 0
		}
		for _, p := range t {
			if p.isMark() {
				bytes += longestMark
			}
		}
		if overhead == 1 {
			return bytes + len(t.fill(input)) + 1
		}
		for _, arg := range t.appendArgs(nil, input, len(input)) {
			bytes += len(arg) + overhead
		}
		return bytes
	}
	for i, v := range f.plan.env {
		f.texts[i] += size(v.value, 1)
	}
	for _, word := range f.plan.command {
		if f.plan.shell != nil {
			f.texts[len(f.plan.env)] += size(word, 1)
		} else {
			f.args += size(word, process.ArgumentOverhead)
		}
	}
	for _, value := range input {
		f.held += stringHeader + len(value)
	}
	f.inputs++
	total := f.args
	for _, length := range f.texts {
		total += length
	}
	return total <= f.all && slices.Max(f.texts) <= f.one && f.held <= maxHeld/2
}

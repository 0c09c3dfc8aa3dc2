package live

import (
	"syscall"

	"github.com/jobfan/jobfan/internal/record"
)

// A tracker follows a run that holds tasks, and keeps what their standing does not say.
type tracker struct {
	*record.History
	run *record.Run
	// facts is by task.
	facts []facts
	// memory and printed hold the latest news of the attempts that have not ended.
	memory  map[int]record.Memory
	printed map[int]record.Progress
}

// facts are those of a task's last attempt.
type facts struct {
	// began is in seconds since 1970.
	began            uint32
	exitCode, signal int16
}

func track(run *record.Run) *tracker {
	return &tracker{History: run.Track(), run: run, memory: map[int]record.Memory{}, printed: map[int]record.Progress{}}
}

func (t *tracker) update() error {
	return t.Update(func(e record.Entry, task int) {
		if task >= len(t.facts) {
			t.facts = append(t.facts, make([]facts, task+1-len(t.facts))...)
		}
		switch {
		case e.Memory != nil && e.Memory.Attempt >= t.memory[e.Memory.Task].Attempt:
			t.memory[e.Memory.Task] = *e.Memory
		case e.Output != nil && e.Output.Attempt >= t.printed[e.Output.Task].Attempt:
			t.printed[e.Output.Task] = *e.Output
		case task == 0:
		case e.Start != nil:
			t.facts[task].began = uint32(e.Start.At.Time().Unix())
		case e.End != nil:
			t.facts[task].exitCode, t.facts[task].signal = int16(e.End.ExitCode), int16(e.End.Signal)
			delete(t.memory, task)
			delete(t.printed, task)
		}
	})
}

func (t *tracker) factsOf(task int) facts {
	if task < len(t.facts) {
		return t.facts[task]
	}
	return facts{}
}

// outcome is zero for a task that has not failed.
func (t *tracker) outcome(s record.Standing) record.Outcome {
	facts := t.factsOf(s.Task)
	return record.OutcomeOf(s.Cause, int(facts.exitCode), syscall.Signal(facts.signal))
}

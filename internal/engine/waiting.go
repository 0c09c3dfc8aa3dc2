package engine

import (
	"fmt"
	"maps"
	"slices"
)

// This file says what an engine waits for. Any goroutine may ask, also during Close.

// A Waiter is a Backend that can say what keeps its tasks from ending.
type Waiter interface {
	// Waiting returns a phrase to follow "Waiting for ", or "" if it waits only
	// for running tasks or for the end of a pause.
	Waiting() string
}

// A Runner is a Backend that runs its tasks in this process.
type Runner interface {
	// Running returns the numbers of the tasks that have started.
	Running() []int
	// Held returns a phrase to follow "Waiting for " while the machine is too busy or too full for a start, or else "".
	Held() string
}

// Held is that of a Runner.
func (e *Engine) Held() string {
	if runner, ok := e.backend.(Runner); ok {
		return runner.Held()
	}
	return ""
}

// RunningHere returns the numbers of the tasks that run on this machine.
func (e *Engine) RunningHere() []int {
	runner, ok := e.backend.(Runner)
	if !ok {
		return nil
	}
	// A task keeps its slot until its result has been taken.
	return slices.DeleteFunc(runner.Running(), func(id int) bool { return !e.IsOpen(id) })
}

// A standstill is where an engine's calls stand.
type standstill struct {
	calls int
	// untaken counts the results that wait for a loop, and nextStanding adds up the first recorded ones among them.
	untaken, nextStanding int
	// starved says that a Stream could start a task, and its input has given none.
	starved bool
}

func (e *Engine) standstill() (s standstill) {
	e.mu.Lock()
	calls := slices.Collect(maps.Keys(e.calls))
	e.mu.Unlock()
	for _, c := range calls {
		c.mu.Lock()
		if s.untaken += c.results.len(); !c.standing.empty() {
			s.untaken, s.nextStanding = s.untaken+1, s.nextStanding+c.standing.first().id
		}
		s.starved = s.starved || (c.streams() && c.ended == nil && !c.inputOver && c.waiting.empty() && len(c.dependents) == 0)
		c.mu.Unlock()
	}
	s.calls = len(calls)
	return s
}

// Mark returns text that changes whenever a task ends, a result is taken, or work comes to an idle engine.
func (e *Engine) Mark() string { return fmt.Sprint(e.table.moves(), e.standstill()) }

// Waiting returns phrases to follow "Waiting for ", for all but running tasks and a pause.
func (e *Engine) Waiting() (reasons []string) {
	s := e.standstill()
	if s.untaken > 0 {
		return []string{"the loop over the results to take the next"}
	}
	if waiter, ok := e.backend.(Waiter); ok {
		if reason := waiter.Waiting(); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if s.starved {
		reasons = append(reasons, "more input, or its end")
	}
	if len(reasons) == 0 && e.order.awaitsFutures() && int(e.held.Load()) == e.table.count() {
		reasons = append(reasons, "the futures in the After of its tasks")
	}
	if len(reasons) == 0 && e.closing.Load() {
		reasons = append(reasons, "its workers to end")
	}
	return reasons
}

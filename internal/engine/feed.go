package engine

import (
	"github.com/jobfan/jobfan/internal/record"
)

// schedule gives a call that has tasks to start its turn.
func (e *Engine) schedule(c *call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.turns.push(c)
	e.wake.Signal()
}

// nextTurn waits for a call that has tasks to start. It returns nil once the engine has finished.
func (e *Engine) nextTurn() *call {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.turns.empty() && !e.finished {
		e.wake.Wait()
	}
	c, _ := e.turns.pop()
	return c
}

// A feed gives the backend its tasks: those of a Submit all together, so that
// calls keep their order, and those of a Stream in turn with others, as it may
// never end. It has no goroutine, as waking one for each task would slow short ones.
type feed struct {
	e     *Engine
	tasks *record.TaskReader
	turn  *call // whose turn goes on
}

func (f *feed) next() (Ticket, record.Task, bool) {
	for {
		if f.turn == nil {
			if f.turn = f.e.nextTurn(); f.turn == nil {
				return Ticket{}, record.Task{}, false
			}
		}
		c := f.turn
		ticket, t, ok := c.take(f.tasks)
		if !ok {
			f.turn = nil
			continue
		}
		if c.streams() {
			f.turn = nil
			f.e.schedule(c)
		}
		if c.stopReason() == nil && f.e.Stopped(t.ID) == nil {
			return ticket, t, true
		}
		ticket.Cancel(t)
	}
}

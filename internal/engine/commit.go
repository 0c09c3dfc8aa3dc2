package engine

import (
	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// A success of this process counts only once its output is safe. Until then it
// is neither recorded nor delivered, and later results wait behind it, so that
// they keep their order. Its slot goes on meanwhile.

func (e *Engine) startCommitter() {
	e.commits = &record.Committer{Segment: e.Place.Segment, Write: e.write, Fail: e.broke}
	e.commits.Start()
}

func (e *Engine) write(entries []record.Entry) error {
	if e.Lead == nil || len(entries) == 0 {
		return nil
	}
	return e.Lead.Append(entries...)
}

// record is runner.Place.Record.
func (e *Engine) record(entry record.Entry) error {
	switch {
	case e.Lead == nil:
		return nil
	case entry.Start != nil:
		e.starting.RLock()
		defer e.starting.RUnlock()
	case entry.End != nil && e.needsSync(entry.End):
		e.commits.Add(entry)
		return nil
	}
	return e.Lead.Append(entry)
}

// needsSync reports whether an attempt is a success of this process whose output may yet be lost.
func (e *Engine) needsSync(end *record.End) bool {
	if end.State != record.Succeeded || end.Job != "" || end.Size() == 0 && len(end.ValueAt) == 0 {
		return false
	}
	casual := e.Lead == nil || e.Lead.Casual
	return !casual || !e.Place.Segment.OnLocalDisk()
}

// endWhenSafe delivers an attempt that needs a sync.
func (tk Ticket) endWhenSafe(t record.Task, end record.End) {
	tk.call.e.commits.Then(func(err error) {
		if err != nil {
			end = record.End{Attempt: end.Attempt, State: record.Cancelled}
		}
		tk.call.deliver(tk.result(t, end))
	})
}

// deliverInTurn is deliver, behind the results that wait for a sync. On a shared
// file system a failure waits for one too, as its output is about to be read.
func (c *call) deliverInTurn(r executor.Result, end *record.End) {
	doubtful := end.Job == "" && end.Size() > 0 && !c.e.Place.Segment.OnLocalDisk()
	if !doubtful && c.e.commits.Idle() {
		c.deliver(r)
		return
	}
	later := r // or r would be on the heap for every task
	c.e.commits.Then(func(err error) {
		if err != nil && doubtful {
			later.Stdout, later.Stderr = record.Output{}, record.Output{}
		}
		c.deliver(later)
	})
}

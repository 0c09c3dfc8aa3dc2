package engine

import (
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/graph"
)

const (
	// mostLookedAt bounds the skipped tasks whose files are looked at. Those of a list are alike.
	mostLookedAt = 2000
	// clockSlack keeps a task's own results from counting, where a file server's clock is ahead.
	clockSlack = time.Second
)

// warnOfEdits says so, once, if a skipped command names a file that has changed since it ran.
// That cannot make it run again: only a declaration tells an input from a result that the user has edited.
func (c *call) warnOfEdits(r executor.Result) {
	if c.lookedAt++; c.lookedAt > mostLookedAt || !r.Skipped || r.Task.Func != "" {
		return
	}
	last, err := c.e.Lead.Past.Last(r.Number)
	if err != nil || last.End == nil {
		return
	}
	ended := last.End.At.Time().Add(last.End.Elapsed.Duration() + clockSlack)
	for _, path := range graph.MayRead(r.Task.Args, r.Task.Dir) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.ModTime().After(ended) {
			zerolog.Ctx(c.e.Context).Warn().Msgf("%s has changed since task %d succeeded, which names it and is skipped; "+
				"start the run with --force to redo all tasks, or declare the files that they read", path, r.Number)
			c.lookedAt = mostLookedAt
			return
		}
	}
}

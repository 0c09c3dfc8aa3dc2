package graph

import (
	"slices"

	"github.com/jobfan/jobfan/internal/record"
)

// Continues reports whether a stored task that has not succeeded is t, so that
// t may keep its number, and with that its checkpoints and its place in a job.
func (g *Graph) Continues(t *Task, dir string, id int) bool {
	e := g.lastAttempt(t)
	if e == nil || e.dir != dir || int(e.id) != id {
		return true // no attempt at it counts
	}
	if t.state != Ready {
		return false
	}
	why, _ := g.judgeReads(t, e)
	return why == upToDate
}

// Identity returns what Identify would for the task as it is stored.
func (t *Task) Identity() string {
	return identity(t.stage.Name, t.recipe, pathsOf(t.reads), t.names())
}

// Identify returns a short text that two stored tasks share if they do the same.
func Identify(t *record.Task) string {
	if t.Files == nil {
		return ""
	}
	e := entryOf(t)
	return identity(e.stage, e.recipe, textsOf(t.Files.Reads), e.names)
}

func identity(stage string, r recipe, reads, names []string) string {
	return contentName(stage, r, slices.Concat(reads, []string{""}, names), 0)
}

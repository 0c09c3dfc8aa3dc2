package record

import (
	"bytes"
	"os"
	"slices"
)

// begun reports whether a run has got as far as recording what it is to do, or
// has a coordinator that may yet. One that a full disk or a KILL stopped before
// that holds nothing, and must not hide a run that does. In doubt it has begun.
func (r *Run) begun() bool {
	if _, err := os.Stat(r.path(pipelineFile)); err == nil {
		if len(r.Stages()) > 0 || len(r.StageRuns()) > 0 {
			return true
		}
	} else if r.hasList() {
		return true
	}
	c, err := r.Coordinator()
	return err != nil || c.Alive || (c.Unchecked && c.SeenLately())
}

// hasList reads only a few lines, as a coordinator lists a task before it says more of it.
func (r *Run) hasList() bool {
	writers, err := r.writers()
	return err != nil || slices.ContainsFunc(writers, func(writer string) (listed bool) {
		if !IsCoordinator(writer) {
			return true
		}
		_, err := eachLine(r.journalPath(writer), 0, func(line []byte, _ int64) bool {
			listed = bytes.HasPrefix(line, []byte(`{"list":`))
			return !listed
		})
		return listed || err != nil
	})
}

package runner

import (
	"path/filepath"
	"slices"

	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/container"
)

// containerOf returns the image of a task whose placeholders are filled in, with all that it must see there.
func (r *Runner) containerOf(t record.Task, s *Slot) container.Spec {
	path, _ := lookUp(r.base.vars, "PATH") // the task's own is for the image
	spec := container.Spec{Program: container.Find(path), Image: t.Container, Dir: r.dirOf(t)}
	if t.Files != nil {
		public := t.Public()
		spec.Reads, spec.Writes = public.Reads, public.Writes
	}
	spec.Reads = slices.Concat(spec.Reads, snapshot.UsedBy(t.Env))
	if r.place.Timers != "" {
		spec.Writes = append(spec.Writes, r.place.Timers)
	}
	if dir := r.checkpointDir(t); dir != "" && t.ID != 0 {
		spec.Writes = append(spec.Writes, filepath.Join(dir, "*"))
	}
	if s.lease.share.GPUs > 0 && len(r.gpus()) > 0 {
		spec.GPU = r.gpus()[0]
	}
	return spec
}

// checkContainer says why a task cannot run in its image here, if it has one.
func (r *Runner) checkContainer(t record.Task, s *Slot) error {
	if t.Container == "" {
		return nil
	}
	t = r.filled(t, s)
	return r.containerOf(t, s).Check(slices.Concat(t.Args, t.Env)...)
}

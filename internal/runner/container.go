package runner

import "github.com/jobfan/jobfan/internal/record"

// inContainer returns the arguments that run a task's command in its image.
func (r *Runner) inContainer(t record.Task, _ *Slot, _ string) []string {
	return append([]string{"apptainer", "exec", t.Container}, t.Args...)
}

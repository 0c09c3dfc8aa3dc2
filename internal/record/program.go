package record

import (
	"errors"
	"io/fs"
	"os"
)

// A Go program gives its tasks in any number of calls, so the end of one call
// is not the end of its list.

// BeginProgram says that a Go program leads the run. Until EndProgram, its list
// is not recorded as complete. Call it before the first Add.
func (l *Lead) BeginProgram() error {
	l.mu.Lock()
	l.openEnded, l.earlier = true, l.Past.Listed()
	l.mu.Unlock()
	// A command that led the run before cannot stand in for the program.
	if err := os.Remove(l.path(commandFile)); !errors.Is(err, fs.ErrNotExist) {
		return writeError(l.Path, err)
	}
	return nil
}

// EndProgram says that the program makes no more calls. Its list is then
// complete, unless the input of its last call was cut short.
func (l *Lead) EndProgram() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.openEnded, l.changed = false, true
}

// LedByProgram reports whether the run's tasks last came from a Go program, and not from the command.
func (r *Run) LedByProgram() bool {
	command, err := r.Command()
	return err == nil && !command.Saved()
}

// HasFunctionsLeft reports whether a listed task that has not succeeded is a
// function. It reads no journal, so that the status of a large run stays quick.
// Errors are left to whoever goes on with the run, who meets them too.
func (r *Run) HasFunctionsLeft(s *Status) bool {
	if counts := s.Counts(); counts.Succeeded == counts.Total() {
		return false
	}
	tasks, err := r.Tasks()
	if err != nil {
		return false
	}
	for standing := range s.Tasks() {
		if standing.State == Succeeded {
			continue
		}
		if t, err := tasks.Task(standing.Task); err == nil && t.Func != "" {
			return true
		}
	}
	return false
}

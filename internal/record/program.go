package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A program gives its tasks in any number of calls, so the end of one call
// is not the end of its list.

const (
	programFile       = "program"
	valuesDir         = "values"
	programTimersFile = "program.timers"
)

// BeginProgram says that a program leads the run: the named one through a pipe, or with "" one
// in Go. Until EndProgram, its list is not recorded as complete. Call it before the first Add.
func (l *Lead) BeginProgram(name string) error {
	if name != "" || l.ProgramName() != "" {
		if err := l.replace(l.path(programFile), []byte(name)); err != nil {
			return err
		}
	}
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

// ProgramName returns what BeginProgram was given.
func (r *Run) ProgramName() string {
	name, _ := readFile(r.path(programFile)) // it is only shown
	return string(name)
}

// ProgramTimersPath returns the file to which a program may append the timers that it stops outside its tasks.
func (r *Run) ProgramTimersPath() string { return r.path(programTimersFile) }

// Values makes and returns the directory in which a program keeps what it passes to its workers.
// As that can be code, it refuses a run that another user could have written to.
func (l *Lead) Values() (string, error) {
	err := filepath.WalkDir(l.Path+"/", func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid(), info.Mode()&0o022 != 0 && entry.Type() != fs.ModeSymlink:
			return usage.Errorf("another user can write to %s, and loading its stored values would run their code: "+
				"choose another name or directory for the run, or if you trust it, chmod -R go-w %s", filepath.Clean(path), l.Path)
		case entry.IsDir() && info.Mode()&0o011 == 0: // nobody else can reach what is in it
			return fs.SkipDir
		}
		return nil
	})
	if err == nil {
		err = l.mkdir(valuesDir)
	}
	return l.path(valuesDir), err
}

// LedByProgram reports whether the run's tasks last came from a program, and not from the command.
func (r *Run) LedByProgram() bool {
	command, err := r.Command()
	return err == nil && !command.Saved()
}

// LedByClient reports whether that program gave them through a pipe, as calls of its functions.
func (r *Run) LedByClient() bool { return r.ProgramName() != "" && r.LedByProgram() }

// HasFunctionsLeft reports whether a listed task that has not succeeded is a function.
func (r *Run) HasFunctionsLeft(s *Status) bool {
	left := s.Listed().Minus(s.tasksIn(func(p phase) bool { return p == succeeded }))
	return r.anyTask(left, func(t Task) bool { return t.Func != "" })
}

// DeclaresFiles reports whether a listed task has Files. The run's format does not tell, as containers raise it too.
func (r *Run) DeclaresFiles(s *Status) bool {
	return r.HasFormat2() && r.anyTask(s.Listed(), func(t Task) bool { return t.Files != nil })
}

// anyTask reads no journal, so that the status of a large run stays quick.
// Errors are left to whoever goes on with the run, who meets them too.
func (r *Run) anyTask(ids TaskSet, matches func(Task) bool) bool {
	if len(ids) == 0 {
		return false
	}
	tasks, err := r.Tasks()
	if err != nil {
		return false
	}
	for id := range ids.All() {
		if t, err := tasks.Task(id); err == nil && matches(t) {
			return true
		}
	}
	return false
}

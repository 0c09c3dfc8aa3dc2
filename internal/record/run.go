package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// The names in a run directory.
const (
	runFile     = "run.json"
	commandFile = "command.json"
	summaryFile = "summary.json"
	ordersFile  = "orders.json"
	journalsDir = "journals"
	outputDir   = "output"
	batchesDir  = "batches"
	slurmDir    = "slurm"
	binDir      = "bin"
)

// A Run is a run directory.
type Run struct {
	// Path is absolute. Its last element is the run's id.
	Path string
	Info
	// only, unless it is nil, limits the list to the tasks of one of the stages that share the run.
	only *TaskSet
	// frees is set for the one who frees its output.
	frees bool
}

// Info is what a run begins with. Only its Format may rise.
type Info struct {
	// Format is 0 if a crash has cut the file; then only Created is known.
	Format int  `json:"format"`
	Name   Text `json:"name,omitempty"`
	// WorkDir is the directory that the run was started from.
	WorkDir Text   `json:"work_dir"`
	Created Micros `json:"created"`
}

// ID returns the name of the run's directory, or for a stage that of its pipeline.
func (r *Run) ID() string { return filepath.Base(r.top()) }

func (r *Run) path(elem ...string) string { return r.Path + "/" + strings.Join(elem, "/") }

// Open opens an existing run. The error is fs.ErrNotExist if path holds none.
func Open(path string) (*Run, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := &Run{Path: path}
	err = readJSON(r.path(runFile), &r.Info)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	}
	if r.Format > format2 {
		return nil, usage.Errorf("the run %s has format %d, and this jobfan reads up to %d: use a newer one",
			path, r.Format, format2)
	}
	if err != nil || r.Format == 0 { // a crash cut the file, or it is another program's
		journals, err := os.Stat(r.path(journalsDir))
		if err != nil {
			return nil, fmt.Errorf("%s holds no run: %w", path, err)
		}
		r.Info = Info{Created: Micros(journals.ModTime().UnixMicro())}
	}
	return r, nil
}

// Create opens the run at path, making it if the directory is missing or empty.
func Create(path, name string) (*Run, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r, openErr := Open(path)
	if (openErr == nil && r.Format > 0) || errors.Is(openErr, usage.Err) {
		return r, openErr
	}
	if err := os.MkdirAll(path, dirMode); err != nil {
		return nil, writeError(path, err)
	}
	present, err := names(path)
	if err != nil {
		return nil, err
	}
	// A run.json that a crash has cut is written again; the rest of the run is whole.
	foreign := slices.ContainsFunc(present, func(name string) bool { return !strings.HasPrefix(name, ".") })
	if foreign && !slices.Contains(present, journalsDir) {
		return nil, usage.Errorf("%s holds other files than a run: choose a new or empty directory", path)
	}
	workDir, err := WorkDir()
	if err != nil {
		return nil, err
	}
	r = &Run{Path: path, Info: Info{Format: format1, Name: Text(name), WorkDir: Text(workDir), Created: Now()}}
	if err := r.mkdir(journalsDir); err != nil {
		return nil, err
	}
	return r, writeError(path, replaceJSON(r.path(runFile), &r.Info))
}

// WorkDir returns the working directory with its links resolved, so that it is
// the same by whichever way the user came.
func WorkDir() (string, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot find the working directory: %w", err)
	}
	return dir, nil
}

func (r *Run) mkdir(name string) error {
	return writeError(r.Path, makeDir(r.path(name)))
}

// Size returns the bytes that the run takes on disk, without the snapshot of
// the binary, which runs share.
func (r *Run) Size() (size int64) {
	// A file that vanishes meanwhile, or cannot be read, is left out.
	_ = filepath.WalkDir(r.Path, func(path string, d fs.DirEntry, _ error) error {
		if filepath.Base(path) == binDir && path != r.Path {
			// A user's code and checkpoints may have a directory of that name too.
			if _, err := os.Lstat(filepath.Join(filepath.Dir(path), runFile)); err == nil {
				return fs.SkipDir
			}
		}
		var stat syscall.Stat_t
		if d != nil && syscall.Lstat(path, &stat) == nil {
			size += stat.Blocks * 512
		}
		return nil
	})
	return size
}

// LogPath returns the file that gets the messages of coordinators in the background.
func (r *Run) LogPath() string { return r.path("detached.log") }

// OpenLog opens that file for appending.
func (r *Run) OpenLog() (*os.File, error) {
	f, err := os.OpenFile(r.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, fileMode)
	return f, writeError(r.Path, err)
}

// Checkpoints returns the directory that holds the checkpoints of each of the
// run's tasks, or "" if cfg asks for none. The run may be nil. Runs that are
// given one CheckpointDir keep apart in it, so none continues from another's.
func (r *Run) Checkpoints(cfg executor.Config) string {
	dir := cfg.CheckpointDir
	switch {
	case dir == "" && (r == nil || cfg.CheckpointSignal == 0):
		return ""
	case dir == "":
		return r.path("checkpoints")
	case r != nil:
		dir = filepath.Join(dir, strings.TrimPrefix(r.Path, filepath.Dir(r.top())))
	}
	if abs, err := filepath.Abs(dir); err == nil {
		return abs
	}
	return dir
}

// numbered returns the numbers N of the run's files prefix+N+suffix, in order.
func (r *Run) numbered(prefix, suffix string) ([]int, error) {
	files, err := names(r.Path)
	var numbers []int
	for _, name := range files {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if n, err := strconv.Atoi(strings.TrimSuffix(rest, suffix)); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// HasFormat2 reports whether the run may hold what format 1 lacks. Which of that it holds, only its tasks tell.
func (r *Run) HasFormat2() bool { return r.Format >= format2 }

// MarkFormat2 keeps a jobfan that knows only format 1 from misreading the run.
func (l *Lead) MarkFormat2() error {
	if l.Format >= format2 {
		return nil
	}
	info := l.Info
	info.Format = format2
	if err := l.replace(l.path(runFile), appendLine(nil, &info)); err != nil {
		return err
	}
	l.Format = format2
	return nil
}

package record

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Source is what the file was like that a run's blocks were cut from.
type Source struct {
	Path Text  `json:"path"`
	Size int64 `json:"size"`
	// Time is when its content or its attributes last changed, in nanoseconds. No program can set that back.
	// It is 0 if it proves nothing.
	Time int64 `json:"time"`
}

const sourceFile = "source.json"

// SourceAt looks at a file.
func SourceAt(path string) (*Source, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	s := &Source{Text(path), stat.Size, stat.Ctim.Nano()}
	// Within one tick of the file system's clock, which may be whole seconds, the file could change again and keep its time.
	if age := time.Since(time.Unix(0, s.Time)).Abs(); age < 20*time.Millisecond || stat.Ctim.Nsec == 0 && age < 3*time.Second {
		s.Time = 0
	}
	return s, nil
}

// SaveSource says that all tasks of this coordinator's list were cut from s.
func (l *Lead) SaveSource(s *Source) error {
	if err := l.Sync(); err != nil { // the list of an earlier coordinator must be out of force
		return err
	}
	return l.replace(l.path(sourceFile), appendLine(nil, s))
}

// CheckSource returns a usage error if the listed tasks are blocks of a file which is no longer what
// it was. A task checks its own block, so this is for those that have succeeded, and for bytes that were added.
func (l *Lead) CheckSource(ctx context.Context) error {
	if !l.HasFormat2() {
		return nil
	}
	var then Source
	if err := readJSON(l.path(sourceFile), &then); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	now, err := SourceAt(string(then.Path))
	if err == nil && *now == then && then.Time != 0 {
		return nil
	}
	l.mu.Lock()
	listed := TaskSet{}.Union(l.state.List.Tasks)
	l.mu.Unlock()
	// beyond holds the bytes that follow the last block of each file.
	tasks, beyond, checked := l.Past.Reader(), map[Text]int64{}, ""
	for id := range listed.All() {
		t, err := tasks.Task(id)
		if err != nil || t.Stdin == nil || t.Stdin.Path == "" { // the name has been given other tasks since
			return err
		}
		last := t.Stdin
		if last.identity() == checked { // tasks may share one
			continue
		}
		if now, err = SourceAt(string(last.Path)); err != nil {
			return usage.Errorf("cannot find the run's input %s: %w; put it back, or run the command again", last.Path, withoutPath(err))
		}
		if err := l.checkBlock(ctx, t); errors.Is(err, ErrChanged) {
			return changedSource(last.Path)
		} else if err != nil {
			return err
		}
		rest := now.Size - last.Body[0] - last.Body[1]
		if before, seen := beyond[last.Path]; !seen || rest < before {
			beyond[last.Path] = rest
		}
		checked = last.identity()
	}
	for path, rest := range beyond {
		if rest != 0 {
			return changedSource(path)
		}
	}
	return nil
}

func (r *Run) checkBlock(ctx context.Context, t Task) error {
	block, err := r.openBlock(t.ID, t.Stdin)
	if err != nil {
		return err
	}
	defer block.Close()
	return block.Feed(ctx, io.Discard)
}

func changedSource(path Text) error {
	return usage.Errorf("%s %w since it was cut into blocks, so the results are not those of the file as it is: "+
		"run the command again; with --name, that skips the blocks that are the same", path, ErrChanged)
}

package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file looks after the files that a task declares, on the node where it runs.

// A fileWatch follows them through one attempt.
type fileWatch struct {
	*record.Files
	briefing    record.Briefing
	checkpoints string
	found       *record.Found
	// present is what lay at the targets as the attempt began, and changed when each found file was last changed in any way.
	present []record.File
	changed map[record.Text]int64
	// dirs holds the stamps, at that time, of the directories that are not jobfan's.
	dirs map[record.Text]stamp.Stamp
	// continues says that the attempt may go on from what the last one left.
	continues bool
	// reads are the stamps before hashing, which keep their times.
	reads []stamp.Stamp
}

// watchFiles notes in start what the attempt begins with. It changes no file, as the start is not on record yet.
func (r *Runner) watchFiles(ctx context.Context, t record.Task, start *record.Attempt) (w *fileWatch, err error) {
	w = &fileWatch{Files: t.Files, checkpoints: r.checkpointDir(t), found: t.Try.Found}
	if t.Briefing != nil {
		w.briefing = *t.Briefing
	}
	if t.Try.Attempt == w.briefing.Afresh {
		w.found = nil
	}
	retried := w.found != nil
	start.Seen = &record.Seen{Grounds: w.briefing.Grounds}
	w.continues = (retried || w.briefing.Partial) && w.keepsPartial()
	if w.present, err = outputs.Present(w.Files); err != nil {
		return w, err
	}
	if w.found == nil {
		w.found = outputs.Foreign(w.present, w.briefing.Own)
	}
	start.Found = w.found
	var first map[record.Text]record.File
	if retried {
		first = outputs.ByPath(w.found.Files)
	}
	expected := outputs.ByPath(w.briefing.Expect)
	for _, path := range w.Reads {
		file, written := expected[path]
		var now stamp.Stamp
		if written {
			now, err = record.AwaitFile(ctx, file)
		} else {
			now, err = stamp.Take(string(path))
		}
		if err != nil {
			return w, err
		} else if !now.Exists() {
			return w, fmt.Errorf("it reads %s, which is missing on %s", path, r.place.Host)
		}
		if was, inPlace := first[path]; inPlace && !was.Kept && !now.Shows(was.Stamp) {
			start.Seen.Marred = append(start.Seen.Marred, path)
		}
		if !written || !now.Shows(file.Stamp) {
			file = record.File{Path: path, Stamp: r.hashes.of(ctx, string(path), now, w.briefing.HashLimit)}
		}
		start.Seen.Reads, w.reads = append(start.Seen.Reads, file), append(w.reads, now)
	}
	return w, nil
}

func (w *fileWatch) keepsPartial() bool {
	return w.briefing.KeepPartial || HasCheckpoint(w.checkpoints)
}

// HasCheckpoint reports whether a task has saved anything in its directory, which may be "".
func HasCheckpoint(dir string) bool {
	if dir == "" {
		return false
	}
	saved, _ := os.ReadDir(dir) // what cannot be read cannot be continued from
	return len(saved) > 0
}

// prepare clears the way, so that the task finds its targets as it would in a run from nothing.
func (w *fileWatch) prepare(mkdirAll func(dir string) error) error {
	if !w.continues {
		if err := outputs.Remove(outputs.Ours(w.Files, w.found, w.present)...); err != nil {
			return fmt.Errorf("cannot remove what an earlier attempt wrote: %w", err)
		}
	}
	if err := outputs.CheckLinks(w.Files, w.present); err != nil {
		return err
	}
	if len(w.found.Files) > 0 {
		w.changed, w.dirs = map[record.Text]int64{}, map[record.Text]stamp.Stamp{}
	}
	for _, f := range w.found.Files {
		if w.changed[f.Path] = changeTime(string(f.Path)); f.Dir {
			w.dirs[f.Path], _ = stamp.Take(string(f.Path)) // the end meets the same error
		}
	}
	return outputs.MakeParents(w.Files, mkdirAll)
}

// changeTime moves even if a file is written with its old time, as by cp -p. It
// is 0 for a missing file, and where the clock is too coarse to show the next change.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return 0
	}
	tick := 12 * time.Millisecond // the kernel's, at its longest
	if stat.Ctim.Nsec == 0 {
		tick = 3 * time.Second
	}
	if time.Since(time.Unix(stat.Ctim.Unix())).Abs() < tick {
		return 0
	}
	return stat.Ctim.Nano()
}

// finishFiles completes an attempt's end: with the files of a success, or else by removing what is half written.
func (r *Runner) finishFiles(ctx context.Context, w *fileWatch, end *record.End) {
	if end.State == record.Succeeded {
		var err error
		if end.Wrote, err = r.written(ctx, w); err != nil {
			end.State, end.Cause, end.Detail, end.Wrote = record.Failed, executor.CauseMissingOutput, err.Error(), nil
		}
	}
	if end.State == record.Succeeded {
		end.Seen = w.seenAtEnd(*end.Seen, end.Wrote)
		return
	}
	if !w.keepsPartial() {
		end.Seen = w.clear(*end.Seen)
	}
	var err error
	end.Wrote, err = outputs.Left(w.Files, w.found)
	end.Surveyed = err == nil
}

// clear removes what a failure has left. It notes the files that the user may have made meanwhile, for all that it knows.
func (w *fileWatch) clear(seen record.Seen) *record.Seen {
	const mostNoted = 100
	present, _ := outputs.Present(w.Files) // what stays is on record, and goes before the next attempt
	for _, path := range outputs.Ours(w.Files, w.found, present) {
		if outputs.Remove(path) == nil && !outputs.Names(w.Files, path) && len(seen.Removed) < mostNoted {
			seen.Removed = append(seen.Removed, record.Text(path))
		}
	}
	return &seen
}

// untouched reports whether no attempt has written to a file that was found before the first.
func (w *fileWatch) untouched(was, now record.File) bool {
	at := w.changed[now.Path]
	return was.Untouched(now.Stamp) && (at == 0 || at == changeTime(string(now.Path)))
}

// listWithin notes which files of a directory the task has written. It reports false if that was there before, and is as it was.
func (w *fileWatch) listWithin(dir *record.File, found map[record.Text]record.File) bool {
	was, foreign := found[dir.Path]
	if slices.Contains(w.Reads, dir.Path) || was.Link != dir.Link || (foreign && w.found.Crowded) {
		return true // its files are not the task's, or not known to be
	}
	dir.Within, dir.Listed = outputs.Within(string(dir.Path))
	for i, f := range dir.Within {
		_, dir.Within[i].Kept = found[f.Path]
	}
	dir.Within = slices.DeleteFunc(dir.Within, func(f record.File) bool { return f.Kept && w.untouched(found[f.Path], f) })
	return !foreign || !dir.Listed || len(dir.Within) > 0 || !w.dirs[dir.Path].Untouched(dir.Stamp)
}

// leftAlone returns the error of a task that has not touched what lay at a target.
func (w *fileWatch) leftAlone(f record.File) error {
	cure := "remove that"
	if f.Dir {
		cure = "have it write there, or move that away"
	}
	if !w.briefing.Outdated {
		cure += ", or take it as up to date with --adopt"
	}
	return fmt.Errorf("it exited with 0, and left %s as it was before: %s", f.Path, cure)
}

// written returns the files of an attempt that has exited with 0, or an error if one is lacking.
func (r *Runner) written(ctx context.Context, w *fileWatch) (wrote []record.File, err error) {
	found := outputs.ByPath(w.found.Files)
	for _, target := range w.Writes {
		paths, err := outputs.Match(target)
		if err != nil {
			return nil, err
		}
		before, lack := len(wrote), fmt.Errorf("it exited with 0, and did not write %s", target.Path)
		for _, path := range paths {
			file, err := outputs.Describe(path)
			if err != nil {
				return nil, err
			}
			was, foreign := found[file.Path]
			file.Kept = was.Kept || slices.Contains(w.Reads, file.Path)
			at := w.changed[file.Path]
			same := foreign && ((at != 0 && at == changeTime(path)) || (target.Pattern && w.untouched(was, file)))
			if (same && (target.Pattern || !file.Kept)) || (file.Dir && !target.Pattern && !w.listWithin(&file, found)) {
				lack = w.leftAlone(file)
				continue
			}
			if !file.Exists() || (target.Dir && !file.Dir) { // the first is a link that leads nowhere
				lack = fmt.Errorf("it exited with 0, and what it wrote at %s is no %s", path, map[bool]string{true: "directory", false: "file"}[target.Dir])
				continue
			}
			if file.Size <= w.briefing.HashLimit {
				file.Stamp = file.Hashed(ctx, path)
			}
			wrote = append(wrote, file)
		}
		if len(wrote) == before {
			return nil, lack
		}
	}
	return wrote, nil
}

// seenAtEnd returns the read files as they count from now on.
func (w *fileWatch) seenAtEnd(seen record.Seen, wrote []record.File) *record.Seen {
	seen.Reads = slices.Clone(seen.Reads)
	for i, read := range seen.Reads {
		if own := slices.IndexFunc(wrote, func(f record.File) bool { return f.Path == read.Path }); own >= 0 {
			seen.Reads[i] = wrote[own] // it changes the file in place
		} else if now, _ := stamp.Take(string(read.Path)); now != w.reads[i] {
			seen.Reads[i] = record.File{Path: read.Path, Stamp: stamp.Missing}
		}
	}
	return &seen
}

// hashes spares a runner reading a large file again for each task that reads it.
type hashes struct {
	mu    sync.Mutex
	known map[hashKey]func() stamp.Stamp
}

type hashKey struct {
	path string
	stamp.Stamp
}

func (h *hashes) of(ctx context.Context, path string, now stamp.Stamp, limit int64) stamp.Stamp {
	const worthKeeping, mostKept = 1 << 20, 10_000
	switch {
	case now.Size > limit:
		return now
	case now.Size < worthKeeping:
		return now.Hashed(ctx, path)
	}
	key := hashKey{path, now}
	h.mu.Lock()
	if h.known == nil || len(h.known) >= mostKept {
		h.known = map[hashKey]func() stamp.Stamp{}
	}
	hashed := h.known[key]
	if hashed == nil {
		hashed = sync.OnceValue(func() stamp.Stamp { return now.Hashed(ctx, path) })
		h.known[key] = hashed
	}
	h.mu.Unlock()
	if known := hashed(); known.Untouched(now) && known.Hash != 0 {
		return known
	}
	return now.Hashed(ctx, path) // the first reader was cut short, or the time proves nothing
}

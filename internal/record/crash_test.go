package record

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

// crashed returns the files of a run whose coordinator died. Of its tasks a, b
// and c, only b succeeded here and only c in a job; each printed its name.
func crashed(t *testing.T) map[string][]byte {
	r := newRun(t)
	l := lead(t, r)
	add(t, l, "abc")
	check(t, l.SaveCommand(Command{Words: []Text{"echo"}}))
	check(t, l.Append(append(attempt(l.Segment(), 1, Failed, "a"), attempt(l.Segment(), 2, Succeeded, "b")...)...))
	worker := must(r.NewJournal("job"))
	check(t, worker.Append(attempt(worker.Segment, 3, Succeeded, "c")...))
	check(t, worker.Close())
	check(t, l.Poll(func(Entry) {}))
	l.stop()
	l.unsaved = 1 << 20
	check(t, l.Leave())
	ledBy(t, r, 1, deadProcess())
	check(t, r.writeBeat(1, false))

	files := map[string][]byte{}
	check(t, fs.WalkDir(os.DirFS(r.Path), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name], err = os.ReadFile(r.path(name))
		}
		return err
	}))
	return files
}

func TestAFileCutAtAnyByte(t *testing.T) {
	whole, dir := crashed(t), t.TempDir()
	if len(whole) != 9 {
		t.Fatalf("the run has %d files: %q", len(whole), whole)
	}
	for name, data := range whole {
		t.Run(name, func(t *testing.T) {
			// A cut coordinator's file is watched for a while.
			synctest.Test(t, func(t *testing.T) {
				for size := range len(data) + 1 {
					files := maps.Clone(whole)
					files[name] = data[:size]
					// Some file systems keep the size and lose the bytes, which in output cannot be told.
					if size%2 == 1 && filepath.Dir(name) != outputDir {
						files[name] = append(data[:size:size], make([]byte, len(data)-size)...)
					}
					check(t, os.RemoveAll(dir))
					for name, data := range files {
						check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), dirMode))
						check(t, os.WriteFile(filepath.Join(dir, name), data, fileMode))
					}
					if err := recovers(t, dir, size == len(data)); err != nil {
						t.Fatalf("cut to %q: %v", files[name], err)
					}
				}
			})
		})
	}
}

// recovers reads what is left of a crashed run, and then leads it to its end.
func recovers(t *testing.T, dir string, whole bool) error {
	r, err := Open(dir)
	if err != nil {
		return err
	}
	status, err := r.Status()
	if err != nil || status.Standing(1).State == Succeeded {
		return fmt.Errorf("its status is %+v, with error %w", status, err)
	}

	l := lead(t, must(Create(dir, "")))
	l.Casual = true // thousands of syncs would take half a minute
	ids, done := add(t, l, "xabc")
	if strings.ContainsAny(done, "xa") || (whole && done != "bc") {
		return fmt.Errorf("the tasks %q are taken for done", done)
	}
	for i, name := range strings.Split("xabc", "") {
		if !strings.Contains(done, name) {
			entries := attempt(l.Segment(), ids[i], Succeeded, name)
			entries[0].Start.Try = must(l.pastTry(ids[i]))
			check(t, l.Append(entries...))
		}
	}
	check(t, l.Close())

	history := must(r.History())
	for i, name := range strings.Split("xabc", "") {
		result := must(history.Result(history.Reader(), ids[i]))
		if out, err := text(result.Stdout); result.Task.Args[0] != name || (out != name && !errors.Is(err, ErrOutputGone)) {
			return fmt.Errorf("task %s is now %v, and printed %q", name, result.Task.Args, out)
		}
	}
	if full, quick := history.Counts(), must(r.Status()).Counts(); full != (Counts{Succeeded: 4}) || quick != full {
		return fmt.Errorf("in the end the counts are %+v, and by the summary %+v", full, quick)
	}
	return nil
}

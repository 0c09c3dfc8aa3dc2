package conformance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jobfan/jobfan/executor"
)

// double writes to its second path what the first holds, twice.
var double = executor.Define("double", func(_ context.Context, paths [2]string) (int, error) {
	data, err := os.ReadFile(paths[0])
	if err != nil {
		return 0, err
	}
	return len(data), os.WriteFile(paths[1], append(data, data...), 0o600)
})

// copyWorker answers each request by copying the file "b" to "c".
const copyWorker = `echo '{"ready":true}' >&4
while read -r line <&3; do id=${line#*:}; cp "$0/b" "$0/c"; echo "{\"id\":${id%%,*}}" >&4; done`

func (r room) path(name string) string { return filepath.Join(r.dir, name) }

// with returns a task that reads and writes a file of the room each, where a name is given.
func (r room) with(task executor.Task, reads, writes string) executor.Task {
	if reads != "" {
		task.Reads = []string{r.path(reads)}
	}
	if writes != "" {
		task.Writes = []string{r.path(writes)}
	}
	return task
}

func after(task executor.Task, first ...*executor.Future) executor.Task {
	task.After = first
	return task
}

// filePromises are about tasks that declare files, or wait for futures.
var filePromises = []promise{
	{"commands, functions and warm workers wait for their files, and run again only when those change", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		cfg.Warm, cfg.RunDir = []string{"sh", "-c", copyWorker, room.dir}, room.path("run")
		start := func(first string, wantSkipped ...bool) {
			t.Helper()
			ex := open(t, cfg)
			results, err := collect(t, ex.Stream(patient(t), sequence(nil,
				room.with(room.sh(first), "", "deep/a"),
				room.with(double.Task([2]string{room.path("deep/a"), room.path("b")}), "deep", "b"),
				room.with(executor.Task{Input: 1}, "b", "c"))), nil)
			shut(t, ex)
			var skipped []bool
			for _, r := range results {
				skipped, err = append(skipped, r.Skipped), errors.Join(err, r.Err)
			}
			if size, _ := double.Value(results[1]); err != nil || !slices.Equal(skipped, wantSkipped) || room.read("c") != "xx" || size != 1 {
				t.Fatalf("after %q, skipped are %v, the value is %d, and the error is %v", first, skipped, size, err)
			}
		}
		start("printf x > deep/a", false, false, false)
		start("printf x > deep/a", true, true, true)
		start("printf %s x > deep/a", false, true, true)
	}},
	{"a failure leaves no half-written file, and cancels only what depends on it", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		room.touch("own")
		ex := open(t, cfg)
		futures := submit(t.Context(), t, ex,
			room.with(room.sh("echo half > a; exit 3"), "", "a"), room.with(room.sh("touch ran"), "a", ""),
			room.with(room.sh("true"), "", "b"), room.with(room.sh("touch ran"), "absent", "own"))
		results := wait(t, append(futures, submit(t.Context(), t, ex, after(room.sh("touch ran"), futures[1]))...)...)
		_ = wantFailure(t, results[0].Err, executor.CauseExit)
		wantCancelled(t, executor.ErrCancelled, results[1], results[4])
		wantDetail(t, results[2], executor.CauseMissingOutput, room.path("b"))
		wantDetail(t, results[3], executor.CauseNotStarted, room.path("absent"))
		for i, r := range results {
			if r.Number != i+1 {
				t.Errorf("task %d has the number %d", i+1, r.Number)
			}
		}
		if room.wantNo("a", "ran"); !room.has("own") {
			t.Error("a file that no task had touched was removed")
		}
	}},
	{"a task that waits for a future can be cancelled in every way", func(t *testing.T, cfg executor.Config) {
		room := newRoom(t)
		ex := open(t, cfg)
		never, _ := executor.NewFuture()
		task := after(room.sh("touch ran"), never)
		ctx, cancel := context.WithCancel(t.Context())
		futures := submit(t.Context(), t, ex, task, task, task)
		last := submit(ctx, t, ex, task)
		futures[0].Cancel()
		wantCancelled(t, executor.ErrCancelled, wait(t, futures[0])...)
		must(t)(steering(t, ex).Drop(t.Context(), 2))
		wantCancelled(t, executor.ErrDropped, wait(t, futures[1])...)
		cancel()
		wantCancelled(t, context.Canceled, wait(t, last...)...)
		shut(t, ex)
		wantCancelled(t, executor.ErrClosed, wait(t, futures[2])...)
		room.wantNo("ran")
	}},
}

package runner

import (
	"context"
	"runtime"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

func onLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows a task's memory")
	}
}

func runTask(ctx context.Context, t *testing.T, r *Runner, task record.Task) record.End {
	t.Helper()
	slot, err := r.Acquire(ctx, task)
	if err != nil {
		t.Fatal(err)
	}
	done := make(ends, 1)
	r.Run(slot, task, done)
	return <-done
}

func TestMemoryIsRecordedAsATaskRuns(t *testing.T) {
	onLinux(t)
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var setUp int64
	const holds = "dd if=/dev/zero bs=40M count=1 2>/dev/null | "
	r := open(t, executor.Config{Setup: []string{"dd if=/dev/zero of=/dev/null bs=200M count=1"}}, Place{
		RunID: "run", Slots: 1,
		Record: func(e record.Entry) error {
			if e.Overhead != nil {
				setUp = e.Overhead.SetUp
			} else if m := e.Memory; m != nil && m.Task == 7 && m.Attempt == 2 && m.Bytes >= 40<<20 && m.Peak >= m.Bytes {
				cancel()
			}
			return nil
		},
	})
	end := runTask(ctx, t, r, record.Task{ID: 7, Args: []string{"sh", "-c", holds + "sleep 100"}, Try: record.Try{Attempt: 2}})
	if end.State != record.Cancelled || end.PeakMemory < 40<<20 || setUp < 180<<20 {
		t.Errorf("got %+v, and %d bytes for the set-up", end, setUp)
	}
}

func TestEachRequestHasItsOwnFigures(t *testing.T) {
	onLinux(t)
	t.Parallel()
	const worker = `echo '{"ready":true}' >&4; id=0
		while read -r line <&3; do
			case $line in *large*) x=$(head -c 30000000 /dev/zero | tr '\0' x); unset x;; *) sleep 0.1;; esac
			echo "{\"id\":$((id += 1))}" >&4
		done`
	r := open(t, executor.Config{}, Place{Slots: 1, Record: func(record.Entry) error { return nil }})
	ask := func(input string) record.End {
		return runTask(t.Context(), t, r, record.Task{ID: 1, Args: []string{"bash", "-c", worker}, Input: []byte(input)})
	}
	small, large := ask(`"small"`), ask(`"large"`)
	for tries := 0; large.CPU == 0 && tries < 10; tries++ { // a request that meets a slow sample gets no time
		large = ask(`"large"`)
	}
	if small.PeakMemory == 0 || small.PeakMemory > 20<<20 || large.PeakMemory < 28<<20 || large.CPU <= small.CPU || large.Partial {
		t.Errorf("got %+v, and then %+v", small, large)
	}
}

var nothing = executor.Define("nothing", func(context.Context, int) (int, error) { return 0, nil })

func TestAFunctionOnAGoroutineHasOnlyThePrograms(t *testing.T) {
	onLinux(t)
	r := open(t, executor.Config{}, Place{Slots: 1, Goroutines: true, Record: func(record.Entry) error { return nil }})
	end := runTask(t.Context(), t, r, record.Task{ID: 1, Func: nothing.Task(0).Func, Input: []byte("0")})
	if end.State != record.Succeeded || end.PeakMemory == 0 || !end.Partial {
		t.Errorf("got %+v", end)
	}
}

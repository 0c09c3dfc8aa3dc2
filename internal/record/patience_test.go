package record

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func TestErrorsAreRiddenOutForAWhile(t *testing.T) {
	for _, c := range []struct {
		name             string
		err              error
		lasts, interrupt time.Duration
		want             time.Duration
		fails, warns     bool
	}{
		{"one that passes", syscall.ESTALE, 3 * time.Second, time.Hour, 3 * time.Second, false, true},
		{"one that lasts", syscall.EDQUOT, time.Hour, time.Hour, outageLimit, true, true},
		{"until an interrupt", syscall.EIO, time.Hour, 2 * time.Second, 2 * time.Second, true, true},
		{"one that cannot pass", syscall.ENOENT, time.Hour, time.Hour, 0, true, false},
		{"one after which data is gone", finalError{syscall.EIO}, time.Hour, time.Hour, 0, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log strings.Builder
				ctx, cancel := context.WithTimeout(zerolog.New(&log).WithContext(t.Context()), c.interrupt)
				defer cancel()
				defer RideOut(ctx, "/run")()
				began := time.Now()
				try := func() error {
					if time.Since(began) < c.lasts {
						return &fs.PathError{Op: "open", Path: "/run/file", Err: c.err}
					}
					return nil
				}
				if retry("/run-other/file", try) == nil {
					t.Error("an error of another directory was ridden out")
				}
				// Those who come after the first must not wait all over again.
				err := errors.Join(retry("/run/file", try), retry("/run/file", try))
				if took := time.Since(began); (err != nil) != c.fails || took < c.want || took > c.want+time.Second {
					t.Errorf("got error %v after %v", err, took)
				}
				if warnings := strings.Count(log.String(), "\n"); warnings > 1 || (warnings == 1) != c.warns {
					t.Errorf("logged: %s", &log)
				}
			})
		})
	}
}

func TestAReadThatKeepsFailingEndsTheLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lead(t, newRun(t))
		err := retryRead(l.path(journalsDir), func() error { return syscall.ESTALE })
		if cause := context.Cause(l.Context()); !errors.Is(cause, syscall.ESTALE) || !strings.Contains(cause.Error(), l.Path) {
			t.Errorf("the lead ended with %v", cause)
		}
		if named := OutageOf(OutageStatus(err)); !errors.Is(named, syscall.ESTALE) {
			t.Errorf("a worker's status would name %v", named)
		}
	})
}

func TestWhatAnotherHostWroteIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lead(t, newRun(t))
		add(t, l, "ab")
		worker := must(l.NewJournal("job"))
		defer worker.Close()
		stdout, _ := l.Outputs(attempt(worker.Segment, 1, Succeeded, "whole")[1].End.Printed)
		hide := func(path string, size int) {
			whole := must(os.ReadFile(path))
			check(t, os.WriteFile(path, whole[:size], fileMode))
			time.AfterFunc(time.Minute, func() { check(t, os.WriteFile(path, whole, fileMode)) })
		}

		hide(l.path(outputDir, "job"), 2)
		time.AfterFunc(time.Second/3, func() {
			if !l.AwaitsData() {
				t.Error("the wait does not show, so it could not be named")
			}
		})
		if got, err := text(stdout); got != "whole" || err != nil {
			t.Errorf("read %q with error %v", got, err)
		}
		if l.AwaitsData() {
			t.Error("the wait still shows")
		}
		hide(l.tasksPath(1), 30)
		got := ""
		check(t, l.EachTask(Span{First: 1, Count: 2, File: 1}, func(t Task) bool { got += t.Args[0]; return true }))
		if got != "ab" {
			t.Errorf("read the tasks %q", got)
		}
	})
}

func TestAReplacedLeadWritesNothing(t *testing.T) {
	pipeline := lead(t, newRun(t))
	run, err := pipeline.StageRun("stage", "stage-1")
	check(t, err)
	l := lead(t, run)
	l.Under(pipeline)
	add(t, l, "a")
	before := must(os.ReadFile(l.journalPath(coordinatorName(1))))

	ledBy(t, pipeline.Run, 2, elsewhere)
	l.checked.Store(0) // as after a stop
	pipeline.checked.Store(0)
	_, claimErr := l.Claim(Claim{})
	_, fenceErr := l.NewJournal("job")
	_, stageErr := pipeline.StageRun("other", "other-1")
	for i, err := range []error{
		claimErr, fenceErr, stageErr, l.Append(Entry{Waiting: &Waiting{}}), l.Segment().write(new(stream), []byte("late")),
		l.WriteOrders(Orders{}), l.WriteBatch(Batch{}), l.SaveCommand(Command{}), pipeline.SaveStages(nil), l.Close(),
	} {
		if !errors.Is(err, ErrReplaced) {
			t.Errorf("write %d got %v", i, err)
		}
	}
	if after := must(os.ReadFile(l.journalPath(coordinatorName(1)))); string(after) != string(before) || must(run.Coordinator()).Left {
		t.Errorf("it has written; its journal is:\n%s", after)
	}
}

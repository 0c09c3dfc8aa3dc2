package slurm

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/steer"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// uneven keeps tasks from ending together, which would hide a start too many.
func uneven(a record.Attempt) time.Duration { return time.Duration(5+a.Task*7%11) * time.Minute }

func TestNewLimitHolds(t *testing.T) {
	for name, c := range map[string]struct {
		cfg      executor.Config
		maxArray int
		refused  string
	}{
		"in one array":                    {},
		"in several arrays":               {maxArray: 4},
		"where a throttle cannot be set":  {refused: "throttle"},
		"in packed jobs":                  {cfg: executor.Config{Pack: 6}},
		"in the jobs of slurm + batching": {cfg: executor.Config{Strategy: "slurm+batching"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulateSteering(t, func(t *testing.T, r *steered) {
				r.limits.MaxArray, r.length, r.fault = c.maxArray, uneven, between(0, forever, slurmcmd.Refused, c.refused)
				c.cfg.Jobs = 6
				r.start(c.cfg, 24)
				lowered := r.setJobs(2)
				if time.Sleep(30 * time.Minute); r.widest(lowered) != 2 {
					t.Errorf("with a limit of 2, a start made it %d", r.widest(lowered))
				}
				raised := r.setJobs(4)
				if r.finish(); r.widest(raised) != 4 {
					t.Errorf("with a limit of 4, a start made it %d", r.widest(raised))
				}
			})
		})
	}
}

func TestJobsBeyondALoweredThrottleStillCount(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.start(executor.Config{Jobs: 4}, 8)
		lowered := r.setJobs(1)
		r.must(r.Set(t.Context(), steer.Settings{Resources: map[string]string{"mem": "2G"}}))
		r.setJobs(2)
		if r.finish(); r.widest(lowered) != 2 {
			t.Errorf("with a limit of 2, a start made it %d", r.widest(lowered))
		}
	})
}

func TestPauseStartsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		fault  string
		kind   slurmcmd.Kind
		answer string
		arrays int
	}{
		"and keeps the arrays":           {arrays: 2},
		"where jobs cannot be held":      {"hold", slurmcmd.Refused, "could not be held", 3},
		"where jobs cannot be released":  {"release", slurmcmd.Refused, "", 3},
		"if a hold is never answered":    {"hold after", slurmcmd.Unclear, "Slurm has not answered yet", 2},
		"if a hold never gets through":   {"hold", slurmcmd.Unreachable, "Slurm has not answered yet", 3},
		"if a release is never answered": {"release after", slurmcmd.Unclear, "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulateSteering(t, func(t *testing.T, r *steered) {
				r.limits.MaxArray, r.fault = 4, between(0, forever, c.kind, c.fault)
				r.start(executor.Config{Jobs: 6}, 8)
				change, paused := r.must(r.Pause(t.Context())), time.Now()
				if time.Sleep(time.Hour); r.widest(paused) != 0 || !strings.Contains(change.Text, c.answer) {
					t.Errorf("%d tasks ran after the answer %q", r.widest(paused), change.Text)
				}
				r.must(r.Unpause(t.Context()))
				if r.finish(); len(r.orders) != c.arrays {
					t.Errorf("got the arrays %v, want %d", r.sizes(), c.arrays)
				}
			})
		})
	}
}

func TestRequestsDuringAnOutage(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.length = func(record.Attempt) time.Duration { return 30 * time.Minute }
		r.fault = between(30*time.Second, 20*time.Minute, slurmcmd.Unreachable,
			"sbatch", "squeue", "sacct", "scancel", "scontrol", "throttle", "hold", "release")
		r.start(executor.Config{Jobs: 3}, 6)
		for _, change := range []steer.Change{r.must(r.Drop(t.Context(), 1)), r.must(r.Set(t.Context(), steer.Settings{Jobs: new(1)}))} {
			if !strings.Contains(change.Text, "Slurm has not answered yet") {
				t.Errorf("the answer was %q", change.Text)
			}
		}
		answers := time.Now().Add(20 * time.Minute)
		r.finish(1)
		if _, err := r.futures[0].Wait(t.Context()); !errors.Is(err, executor.ErrDropped) || r.widest(answers) != 1 {
			t.Errorf("the dropped task gave %v, and %d ran at once", err, r.widest(answers))
		}
		if calls := len(r.callsOf("throttle")); calls > 90 {
			t.Errorf("scontrol was called %d times in 20 minutes", calls)
		}
	})
}

func TestCancelledTaskThatIsRetriedRunsOnce(t *testing.T) {
	for _, pack := range []int{0, 1} {
		t.Run("", func(t *testing.T) {
			simulateSteering(t, func(t *testing.T, r *steered) {
				r.start(executor.Config{Jobs: 1, Pack: pack}, 8)
				r.must(r.Cancel(t.Context(), 2, 7)) // if packed, one is in the part that is claimed
				again := r.must(r.Retry(t.Context(), 2, 7)).Futures
				r.futures[1], r.futures[6] = again[0], again[1]
				r.finish()
			})
		})
	}
}

func TestSuccessorReleasesHeldJobs(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.start(executor.Config{Jobs: 1}, 3)
		r.must(r.Pause(t.Context()))
		r.die()
		r.start(executor.Config{Jobs: 1}, 3)
		if r.finish(); len(r.orders) != 1 {
			t.Errorf("got the arrays %v, want one", r.sizes())
		}
	})
}

func TestSuccessorSendsAThrottleThatWasOnlyRecorded(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.fault = between(0, 90*time.Second, slurmcmd.Unreachable, "throttle")
		r.start(executor.Config{Jobs: 1}, 6)
		raised := r.setJobs(3)
		r.die()
		r.start(executor.Config{Jobs: 3}, 6)
		if r.finish(); r.widest(raised) != 3 {
			t.Errorf("with a limit of 3, at most %d ran", r.widest(raised))
		}
	})
}

func TestSuccessorKeepsALowerLimitOnPackedJobs(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.length = uneven
		r.start(executor.Config{Pack: 4, Jobs: 4}, 12)
		r.die()
		lowered := time.Now()
		r.start(executor.Config{Pack: 4, Jobs: 2}, 12)
		if r.finish(); r.widest(lowered) != 2 {
			t.Errorf("with a limit of 2, a start made it %d", r.widest(lowered))
		}
	})
}

func TestSuccessorEndsADroppedTask(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.fault = between(0, 2*time.Minute, slurmcmd.Unreachable, "scancel")
		r.start(executor.Config{}, 3)
		r.must(r.Drop(t.Context(), 2))
		r.die()
		time.Sleep(time.Minute)
		r.start(executor.Config{}, 3)
		if left := r.rows(func(j *simJob) bool { return !j.State.Ended() }); len(left) != 2 {
			t.Errorf("these jobs go on: %v", left)
		}
		r.finish(2)
	})
}

func TestRetryWaitsForTheAttemptThatIsStillEnding(t *testing.T) {
	for _, pack := range []int{0, 3} {
		t.Run("", func(t *testing.T) {
			simulateSteering(t, func(t *testing.T, r *steered) {
				r.grace = 5 * time.Minute
				r.length = func(a record.Attempt) time.Duration { return time.Duration(a.Task*a.Task) * 90 * time.Second }
				r.start(executor.Config{Pack: pack}, 3)
				r.must(r.Drop(t.Context(), 3))
				r.die()
				r.start(executor.Config{Pack: pack}, 3)
				again := r.must(r.Retry(t.Context(), 3)).Futures
				r.finish(3)
				result, err := again[0].Wait(t.Context())
				if starts := r.startsOf(3); err != nil || result.Attempts != 2 || len(starts) != 2 || slices.Contains(starts[1].beside, 3) {
					t.Errorf("got the error %v at attempt %d, after the starts %v", err, result.Attempts, starts)
				}
			})
		})
	}
}

func TestTaskThatFailsAsItIsCancelledEndsAtOnce(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.script = func(j *simJob) slurmcmd.State {
			j.enter()
			for a := range j.attempts {
				if a.Task > 1 {
					j.sleep(forever)
					break
				}
				j.sleep(65 * time.Second)
				j.check(j.journal.Append(record.Entry{End: &record.End{Attempt: a, State: record.Failed, Next: &record.Try{Attempt: 2, Retries: 1}}}))
			}
			return slurmcmd.Cancelled
		}
		r.start(executor.Config{Pack: 1, Retries: 1}, 2)
		r.futures[0].Cancel()
		select {
		case <-r.futures[0].Done():
		case <-time.After(time.Minute):
			t.Error("the task has not ended")
		}
	})
}

func TestLoopOfCancels(t *testing.T) {
	for _, pack := range []int{0, 2} {
		t.Run("", func(t *testing.T) {
			simulateSteering(t, func(t *testing.T, r *steered) {
				r.start(executor.Config{Pack: pack, Jobs: 2, MaxQueued: 50}, 5000)
				for _, f := range r.futures[1:] {
					f.Cancel()
				}
				for _, f := range r.futures[1:] {
					if _, err := f.Wait(t.Context()); !errors.Is(err, executor.ErrCancelled) {
						t.Fatal(err)
					}
				}
				if _, err := r.futures[0].Wait(t.Context()); err != nil {
					t.Errorf("the task that was left gave %v", err)
				}
			})
		})
	}
}

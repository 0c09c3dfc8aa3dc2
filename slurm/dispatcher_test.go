package slurm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

const forever = 1000 * time.Hour

func TestLoopOfSubmitsIsOneArray(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		ex := s.open(t.Context(), executor.Config{})
		defer ex.Close()
		var futures []*executor.Future
		for task := range numbered(20) {
			more, err := ex.Submit(t.Context(), task)
			if err != nil {
				t.Fatal(err)
			}
			futures = append(futures, more...)
			time.Sleep(100 * time.Millisecond)
		}
		if err := executor.WaitAndEnsureSuccess(t.Context(), futures); err != nil || !slices.Equal(s.sizes(), []int{20}) {
			t.Errorf("got the arrays %v and the error %v, want one of 20", s.sizes(), err)
		}
	})
}

func TestArraysAreSplit(t *testing.T) {
	for name, c := range map[string]struct {
		limits slurmcmd.Limits
		cfg    executor.Config
		want   []int
	}{
		"at MaxArraySize":        {limits: slurmcmd.Limits{MaxArray: 4}, want: []int{4, 4, 2}},
		"at a submit limit of 6": {limits: slurmcmd.Limits{MaxSubmit: 6}, want: []int{6, 4}},
		"at a submit limit of 4": {limits: slurmcmd.Limits{MaxSubmit: 4}, want: []int{4, 4, 2}},
		"at our own cap":         {cfg: executor.Config{MaxQueued: 7}, want: []int{7, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.limits = c.limits
				s.script = func(j *simJob) slurmcmd.State { return j.work(time.Second) }
				if s.mustSucceed(c.cfg, 10, 1); !slices.Equal(s.sizes(), c.want) {
					t.Errorf("got the arrays %v, want %v", s.sizes(), c.want)
				}
			})
		})
	}
}

func TestStragglerDoesNotHoldBackTheNextArray(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.limits.MaxSubmit = 4
		s.script = func(j *simJob) slurmcmd.State {
			if j.ID() == "41_0" {
				return j.work(time.Hour)
			}
			return j.succeed()
		}
		began := time.Now()
		s.mustSucceed(executor.Config{}, 10, 1)
		if calls := s.callsOf("sbatch"); calls[len(calls)-1].at.Sub(began) > time.Minute {
			t.Errorf("the last array was sent after %v", calls[len(calls)-1].at.Sub(began))
		}
	})
}

func TestFullQueueIsWaitedOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.fault = between(0, time.Hour, slurmcmd.Full, "sbatch")
		s.mustSucceed(executor.Config{}, 20, 1)
		if calls := len(s.callsOf("sbatch")); calls > 160 || s.logged("waiting for room") != 1 {
			t.Errorf("%d calls of sbatch in an hour, and this log:\n%s", calls, &s.log)
		}
	})
}

func TestLaterCallsAskTheClusterThatSbatchNamed(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.clusterName = "west"
		s.script = func(j *simJob) slurmcmd.State { return j.work(forever) }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ex := s.open(ctx, executor.Config{})
		for range ex.Stream(ctx, numbered(1)) {
		}
		if err := ex.Close(); err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{"sacct", "squeue", "scancel"} {
			calls := s.callsOf(command)
			if len(calls) == 0 || slices.ContainsFunc(calls, func(c simCall) bool { return c.cluster != "west" }) {
				t.Errorf("%s was called as %v", command, calls)
			}
		}
	})
}

func TestOldJobWithOurIDIsIgnored(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.oldRows = []slurmcmd.Job{{Array: "41", Name: "last year's", State: slurmcmd.Timeout}}
		s.script = func(j *simJob) slurmcmd.State {
			j.sleep(time.Hour)
			return j.die(time.Minute, slurmcmd.OutOfMemory)
		}
		if _, failure := s.failure(executor.Config{}); failure.Cause != executor.CauseOutOfMemory || len(s.orders) != 1 {
			t.Errorf("got %v from %d arrays", failure, len(s.orders))
		}
	})
}

func TestFateIsLearntAfterMidnight(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		time.Sleep(23 * time.Hour) // the bubble's clock starts at midnight
		s.script = func(j *simJob) slurmcmd.State { return j.die(59*time.Minute, slurmcmd.Timeout) }
		s.fault = between(58*time.Minute, 61*time.Minute, slurmcmd.Unreachable, "sacct", "squeue")
		if _, failure := s.failure(executor.Config{}); failure.Cause != executor.CauseTimeLimit || failure.SlurmJob != "41_0" {
			t.Errorf("got %v", failure)
		}
	})
}

func TestTwoHoursWithoutSlurm(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.fault = between(time.Second, 2*time.Hour, slurmcmd.Unreachable, "sacct", "squeue")
		s.script = func(j *simJob) slurmcmd.State { return j.work(time.Hour * time.Duration(1+2*j.Index)) }
		ex, began := s.open(t.Context(), executor.Config{}), time.Now()
		defer ex.Close()
		for r, err := range ex.Stream(t.Context(), numbered(2)) {
			if late := time.Since(began) - time.Hour*time.Duration(1+2*r.Index); err != nil || r.Err != nil || late > 5*time.Second {
				t.Errorf("task %d came %v late, with the errors %v and %v", r.Number, late, r.Err, err)
			}
		}
		// One poll in 30 s for three hours, and those while backing off.
		if polls := len(s.callsOf("sacct")); polls > 375 || len(s.orders) != 1 || s.logged(`"level":"warn"`) != 1 {
			t.Errorf("%d polls, %d arrays, and this log:\n%s", polls, len(s.orders), &s.log)
		}
	})
}

func TestCompleteRecordsNeedNoAnswerFromSlurm(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.fault = between(0, forever, slurmcmd.Unclear, "sacct", "squeue")
		s.script = func(j *simJob) slurmcmd.State { return j.work(time.Minute) }
		began := time.Now()
		if s.mustSucceed(executor.Config{}, 3, 1); time.Since(began) > 65*time.Second {
			t.Errorf("the run took %v", time.Since(began))
		}
	})
}

func TestUnclearSbatch(t *testing.T) {
	for name, c := range map[string]struct {
		faults []string
		arrays int
	}{
		"that made the job":                   {[]string{"sbatch after"}, 1},
		"that made no job":                    {[]string{"sbatch"}, 1},
		"that made a job which squeue misses": {[]string{"sbatch after", "squeue misses"}, 2},
	} {
		for _, pack := range []int{0, 2} {
			t.Run(name, func(t *testing.T) {
				simulate(t, func(t *testing.T, s *sim) {
					s.fault = between(0, 1500*time.Millisecond, slurmcmd.Unclear, c.faults...)
					s.script = func(j *simJob) slurmcmd.State {
						if !j.sleep(time.Minute) {
							return slurmcmd.Cancelled
						}
						return j.work(time.Second)
					}
					s.mustSucceed(executor.Config{Pack: pack}, 5, 1)
					if starts := s.starts(); len(s.orders) != c.arrays || s.orders[0].Name != s.orders[c.arrays-1].Name || starts != 5 {
						t.Errorf("%d arrays started %d attempts, want %d of one name and 5", len(s.orders), starts, c.arrays)
					}
				})
			})
		}
	}
}

func (s *sim) starts() (n int) {
	err := s.orders[0].run.Follow().Poll(func(e record.Entry) {
		if e.Start != nil {
			n++
		}
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func TestRecordThatShowsAMinuteLate(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			j.sleep(time.Second + time.Microsecond) // between two passes
			state := j.succeed()
			// The name stays taken, as on NFS, while its content does not show.
			path := filepath.Join(s.dir, "journals", worker.JournalName(worker.JobName(j.Name, 0), 0)+".jsonl")
			content, err := os.ReadFile(path)
			j.check(errors.Join(err, os.Truncate(path, 0)))
			time.AfterFunc(time.Minute, func() { j.check(os.WriteFile(path, content, 0o600)) })
			return state
		}
		began := time.Now()
		if s.mustSucceed(executor.Config{Retries: 1}, 1, 1); time.Since(began) < time.Minute || len(s.orders) != 1 {
			t.Errorf("%d arrays in %v", len(s.orders), time.Since(began))
		}
	})
}

func TestTaskIsLostOnlyAfterNinetySeconds(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State { return j.die(0, slurmcmd.Completed) }
		began := time.Now()
		if _, failure := s.failure(executor.Config{}); failure.Cause != executor.CauseLost || time.Since(began) < 90*time.Second {
			t.Errorf("got %v after %v", failure, time.Since(began))
		}
	})
}

func TestPreemptionAndNodeFailureUseNoRetry(t *testing.T) {
	for state, cause := range map[slurmcmd.State]executor.Cause{
		slurmcmd.Preempted: executor.CausePreempted, slurmcmd.NodeFail: executor.CauseNodeFailure,
	} {
		t.Run(string(state)+" once", func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if j.Array == "41" {
						return j.die(time.Minute, state)
					}
					return j.succeed()
				}
				if s.mustSucceed(executor.Config{}, 1, 2); len(s.orders) != 2 {
					t.Errorf("%d arrays, want 2", len(s.orders))
				}
			})
		})
		t.Run(string(state)+" always", func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State { return j.die(time.Minute, state) }
				if r, failure := s.failure(executor.Config{}); failure.Cause != cause || r.Attempts != 4 {
					t.Errorf("got %v after %d attempts, want %s after 4", failure, r.Attempts, cause)
				}
			})
		})
	}
}

func TestTimeDoublesUpToThePartitionsLimit(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.limits.MaxTime = time.Hour
		s.script = func(j *simJob) slurmcmd.State { return j.die(time.Minute, slurmcmd.Timeout) }
		_, failure := s.failure(executor.Config{Retries: 5, Resources: map[string]string{"time": "20"}})
		var asked []time.Duration
		for _, o := range s.orders {
			asked = append(asked, o.shape.Resources.Time())
		}
		if want := []time.Duration{20 * time.Minute, 40 * time.Minute, time.Hour}; failure.Cause != executor.CauseTimeLimit || !slices.Equal(asked, want) {
			t.Errorf("got %v after asking for %v, want %v", failure, asked, want)
		}
	})
}

func TestJobThatSomeoneCancelsStaysCancelled(t *testing.T) {
	for _, pack := range []int{0, 2} {
		t.Run("", func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State { return j.die(time.Minute, slurmcmd.Cancelled) }
				results, err := s.run(executor.Config{Retries: 3, Pack: pack, MaxQueued: 4}, 20)
				if err != nil || len(s.orders) != 1 {
					t.Errorf("%d arrays and the error %v, want 1 and none", len(s.orders), err)
				}
				for _, r := range results {
					if !errors.Is(r.Err, executor.ErrCancelled) || !strings.Contains(r.Err.Error(), "was cancelled outside jobfan") {
						t.Fatalf("task %d: %v", r.Number, r.Err)
					}
				}
			})
		})
	}
}

func TestCancellationByRootDoesNotBlameTheUser(t *testing.T) {
	if got := byWhom(0, 1000); !strings.Contains(got, "preempt") {
		t.Errorf("got %q", got)
	}
}

func TestPackedJobIsReplacedAndUnstartedTasksLoseNoAttempt(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			if j.Array == "41" {
				return j.die(time.Minute, slurmcmd.NodeFail)
			}
			return j.work(time.Second)
		}
		results, err := s.run(executor.Config{Pack: 1}, 100)
		for _, r := range results {
			if want := 1 + min(1, 1/r.Number); err != nil || r.Err != nil || r.Attempts != want {
				t.Fatalf("task %d: %v and %v at attempt %d, want %d", r.Number, r.Err, err, r.Attempts, want)
			}
		}
	})
}

func TestNoJobFollowsTheLastFailureAllowed(t *testing.T) {
	for name, cfg := range map[string]executor.Config{"FailFast": {Pack: 1, FailFast: true}, "MaxFailures": {Pack: 1, MaxFailures: 1}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				// A real worker too stops by itself, and leaves parts unclaimed.
				s.script = func(j *simJob) slurmcmd.State {
					if !j.sleep(time.Second+time.Microsecond) || !j.enter() { // between two passes
						return slurmcmd.Cancelled
					}
					for a := range j.attempts {
						end := record.End{Attempt: a, State: record.Failed, Cause: executor.CauseExit}
						j.check(j.journal.Append(record.Entry{End: &end}, record.Entry{Close: &record.Close{Job: j.ID()}}))
						break
					}
					return slurmcmd.Completed
				}
				results, _ := s.run(cfg, 20)
				if last := results[19].Err; len(s.orders) != 1 || !errors.Is(last, executor.ErrCancelled) {
					t.Errorf("%d arrays were submitted, and the last task gave %v", len(s.orders), last)
				}
			})
		})
	}
}

func TestCancelWaitsForAControllerThatIsDown(t *testing.T) {
	for outage, wantErr := range map[time.Duration]bool{30 * time.Second: false, time.Hour: true} {
		t.Run(outage.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State { return j.work(10 * time.Minute) }
				s.fault = between(5*time.Second, outage, slurmcmd.Unreachable, "squeue", "scancel")
				ex := s.open(t.Context(), executor.Config{})
				futures, _ := ex.Submit(t.Context(), executor.Command("work"))
				time.Sleep(10 * time.Second)
				err := ex.Close()
				_, taskErr := futures[0].Wait(t.Context())
				if !errors.Is(taskErr, executor.ErrCancelled) || (err != nil) != wantErr || (!wantErr && s.jobs[0].ctx.Err() == nil) {
					t.Errorf("Close gave %v, and the task %v", err, taskErr)
				}
			})
		})
	}
}

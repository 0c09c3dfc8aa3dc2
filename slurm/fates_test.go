package slurm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// stay shows the job in a state until it is cancelled, or for a day.
func (j *simJob) stay(state slurmcmd.State, reason string) slurmcmd.State {
	j.set(func() { j.State, j.Reason = state, reason })
	if j.sleep(24 * time.Hour) {
		j.sim.t.Errorf("job %s was left %s", j.ID(), state)
	}
	return slurmcmd.Timeout
}

// vanish takes the job out of Slurm's books, and restarts the controller if that is the reason.
func (j *simJob) vanish(restart bool) slurmcmd.State {
	j.set(func() {
		if j.forgotten = true; restart {
			j.sim.bootedAt = time.Now().Truncate(time.Second)
		}
	})
	return slurmcmd.Completed
}

func (j *simJob) print(text string) {
	dir := j.order.run.SlurmDir()
	j.check(errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(slurmcmd.LogFile(dir, j.ID()), []byte(text), 0o600)))
}

// firstJob returns a script under which all later jobs succeed.
func firstJob(script func(*simJob) slurmcmd.State) func(*simJob) slurmcmd.State {
	return func(j *simJob) slurmcmd.State {
		if j.ID() == "41_0" {
			return script(j)
		}
		return j.succeed()
	}
}

func TestTaskRunsAgainWhenSlurmDropsItsJob(t *testing.T) {
	for name, c := range map[string]struct {
		script   func(*simJob) slurmcmd.State
		attempts int
	}{
		"requeued": {func(j *simJob) slurmcmd.State {
			j.die(time.Minute, "")
			return j.stay(slurmcmd.Pending, "BeginTime")
		}, 2},
		"requeued and held before any poll saw it run": {func(j *simJob) slurmcmd.State {
			j.die(0, "")
			return j.stay(slurmcmd.Pending, "JobHeldAdmin")
		}, 2},
		"started again between two polls": {func(j *simJob) slurmcmd.State {
			j.die(time.Hour, "")
			j.print(worker.NothingToDo)
			return slurmcmd.Completed
		}, 2},
		"forgotten as it ran": {func(j *simJob) slurmcmd.State {
			j.die(time.Minute, "")
			return j.vanish(true)
		}, 2},
		"forgotten as it waited": {func(j *simJob) slurmcmd.State {
			j.sleep(time.Minute)
			return j.vanish(true)
		}, 1},
	} {
		for pack := range 2 {
			t.Run(fmt.Sprint(name, ", pack=", pack), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *sim) {
					s.script = firstJob(c.script)
					if s.mustSucceed(executor.Config{Pack: pack}, 1, c.attempts); len(s.orders) != 2 {
						t.Errorf("%d arrays, want 2", len(s.orders))
					}
				})
			})
		}
	}
}

func TestJobThatVanishesWithoutARestartWasCancelled(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			j.sleep(time.Minute)
			j.set(func() { s.bootedAt = time.Now() }) // a restart that the job outlives
			j.sleep(time.Hour)
			return j.vanish(false)
		}
		if results, _ := s.run(executor.Config{}, 1); !errors.Is(results[0].Err, executor.ErrCancelled) || len(s.orders) != 1 {
			t.Errorf("got %v from %d arrays", results[0].Err, len(s.orders))
		}
	})
}

func TestStaleSqueueIsNoRequeue(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			j.sleep(time.Millisecond)
			time.AfterFunc(time.Millisecond, func() { j.set(func() { j.State = slurmcmd.Pending }) })
			time.AfterFunc(time.Minute, func() { j.set(func() { j.State = slurmcmd.Running }) })
			return j.work(time.Hour)
		}
		s.mustSucceed(executor.Config{}, 1, 1)
	})
}

func TestJobThatRunsOnlyInSlurmsBooksIsCancelled(t *testing.T) {
	for name, maxArray := range map[string]int{"beside others of its array": 0, "whose array is done": 1} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.limits.MaxArray = maxArray
				s.script = func(j *simJob) slurmcmd.State {
					if j.ID() != "41_0" {
						return j.work(time.Hour)
					}
					j.work(10 * time.Minute)
					ended := time.Now()
					if j.stay(slurmcmd.Running, ""); time.Since(ended) > time.Minute {
						t.Errorf("it was cancelled after %v", time.Since(ended))
					}
					return slurmcmd.Cancelled
				}
				s.mustSucceed(executor.Config{}, 2, 1)
			})
		})
	}
}

func TestVerdictDoesNotWaitForAJobThatRunsOnlyInSlurmsBooks(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			j.enter()
			for a := range j.attempts {
				j.check(j.journal.Append(record.Entry{End: &record.End{Attempt: a, State: record.Undecided, Signal: 9}}, record.Entry{Close: &record.Close{}}))
			}
			return j.stay(slurmcmd.Running, "")
		}
		if _, failure := s.failure(executor.Config{}); failure.Cause != executor.CauseSignal {
			t.Errorf("got %v", failure)
		}
	})
}

func TestCancelThatSlurmForgetsIsSentAgain(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.script = func(j *simJob) slurmcmd.State {
			for j.die(forever, ""); len(s.callsOf("scancel")) < 2; {
				time.Sleep(time.Second)
			}
			return slurmcmd.Cancelled
		}
		ex := s.open(t.Context(), executor.Config{})
		if _, err := ex.Submit(t.Context(), executor.Command("work")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if err := ex.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestOnlyLiveJobsOfTheTargetsAreCancelled(t *testing.T) {
	rows := []slurmcmd.Job{
		{Array: "1", Index: 0, Name: "a"}, {Array: "1", Index: 1, Name: "a"},
		{Array: "2", Index: 0, Name: "b"}, {Array: "2", Index: 1, Name: "b"}, {Array: "2", Index: 2, Name: "b", State: slurmcmd.Completed},
		{Array: "3", Index: 1, Name: "b"}, {Array: "4", Index: 0, Name: "heir of c's id"},
	}
	targets := []target{{Array: slurmcmd.Array{Name: "a"}}, {slurmcmd.Array{Name: "b"}, []int{1, 2}}, {Array: slurmcmd.Array{Name: "c", ID: "4"}}}
	if got, want := idsOf(targets, rows), []string{"1", "2_1", "3_1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// failOn ends the job as a set-up does that fails on the node.
func (j *simJob) failOn(node string) slurmcmd.State {
	j.enter()
	j.check(j.journal.Append(record.Entry{Close: &record.Close{Job: j.ID(), Node: node, Error: "no such module"}}))
	return slurmcmd.Failed
}

func TestBadNodesDoNotEndARunWithGoodOnes(t *testing.T) {
	for name, setUp := range map[string]time.Duration{"at work": 0, "being set up": 10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if j.Array == "41" && j.Index > 0 {
						j.sleep(time.Minute)
						return j.failOn(fmt.Sprint("bad", j.Index))
					}
					j.set(func() { j.State, j.Reason = slurmcmd.Running, "Prolog" })
					j.sleep(setUp)
					return j.work(time.Hour)
				}
				if s.mustSucceed(executor.Config{}, 6, 1); len(s.orders[len(s.orders)-1].avoid) != 5 {
					t.Errorf("the last array avoids %v", s.orders[len(s.orders)-1].avoid)
				}
			})
		})
	}
}

func TestRunEndsWhenNoNodeStartsAWorkerAnyMore(t *testing.T) {
	for worked, arrays := range map[bool]int{false: fewStrikes, true: 1 + manyStrikes} {
		t.Run(fmt.Sprint("one had worked: ", worked), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if worked && j.Array == "41" {
						return j.die(time.Minute, slurmcmd.Preempted)
					}
					return j.failOn("n" + j.Array)
				}
				if _, err := s.run(executor.Config{}, 1); err == nil || !strings.Contains(err.Error(), "no such module") || len(s.orders) != arrays {
					t.Errorf("got %v after %d arrays, want %d", err, len(s.orders), arrays)
				}
			})
		})
	}
}

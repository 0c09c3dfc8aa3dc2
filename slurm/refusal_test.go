package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

func (s *sim) limitsOn(context.Context, resource.Set) (slurmcmd.Limits, error) { return s.limits, nil }
func (s *sim) try(context.Context, resource.Set) error                         { return nil }
func (s *sim) zeroLimit(context.Context, resource.Set, string) string          { return "" }

// A strictSite is a simulated cluster with a rule that its limits do not show.
type strictSite struct {
	*sim
	rule func(job resource.Set) error
}

func (s strictSite) try(_ context.Context, job resource.Set) error {
	return errors.Join(s.called("sbatch --test-only", ""), s.rule(job))
}

func (s strictSite) submit(ctx context.Context, o arraySpec) (slurmcmd.Submitted, error) {
	if err := s.rule(o.shape.Resources); err != nil {
		return slurmcmd.Submitted{}, err
	}
	return s.sim.submit(ctx, o)
}

// run runs a task for each text, which gives its own resources.
func (s strictSite) run(cfg executor.Config, own ...string) ([]executor.Result, error) {
	cfg.RunDir, cfg.Resources = s.dir, resource.Set{"mem": "100M", "time": "10"}
	simulated := strategy
	simulated.Probe = nil
	simulated.Open = func(host engine.Host) (engine.Backend, error) { return newDispatcher(host, s) }
	ex, err := coordinator.NewExecutor(zerolog.New(s.sim).WithContext(s.t.Context()), simulated, cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	results := make([]executor.Result, len(own))
	var runErr error
	for r, err := range ex.Stream(s.t.Context(), func(yield func(executor.Task, error) bool) {
		for i, text := range own {
			task := executor.Command("work", fmt.Sprint(i))
			if task.Resources = resourcesOf(s.t, text); !yield(task, nil) {
				return
			}
		}
	}) {
		if runErr = err; err == nil {
			results[r.Index] = r
		}
	}
	return results, errors.Join(runErr, ex.Close())
}

func atMost(memory int64, limit time.Duration, scope slurmcmd.Scope) func(resource.Set) error {
	return func(job resource.Set) error {
		if job.Share().Memory > memory<<20 || job.Time() > limit {
			return &slurmcmd.Error{Kind: slurmcmd.Refused, Scope: scope, Text: "TheRule"}
		}
		return nil
	}
}

// wantOutcomes checks the cause of each result, "" for a success, and that failures name the limit.
func wantOutcomes(t *testing.T, results []executor.Result, err error, limit string, causes ...executor.Cause) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results {
		failure, failed := errors.AsType[*executor.TaskError](r.Err)
		if causes[i] == "" && r.Err != nil || causes[i] != "" && (!failed || failure.Cause != causes[i] || !strings.Contains(r.Err.Error(), limit)) {
			t.Errorf("task %d: got %v, want the cause %q", i+1, r.Err, causes[i])
		}
	}
}

func TestRetryIsHeldToALimitThatOnlyARefusalShows(t *testing.T) {
	for name, c := range map[string]struct {
		state slurmcmd.State
		cause executor.Cause
		rule  func(resource.Set) error
		want  []string
	}{
		"memory": {slurmcmd.OutOfMemory, executor.CauseOutOfMemory, atMost(333, time.Hour, slurmcmd.ThisRequest), []string{"100M 10", "200M 10", "333M 10"}},
		"time":   {slurmcmd.Timeout, executor.CauseTimeLimit, atMost(999, 17*time.Minute, slurmcmd.ThisRequest), []string{"100M 10", "100M 17"}},
		"no room at all": {
			slurmcmd.OutOfMemory, executor.CauseOutOfMemory, atMost(100, time.Hour, slurmcmd.ThisRequest), []string{"100M 10"},
		},
		"a plugin's own words": {
			slurmcmd.OutOfMemory, executor.CauseOutOfMemory, atMost(150, time.Hour, slurmcmd.Unknown), []string{"100M 10", "150M 10"},
		},
		"a plugin that sends large jobs to a forbidden partition": {
			slurmcmd.OutOfMemory, executor.CauseOutOfMemory, atMost(150, time.Hour, slurmcmd.ThisPlace), []string{"100M 10", "150M 10"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if j.Index == 0 {
						return j.die(time.Minute, c.state)
					}
					return j.work(time.Hour)
				}
				results, err := strictSite{s, c.rule}.run(executor.Config{Retries: 9}, "", "", "")
				wantOutcomes(t, results, err, "TheRule", c.cause, "", "")
				var asked []string
				for _, o := range s.orders {
					asked = append(asked, fmt.Sprint(o.shape.Resources["mem"], " ", o.shape.Resources.Time().Minutes()))
				}
				if tests := len(s.callsOf("sbatch --test-only")); !slices.Equal(asked, c.want) || results[0].Attempts != len(c.want) || tests > 10 {
					t.Errorf("asked for %q in %d attempts and %d tests, want %q", asked, results[0].Attempts, tests, c.want)
				}
			})
		})
	}
}

func TestRefusedSizeFailsOnlyItsTasks(t *testing.T) {
	for _, cfg := range []executor.Config{{}, {Pack: 1}, {Pack: 1, Jobs: 2}} {
		t.Run(fmt.Sprint(cfg.Pack, cfg.Jobs), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				// The first array is refused. Two slots of 140M are too large as well, and one is not.
				results, err := strictSite{s, atMost(250, time.Hour, slurmcmd.ThisRequest)}.run(cfg, "mem=1G", "", "mem=1G", "mem=140M", "time=61")
				wantOutcomes(t, results, err, "TheRule", executor.CauseNotStarted, "", executor.CauseNotStarted, "", executor.CauseNotStarted)
			})
		})
	}
}

func TestJobThatWouldWaitForEverFailsItsTask(t *testing.T) {
	for reason, cause := range map[string]executor.Cause{
		"QOSMaxMemoryPerJob": executor.CauseNotStarted, "PartitionTimeLimit": executor.CauseNotStarted, "QOSMaxMemoryPerUser": "", "Priority": "",
	} {
		for _, pack := range []int{0, 2} {
			t.Run(reason, func(t *testing.T) {
				simulate(t, func(t *testing.T, s *sim) {
					s.script = func(j *simJob) slurmcmd.State {
						if j.order.shape.Task["mem"] == "1G" {
							if j.set(func() { j.Reason = reason }); !j.sleep(time.Hour) {
								return slurmcmd.Cancelled
							}
						}
						return j.work(time.Minute)
					}
					results, err := strictSite{s, atMost(9999, time.Hour, 0)}.run(executor.Config{Pack: pack}, "mem=1G", "")
					wantOutcomes(t, results, err, reason, cause, "")
				})
			})
		}
	}
}

func TestClosedPartitionHoldsUpOnlyItsTasks(t *testing.T) {
	for _, kind := range []slurmcmd.Kind{slurmcmd.Closed, slurmcmd.Full} {
		t.Run(kind.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				opens := time.Now().Add(time.Hour)
				results, err := strictSite{s, func(job resource.Set) error {
					if job["partition"] == "shut" && time.Now().Before(opens) {
						return &slurmcmd.Error{Kind: kind, Scope: slurmcmd.ThisPlace, Text: "not now"}
					}
					return nil
				}}.run(executor.Config{}, "partition=shut", "partition=shut", "", "")
				wantOutcomes(t, results, err, "", "", "", "", "")
				if first := s.callsOf("sbatch")[0].at; opens.Sub(first) < 59*time.Minute || s.orders[0].Jobs != 2 || s.logged("waiting for room") != 1 {
					t.Errorf("the arrays %v began %v before the partition opened, with this log:\n%s", s.sizes(), opens.Sub(first), &s.log)
				}
			})
		})
	}
}

func TestUnknownWordsForARequestThatWasGood(t *testing.T) {
	for lasts, ends := range map[time.Duration]bool{11 * time.Minute: false, forever: true} {
		t.Run(lasts.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State { return j.work(10 * time.Minute) }
				s.fault = between(time.Second, lasts, slurmcmd.Refused, "sbatch")
				results, err := s.run(executor.Config{MaxQueued: 2}, 4)
				if results[0].Err != nil || results[1].Err != nil || (err != nil) != ends {
					t.Errorf("the first tasks gave %v and %v, and the run %v", results[0].Err, results[1].Err, err)
				}
				for _, r := range results {
					if _, failed := errors.AsType[*executor.TaskError](r.Err); failed {
						t.Errorf("a task is blamed: %v", r.Err)
					}
				}
			})
		})
	}
}

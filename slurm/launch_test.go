package slurm

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// idle shows the job as running for a time, with no worker. It reports false if it was cancelled.
func (j *simJob) idle(d time.Duration, reason string) bool {
	for elapsed := time.Duration(0); elapsed < d; elapsed += time.Second {
		j.set(func() { j.State, j.Reason, j.Elapsed = slurmcmd.Running, reason, elapsed })
		if !j.sleep(time.Second) {
			return false
		}
	}
	return true
}

func TestJobThatWasNeverLaunchedIsReplaced(t *testing.T) {
	for pack := range 2 {
		t.Run(fmt.Sprint("pack=", pack), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if j.Array == "41" && j.Index == 0 {
						j.idle(time.Hour, "")
						return slurmcmd.Timeout
					}
					return j.succeed()
				}
				began := time.Now()
				s.mustSucceed(executor.Config{Pack: pack}, 3, 1)
				if took, warnings := time.Since(began), s.logged("nothing has started"); took > 2*launchTime || warnings != 1 {
					t.Errorf("the run took %v, with %d warnings", took, warnings)
				}
			})
		})
	}
}

func TestJobsThatStartSlowlyStillRun(t *testing.T) {
	for reason, arrays := range map[string]int{"Prolog": 1, "": 3} {
		t.Run("reason="+reason, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				s.script = func(j *simJob) slurmcmd.State {
					if !j.idle(3*launchTime, reason) {
						return slurmcmd.Cancelled
					}
					return j.work(time.Hour)
				}
				if s.mustSucceed(executor.Config{}, 1, 1); len(s.orders) != arrays {
					t.Errorf("%d arrays were submitted, want %d", len(s.orders), arrays)
				}
			})
		})
	}
}

package slurm

import (
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

func TestDispatcherNamesWhatItWaitsFor(t *testing.T) {
	for want, arrange := range map[string]func(*sim){
		"": func(s *sim) { s.script = func(j *simJob) slurmcmd.State { return j.work(time.Hour) } },
		"1 job in Slurm's queue, for the reason Priority": func(s *sim) {
			s.script = func(j *simJob) slurmcmd.State {
				j.set(func() { j.Reason = "Priority" })
				j.sleep(time.Hour)
				return slurmcmd.Cancelled
			}
		},
		"1 job that Slurm has started": func(s *sim) {
			s.script = func(j *simJob) slurmcmd.State {
				j.idle(time.Hour, "Prolog")
				return slurmcmd.Cancelled
			}
		},
		"the last word on 1 job that ended": func(s *sim) {
			s.script = func(j *simJob) slurmcmd.State { return j.die(0, slurmcmd.Completed) }
		},
		"Slurm, which does not answer": func(s *sim) { s.fault = between(0, forever, slurmcmd.Unreachable, "sbatch") },
		"room in Slurm's queue":        func(s *sim) { s.fault = between(0, forever, slurmcmd.Full, "sbatch") },
	} {
		t.Run(want, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				arrange(s)
				var d *dispatcher
				simulated := strategy
				simulated.Probe = nil
				simulated.Open = func(host engine.Host) (_ engine.Backend, err error) {
					d, err = newDispatcher(host, s)
					return d, err
				}
				ex, err := coordinator.NewExecutor(t.Context(), simulated, executor.Config{RunDir: s.dir, Resources: map[string]string{"mem": "1G"}})
				if err != nil {
					t.Fatal(err)
				}
				defer ex.Close()
				if _, err := ex.Submit(t.Context(), executor.Command("work")); err != nil {
					t.Fatal(err)
				}
				time.Sleep(time.Minute)
				if got := d.Waiting(); !strings.HasPrefix(got, want) || (want == "" && got != "") {
					t.Errorf("it waits for %q, want %q", got, want)
				}
			})
		})
	}
}

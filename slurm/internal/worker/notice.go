package worker

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// This file tells tasks that their job's time is nearly up.

// passSignals gives the tasks the USR1 and USR2 that are sent to the job, as their
// worker stands where a batch script would. It does so until ctx ends.
func (w *worker) passSignals(ctx context.Context, spec record.Worker) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	notice, asked := resource.Set(spec.Resources).Notice()
	asked = asked && (notice.Batch || spec.Nodes > 1)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case received := <-signals:
				sig, _ := received.(syscall.Signal)
				isNotice := asked && sig == notice.Carrier()
				if isNotice {
					sig = notice.Signal
				}
				if int(sig) == spec.CheckpointSignal { // a task that then saves and exits 0 has not finished
					w.stop(runner.ErrOutOfTime)
				} else if process.Pass(sig) && isNotice {
					w.noticed.Store(true)
				}
			}
		}
	}()
}

const defaultLead = 2 * time.Minute

// noticeTimeLimit ends the worker's context while tasks still have time to save.
// Slurm's own --signal would do it up to a minute early or half a minute late.
func (w *worker) noticeTimeLimit(spec record.Worker) {
	began := time.Now()
	end, known := slurmcmd.EndTime(w.ctx)
	if limit := resource.Set(spec.Resources).Time(); !known && limit > 0 {
		end = began.Add(limit)
	} else if !known {
		return
	}
	left := time.Until(end)
	lead := cmp.Or(spec.CheckpointLead.Duration(), min(defaultLead, left/4))
	if lead >= left { // a partition's default limit may be shorter than the user thought
		lead = left / 2
	}
	// Slurm does not count the time in which a job is suspended either.
	clock.AfterFunc(left-lead, func() { w.stop(runner.ErrOutOfTime) })
}

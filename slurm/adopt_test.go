package slurm

import (
	"errors"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

func TestArrayWhoseBatchWasLostIsAdopted(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		run, err := record.Create(s.dir, "")
		if err != nil {
			t.Fatal(err)
		}
		lead, err := run.Lead(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		kept := record.BatchID{Coordinator: lead.Number, Series: 1, Number: 1}
		err = errors.Join(
			lead.WriteBatch(record.Batch{ID: kept, Worker: record.Worker{Slots: 1, Nodes: 1}, Parts: make([][]record.Span, 1)}),
			lead.Append(
				record.Entry{Submission: &record.Submission{Name: "old.1", ID: "1", Jobs: 1, At: 1, Batch: kept}},
				record.Entry{Submission: &record.Submission{Name: "old.2", ID: "2", Jobs: 1, At: 2, Batch: kept.Next()}},
			),
			lead.Leave(),
		)
		if err != nil {
			t.Fatal(err)
		}
		s.mustSucceed(executor.Config{}, 2, 1)
	})
}

func TestFailureJustAfterATakeoverIsNotPassedOver(t *testing.T) {
	simulateSteering(t, func(t *testing.T, r *steered) {
		r.script = func(j *simJob) slurmcmd.State {
			j.enter()
			for a := range j.attempts {
				end := record.End{Attempt: a, State: record.Succeeded}
				if a.Attempt == 1 && j.sleep(2*time.Minute) {
					end.State, end.Cause, end.ExitCode = record.Failed, executor.CauseExit, 1
				}
				j.check(j.journal.Append(record.Entry{End: &end}))
			}
			j.check(j.journal.Append(record.Entry{Close: &record.Close{Job: j.ID()}}))
			return slurmcmd.Completed
		}
		r.start(executor.Config{}, 1)
		r.die()

		// The successor finds the task running, and it fails before it is asked for.
		r.ex = r.open(t.Context(), executor.Config{})
		time.Sleep(5 * time.Minute)
		futures, err := r.ex.Submit(t.Context(), executor.Command("work", "0"))
		if err == nil {
			err = executor.WaitAndEnsureSuccess(t.Context(), futures)
		}
		if err != nil {
			t.Fatal(err)
		}
		run, err := record.Open(r.dir)
		if err != nil {
			t.Fatal(err)
		}
		queued := false
		if err := run.Follow().Poll(func(e record.Entry) { queued = queued || e.Queue != nil }); err != nil || !queued {
			t.Errorf("the task ran again, and the record does not say that it was asked to (%v)", err)
		}
	})
}

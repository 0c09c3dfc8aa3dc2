package slurm

import (
	"errors"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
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

package graph

import (
	"context"

	"github.com/jobfan/jobfan/internal/record"
)

// Single returns the graph of one task, which is Ready or UpToDate, for a caller that
// keeps the order of its tasks itself. The task's other results are hashed in basis.
func Single(ctx context.Context, past *Past, task record.Task, setup []string, basis uint64, opts Options) (*Graph, *Task, error) {
	g, err := newGraph(ctx, opts)
	if err != nil {
		return nil, nil, err
	}
	if err := g.addStages([]Stage{{Setup: setup, Stored: []record.Task{task}}}); err != nil {
		return nil, nil, err
	}
	g.past = past
	for _, wrote := range past.Written(task.Files.Reads) {
		if _, err := record.AwaitFile(ctx, wrote); err != nil {
			return nil, nil, err
		}
	}
	if g.planFrom(g.stages); g.firstError() != nil {
		return nil, nil, g.firstError()
	}
	t := g.stages[0].tasks[0]
	t.more.basis = basis
	g.settle()
	return g, t, context.Cause(ctx)
}

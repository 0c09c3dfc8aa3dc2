package slurm

import (
	"context"
	"strings"
	"sync"

	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
	"github.com/jobfan/jobfan/slurm/internal/worker"
)

// steps starts workers with srun, in a job that the user holds. To the
// coordinator a step is an array of one job, which bears the id of the user's.
type steps struct {
	mu sync.Mutex
	// own holds the steps that this process started. squeue shows a step neither
	// before it has begun nor after it has ended.
	own map[string]slurmcmd.Job
}

func (s *steps) start(o arraySpec) (slurmcmd.Submitted, error) {
	var options []string
	if o.shape.Task.Share().GPUs > 0 {
		options = strings.Fields(slurmcmd.AllGPUs(context.Background(), o.Allocation))
	}
	ended, err := slurmcmd.Step{
		Job: o.Allocation, Name: o.Name, Nodes: o.shape.Nodes, Options: options,
		Args: append(worker.Command(o.binary, o.run, o.Submission), "0", o.Allocation),
		Log:  slurmcmd.LogFile(o.run.SlurmDir(), o.Name),
	}.Start()
	if err != nil {
		return slurmcmd.Submitted{}, err
	}
	s.note(slurmcmd.Job{Array: o.Allocation, Name: o.Name, State: slurmcmd.Running})
	go func() { s.note(<-ended) }()
	return slurmcmd.Submitted{ID: o.Allocation}, nil
}

func (s *steps) note(step slurmcmd.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own == nil {
		s.own = map[string]slurmcmd.Job{}
	}
	s.own[step.Name] = step
}

func (s *steps) queue(ctx context.Context, job string, names []string) (rows []slurmcmd.Job, err error) {
	var adopted []string
	s.mu.Lock()
	for _, name := range names {
		if step, ok := s.own[name]; ok {
			rows = append(rows, step)
		} else {
			adopted = append(adopted, name)
		}
	}
	s.mu.Unlock()
	if len(adopted) == 0 {
		return rows, nil
	}
	running, err := slurmcmd.Steps(ctx, job)
	for _, name := range adopted {
		step := slurmcmd.Job{Array: job, Name: name, State: slurmcmd.Failed, CancelledBy: -1}
		if running[name] != "" {
			step.State = slurmcmd.Running
		}
		rows = append(rows, step)
	}
	return rows, err
}

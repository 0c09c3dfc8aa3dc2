package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// StatusOf is Run.Status, with what only Slurm knows of a coordinator in a job:
// whether that has ended, and which is to follow it.
func StatusOf(ctx context.Context, run *record.Run) (*record.Status, error) {
	return (&statusPoller{run: run}).status(ctx)
}

// Follow returns StatusOf for a caller that asks again and again. It spares Slurm most of the questions.
func Follow(run *record.Run) func(context.Context) (*record.Status, error) {
	return (&statusPoller{run: run}).status
}

// A statusPoller reads a run's status again and again, and asks Slurm only now and then.
type statusPoller struct {
	run *record.Run
	// doubtLocal asks Slurm even about a coordinator whose process lives on this host.
	doubtLocal bool
	// offline never asks Slurm, and takes all to be as the record says.
	offline bool

	// queue holds the coordinators' jobs as they were at the time asked, when the last was this one.
	queue []string
	asked time.Time
	last  record.Coordinator
}

func (p *statusPoller) status(ctx context.Context) (*record.Status, error) {
	const askEvery = 30 * time.Second
	status, err := p.run.Status()
	if err != nil {
		return nil, err
	}
	c, jobs := &status.Coordinator, status.LeadJobs()
	if p.offline || jobs.Name == "" || cluster() == nil || (status.Ended() && !c.MayLive()) || (c.Alive && !p.doubtLocal) {
		return status, nil
	}
	if c.Number != p.last.Number || c.MayLive() != p.last.MayLive() || time.Since(p.asked) > askEvery {
		if p.queue, err = cluster().LeadQueue(ctx, jobs); err != nil {
			p.queue = []string{c.Job, jobs.Name} // in doubt, all is as the record says
		}
		p.asked, p.last = time.Now(), *c
		return p.status(ctx) // the record may have moved on meanwhile
	}
	if c.Job != "" && !slices.Contains(p.queue, c.Job) {
		c.TakeAsGone()
		for i, s := range status.Stages {
			if s.State == record.Running { // as Run.Status has it for a process that is gone
				status.Stages[i].State = record.Pending
			}
		}
	}
	if next := slices.IndexFunc(p.queue, func(id string) bool { return id != c.Job }); next >= 0 && !c.MayLive() && !status.Ended() {
		status.NextJob = p.queue[next]
	}
	return status, nil
}

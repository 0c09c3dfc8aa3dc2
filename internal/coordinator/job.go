package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// A coordinator can run in a job of the cluster. Another job always waits behind
// it, and takes over when it ends, so no process has to watch it.

// How many successors may follow each other while no task ends: those that take
// over from one whose time was up as it waited for jobs or a pause, and any others.
const (
	maxWaited = 100
	maxIdle   = 4
)

// cluster returns nil in a program that has none linked in.
func cluster() engine.Cluster { return engine.ClusterStrategy().Cluster }

// planLeadJobs works out the jobs that Detach will submit, before anything is recorded.
func (c *Coordinator) planLeadJobs(ctx context.Context) error {
	if !c.spec.InJob {
		return nil
	}
	var here, inJobs []executor.Config
	for _, s := range c.stages {
		cfg, err := s.strategy.Check(s.Config)
		switch {
		case err != nil:
			return err
		case s.strategy.Cluster == nil:
			here = append(here, cfg)
		default:
			inJobs = append(inJobs, cfg)
		}
	}
	var err error
	c.leadJobs, err = cluster().PlanLead(ctx, c.spec.JobResources, here, inJobs)
	return err
}

// submitLeadJobs submits a coordinator's job, and that of its successor in case it never gets so far itself.
func submitLeadJobs(ctx context.Context, lead *record.Lead, jobs record.LeadJobs) (first string, err error) {
	jobs.Name = fmt.Sprintf("%s.%08x.coordinator", record.Slug(cmp.Or(string(lead.Name), "jobfan")), rand.Uint32())
	if err := saveLeadJobs(lead, jobs); err != nil {
		return "", err
	}
	if first, err = submitLeadJob(ctx, lead.Run, jobs); err != nil {
		cancelLeadJobs(context.WithoutCancel(ctx), jobs, "") // with no clear answer, it may exist
		return "", err
	}
	if _, err := submitLeadJob(ctx, lead.Run, jobs); err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("job %s has no successor yet, and will try to get one when it starts: %v", first, err)
	}
	return first, nil
}

func submitLeadJob(ctx context.Context, run *record.Run, jobs record.LeadJobs) (id string, err error) {
	binary, err := run.Snapshot()
	if err != nil {
		return "", err
	}
	return cluster().SubmitLead(ctx, jobs, run, append([]string{binary}, successorArgs(ctx, run, "--job-name="+jobs.Name)...))
}

func saveLeadJobs(lead *record.Lead, jobs record.LeadJobs) error {
	jobs.Coordinator = lead.Number
	if err := lead.Append(record.Entry{LeadJobs: &jobs}); err != nil {
		return err
	}
	return lead.Sync()
}

// beginLeadJobs sees to a successor if this coordinator runs in a job. Any other ends the jobs that were to lead the run.
func (c *Coordinator) beginLeadJobs(ctx context.Context) error {
	jobs := c.lead.Past.LeadJobs()
	switch {
	case jobs.Name == "":
		return nil
	case c.spec.JobName == "":
		if !c.lead.Past.Ended() {
			cancelLeadJobs(ctx, jobs, "")
		}
		return saveLeadJobs(c.lead, record.LeadJobs{})
	}
	status, err := c.run.Status()
	if err != nil {
		return err
	}
	switch ended, previous := status.Counts().Ended(), c.lead.Previous; {
	case ended != jobs.Ended || previous.Job == "":
		jobs.Ended, jobs.Waited, jobs.Idle = ended, 0, 0
	case previous.Left && (status.HasJobs() || status.Paused()):
		jobs.Waited++
	default:
		jobs.Idle++
	}
	c.leadJobs = jobs
	if err := saveLeadJobs(c.lead, jobs); err != nil {
		return err
	}
	if jobs.Waited >= maxWaited || jobs.Idle >= maxIdle {
		zerolog.Ctx(ctx).Warn().Msgf("no task has ended under the last %d coordinators, so job %s gets no successor", jobs.Waited+jobs.Idle, c.lead.Job)
		return nil
	}
	c.queueSuccessor(ctx)
	return nil
}

// queueSuccessor makes sure that a job waits behind this one. If Slurm takes none now, it keeps trying beside the run.
func (c *Coordinator) queueSuccessor(ctx context.Context) {
	try := func(ctx context.Context) error {
		ids, err := cluster().LeadQueue(ctx, c.leadJobs)
		ours := slices.Index(ids, c.lead.Job)
		if err == nil && ours == len(ids)-1 {
			_, err = submitLeadJob(ctx, c.run, c.leadJobs)
		}
		return err
	}
	err := try(context.WithoutCancel(ctx)) // a signal now makes it all the more urgent
	if err == nil {
		return
	}
	zerolog.Ctx(ctx).Warn().Msgf("job %s has no successor yet, and will keep trying to get one: %v", c.lead.Job, err)
	ctx, cancel := context.WithCancel(ctx)
	var trying sync.WaitGroup
	trying.Go(func() {
		for pause := time.Second; clock.Sleep(ctx, pause) == nil && try(ctx) != nil; {
			pause = min(2*pause, time.Minute)
		}
	})
	c.stopQueueing = func() { cancel(); trying.Wait() }
}

// cancelLeadJobs cancels the jobs but one. Failing to does no harm: a job that starts finds that it is not needed.
func cancelLeadJobs(ctx context.Context, jobs record.LeadJobs, except string) {
	if jobs.Name == "" || cluster() == nil {
		return
	}
	ids, err := cluster().LeadQueue(ctx, jobs)
	if err == nil {
		err = cluster().CancelLead(ctx, jobs, slices.DeleteFunc(ids, func(id string) bool { return id == except }))
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("cannot cancel the jobs named %s, which will end as soon as they start: %v", jobs.Name, err)
	}
}

// awaitLeadJobs gives the coordinators' jobs of a run that has just ended a moment to leave the queue.
func awaitLeadJobs(ctx context.Context, status *record.Status) {
	jobs := status.LeadJobs()
	if jobs.Name == "" || cluster() == nil || !status.Coordinator.SeenLately() {
		return
	}
	for pause := 100 * time.Millisecond; pause < 10*time.Second; pause *= 2 {
		if ids, err := cluster().LeadQueue(ctx, jobs); err != nil || len(ids) == 0 || clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

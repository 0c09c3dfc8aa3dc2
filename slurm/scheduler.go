package slurm

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/slurm/internal/shape"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// A scheduler starts workers and tells their fate. Its calls may take long, so
// the coordinator makes them beside its loop. Errors are *slurmcmd.Error.
type scheduler interface {
	siteRules
	// prepare returns the limits on jobs, and the program that they run.
	prepare(context.Context, *record.Run, resource.Set) (limits slurmcmd.Limits, binary string, err error)
	submit(context.Context, arraySpec) (slurmcmd.Submitted, error)
	// account is sacct, by the ids of arrays, and queue is squeue.
	account(ctx context.Context, site record.Site, ids []string) ([]slurmcmd.Job, error)
	queue(ctx context.Context, site record.Site, arrays []slurmcmd.Array) ([]slurmcmd.Job, error)
	cancel(ctx context.Context, site record.Site, targets []target) error
	// booted returns when the controller last started.
	booted(ctx context.Context, cluster string) (time.Time, error)
	// throttle sets how many jobs of an array may run at once.
	throttle(ctx context.Context, cluster, id string, running int) error
	// hold keeps the waiting jobs of arrays from starting, or releases them.
	hold(ctx context.Context, cluster string, ids []string, hold bool) error
	// notify sends TERM to the jobs' workers alone, and cancels nothing.
	notify(ctx context.Context, cluster string, ids []string) error
}

// An arraySpec is an array to submit.
type arraySpec struct {
	record.Submission
	run    *record.Run
	binary string
	shape  shape.Job
	avoid  []string // nodes
}

// cluster is the scheduler that Slurm's own commands make.
type cluster struct{ steps steps }

func (*cluster) prepare(ctx context.Context, run *record.Run, resources resource.Set) (slurmcmd.Limits, string, error) {
	// The first sbatch waits for both, and neither for the other.
	var (
		binary   string
		copyErr  error
		snapshot sync.WaitGroup
	)
	snapshot.Go(func() { binary, copyErr = run.Snapshot() })
	limits, err := slurmcmd.ReadLimits(ctx, resources)
	snapshot.Wait()
	if copyErr != nil {
		return limits, "", copyErr
	}
	return limits, binary, err
}

var ownSubmitLimit = lazyregexp.New(`AssocMaxSubmitJobLimit|QOSMaxSubmitJobPerUserLimit`)

func (c *cluster) submit(ctx context.Context, o arraySpec) (slurmcmd.Submitted, error) {
	if o.Allocation != "" {
		return c.steps.start(o)
	}
	r := o.shape.Request(o.Name, o.Jobs, o.Throttle)
	r.Exclude, r.Dir, r.LogDir, r.Script = o.avoid, o.run.Path, o.run.SlurmDir(), script(o)
	submitted, err := slurmcmd.Submit(ctx, r)
	if kindOf(err) != slurmcmd.Full || o.Jobs > 1 || !ownSubmitLimit().MatchString(err.Error()) {
		return submitted, err
	}
	// If the user's own limit refuses one job on an empty queue, no waiting helps.
	if queued, countErr := slurmcmd.Queued(ctx, o.Cluster); countErr != nil || queued > 0 {
		return submitted, err
	}
	submitted, err = slurmcmd.Submit(ctx, r) // the queue may have emptied only just now
	if failure, ok := errors.AsType[*slurmcmd.Error](err); ok && ownSubmitLimit().MatchString(failure.Text) {
		failure.Kind = slurmcmd.Refused // also where the site does not show its limits
		err = refuseIfNoRoomEver(ctx, c, o.shape.Resources, err)
	}
	return submitted, err
}

func (*cluster) account(ctx context.Context, site record.Site, ids []string) ([]slurmcmd.Job, error) {
	return slurmcmd.Account(ctx, site.Cluster, ids)
}

func (c *cluster) queue(ctx context.Context, site record.Site, arrays []slurmcmd.Array) ([]slurmcmd.Job, error) {
	if site.Allocation != "" {
		return c.steps.queue(ctx, site.Allocation, namesOf(arrays))
	}
	return slurmcmd.Queue(ctx, site.Cluster, arrays)
}

// cancel takes the ids from squeue, as any that is older may have passed to another job.
func (*cluster) cancel(ctx context.Context, site record.Site, targets []target) error {
	arrays := make([]slurmcmd.Array, len(targets))
	for i, t := range targets {
		arrays[i] = t.Array
	}
	if site.Allocation != "" {
		return slurmcmd.StopSteps(ctx, site.Allocation, namesOf(arrays))
	}
	rows, err := slurmcmd.Queue(ctx, site.Cluster, arrays)
	if err != nil {
		return err
	}
	return slurmcmd.Cancel(ctx, site.Cluster, idsOf(targets, rows))
}

func namesOf(arrays []slurmcmd.Array) (names []string) {
	for _, a := range arrays {
		names = append(names, a.Name)
	}
	return names
}

func (*cluster) booted(ctx context.Context, cluster string) (time.Time, error) {
	return slurmcmd.Booted(ctx, cluster)
}

func (*cluster) throttle(ctx context.Context, cluster, id string, running int) error {
	return slurmcmd.Throttle(ctx, cluster, id, running)
}

func (*cluster) hold(ctx context.Context, cluster string, ids []string, hold bool) error {
	return slurmcmd.Hold(ctx, cluster, ids, hold)
}

func (*cluster) notify(ctx context.Context, cluster string, ids []string) error {
	return slurmcmd.Notify(ctx, cluster, ids)
}

// noKind is the kind of nil, and of errors that do not come from a Slurm command.
const noKind slurmcmd.Kind = -1

func kindOf(err error) slurmcmd.Kind {
	if failure, ok := errors.AsType[*slurmcmd.Error](err); ok {
		return failure.Kind
	}
	return noKind
}

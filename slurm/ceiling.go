package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/retry"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// This file holds a retry that grows to what the site allows. Most limits are
// read before the first sbatch. The rest, such as MemSpecLimit or a plugin's
// rule, show only in a refusal, and are then found with sbatch --test-only.

// A measure is something that a task can run out of: bytes of memory, or a time.Duration.
type measure struct {
	option string // one that asks for it
	step   int64  // the least that Slurm tells apart
	of     func(resource.Set) int64
	most   func(slurmcmd.Limits) slurmcmd.Cap
	// set returns the option with which a task asks for no more than this much.
	set    func(task resource.Set, size int64) resource.Set
	format func(int64) string
}

var measures = map[executor.Cause]*measure{
	executor.CauseOutOfMemory: {
		option: "mem", step: 1 << 20, most: slurmcmd.Limits.MostMemory, set: setMemory,
		of:     func(s resource.Set) int64 { return s.Share().Memory },
		format: func(n int64) string { return resource.FormatMemory(n) + " of memory" },
	},
	executor.CauseTimeLimit: {
		option: "time", step: int64(time.Minute), most: slurmcmd.Limits.MostTime,
		of: func(s resource.Set) int64 { return int64(s.Time()) },
		set: func(_ resource.Set, size int64) resource.Set {
			return resource.Set{"time": resource.FormatTime(time.Duration(size).Truncate(time.Minute))}
		},
		format: func(n int64) string { return resource.FormatTime(time.Duration(n)) + " of time" },
	},
}

// setMemory keeps to the option that the task uses, as Slurm may tie CPUs to mem-per-cpu.
func setMemory(task resource.Set, size int64) resource.Set {
	key := "mem"
	for _, other := range []string{"mem-per-cpu", "mem-per-gpu"} {
		if task[other] != "" {
			key = other
		}
	}
	perMegabyte := resource.Merge(task, resource.Set{key: "1M"}).Share().Memory
	return resource.Set{key: resource.FormatMemory(max(1, size/max(1, perMegabyte)) << 20)}
}

// key is the same for all requests that differ only in this measure.
func (m *measure) key(task resource.Set) string {
	return resource.Merge(task, resource.Set{m.option: "any"}).String()
}

func (m *measure) explain(ceiling slurmcmd.Cap) string {
	return fmt.Sprintf("its job may have no more than %s (%s)", m.format(ceiling.Most), ceiling.By)
}

// ceiling returns the most that a task is known to be able to get.
func (d *dispatcher) ceiling(m *measure, task resource.Set) slurmcmd.Cap {
	if found, ok := d.ceilings[m.key(task)]; ok {
		return found
	}
	if samePlace(task, d.cfg.Resources) {
		return m.most(d.limits)
	}
	return slurmcmd.Cap{}
}

// nextTry returns the attempt that follows one which has ended in j, or nil, and
// how long to wait for it. If the task had all that the site allows, it says so in end.
func (d *dispatcher) nextTry(j *job, end *record.End) (*record.Try, time.Duration) {
	task, got := j.array.class.shape.Task, cmp.Or(j.accounted, j.queued)
	job := &retry.Job{
		Resources: task,
		Memory:    got.Memory, MaxMemory: d.ceiling(measures[executor.CauseOutOfMemory], task).Most,
		Time: got.TimeLimit, MaxTime: time.Duration(d.ceiling(measures[executor.CauseTimeLimit], task).Most),
	}
	next, delay := retry.Next(d.cfg, *end, job)
	if m := measures[end.Cause]; next != nil {
		d.noteRetry(end)
	} else if m != nil && job.AtLimit(end.Cause) {
		end.Detail = retry.NoteLimit(end.Detail, m.explain(d.ceiling(m, task)))
	}
	return next, delay
}

// noteRetry keeps a failure, which is the task's result should its retry get no job.
func (d *dispatcher) noteRetry(end *record.End) {
	if d.retried == nil {
		d.retried = map[int]*record.End{}
	}
	d.retried[end.Task] = end
}

// failureBefore returns the end of the attempt that try is the retry of, or nil.
func (d *dispatcher) failureBefore(id int, try record.Try) *record.End {
	end := d.retried[id]
	if end == nil { // an earlier coordinator may have decided on the retry
		last, _ := d.lead.Past.Last(id) // if it cannot be read, the task fails as one that did not start
		end = last.End
	}
	if end == nil || end.Next == nil || end.Next.Attempt != try.Attempt {
		return nil
	}
	return end
}

// A growth is what a retry asks for more of than the attempt before it had.
type growth struct {
	*measure
	had, asked int64
}

// growthOf reports false unless try, which waits in cl, is a retry that has grown.
func (d *dispatcher) growthOf(cl *class, id int, try record.Try) (growth, bool) {
	end := d.failureBefore(id, try)
	if end == nil || measures[end.Cause] == nil || len(try.Grown) == 0 {
		return growth{}, false
	}
	t, err := d.stored.Task(id)
	t.Try = end.Try
	g := growth{measure: measures[end.Cause]}
	g.asked = g.of(cl.shape.Task)
	g.had = cmp.Or(g.of(d.resourcesOf(t)), g.asked/2) // it had the site's default, which was doubled
	return g, d.must(err) && g.had < g.asked
}

// findCeiling learns whether a class was refused for what its retries have grown, and if so how much they may have.
func (d *dispatcher) findCeiling(cl *class, g growth) {
	job, r := cl.shape.Resources, cl.refusal
	d.callAlone(func(ctx context.Context) func() {
		ceiling, err := g.search(ctx, d.slurm, job)
		return func() {
			if err != nil {
				d.noteOutage(err)
				d.retry.postpone(time.Second, d.cfg.MaxPoll)
				return
			}
			if d.ceilings == nil {
				d.ceilings = map[string]slurmcmd.Cap{}
			}
			if r.searched = true; ceiling.Most > 0 {
				r.tooMuch, d.ceilings[g.key(cl.shape.Task)] = g.measure, ceiling
			}
		}
	})
}

// search finds by halving the largest size that the site would grant the job.
// It finds none if size is not what is wrong. An error says that Slurm does not answer.
func (g growth) search(ctx context.Context, site siteRules, job resource.Set) (slurmcmd.Cap, error) {
	limits, outage := site.limitsOn(ctx, job)
	if !unanswered(outage) {
		outage = nil // sbatch may still tell
	}
	// objection returns what the site has against a size, or "".
	objection := func(size int64) string {
		if most := g.most(limits); most.Most > 0 && size > most.Most {
			return most.By
		}
		if outage != nil {
			return ""
		}
		err := site.try(ctx, resource.Merge(job, g.set(job, size)))
		if failure, ok := errors.AsType[*slurmcmd.Error](err); ok && failure.Kind == slurmcmd.Refused {
			return failure.Brief()
		} else if unanswered(err) {
			outage = err
		}
		return ""
	}
	ceiling, refused := slurmcmd.Cap{Most: g.had, By: objection(g.asked)}, g.asked
	if ceiling.By == "" || objection(g.had) != "" {
		return slurmcmd.Cap{}, outage
	}
	for refused-ceiling.Most >= 2*g.step {
		size := ceiling.Most + (refused-ceiling.Most)/g.step/2*g.step
		if why := objection(size); why == "" {
			ceiling.Most = size
		} else {
			refused, ceiling.By = size, why
		}
	}
	return ceiling, outage
}

// unanswered reports whether err leaves Slurm's answer still to be had.
func unanswered(err error) bool {
	return kindOf(err) == slurmcmd.Unreachable || kindOf(err) == slurmcmd.Unclear
}

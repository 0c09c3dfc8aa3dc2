package slurm

import (
	"path/filepath"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/slurm/internal/shape"
)

// A class is the tasks that need the same kind of job.
type class struct {
	shape shape.Job
	label string         // starts the names of its jobs
	next  record.BatchID // the id of its next batch; if it is adopted, batch 0 of its series
	// An adopted class is an earlier coordinator's, and gets no new tasks or
	// jobs. Nor does one that is stale, as its tasks now ask for another kind of job.
	adopted, stale bool
	worker         record.Worker // of an adopted class
	fitted         *class        // the last that it was found to fit

	// accepted says that Slurm has taken a job of it, and refusal that it takes none.
	accepted bool
	refusal  *refusal
	// Where only this class finds no room, it rests and its arrays shrink to largest, if that is not 0.
	rest       backOff
	largest    int
	askedLimit time.Time // whether there can ever be room

	queue spans
	// oldest and newest are when tasks joined the queue, and cut when it last gave a batch.
	oldest, newest, cut time.Time
	batches             []*batch // packed ones with parts that no worker has claimed
}

// classOf returns the class of an attempt, making it if need be.
func (d *dispatcher) classOf(t record.Task) *class {
	key := "" // the usual task asks for nothing of its own, and costs no merging
	if len(t.Resources) > 0 || len(t.Try.Grown) > 0 || t.Try.Alone {
		key = strconv.FormatBool(t.Try.Alone) + d.resourcesOf(t).String()
	}
	if cl := d.byKey[key]; cl != nil {
		return cl
	}
	d.series++
	cl := &class{
		shape: shape.Of(d.cfg, d.resourcesOf(t), t.Try.Alone),
		label: d.label(t),
		next:  record.BatchID{Coordinator: d.lead.Number, Series: d.series, Number: 1},
	}
	if memory := cl.shape.Task.Share().Memory; 0 < memory && memory < 50<<20 {
		d.sayOnce(zerolog.WarnLevel, "memory", "A task gets only %s of memory, and jobfan's worker takes some of that; ask for 50M or more.",
			resource.FormatMemory(memory))
	}
	d.byKey[key] = cl
	d.classes = append(d.classes, cl)
	return cl
}

// resourcesOf returns what an attempt asks for.
func (d *dispatcher) resourcesOf(t record.Task) resource.Set {
	return resource.Raise(resource.Merge(resource.Merge(d.cfg.Resources, t.Resources), d.controls.Resized), t.Try.Grown)
}

// label returns what a user would know the task's jobs by in squeue.
func (d *dispatcher) label(t record.Task) string {
	if d.lead.Name != "" {
		return record.Slug(string(d.lead.Name))
	}
	return record.Slug(filepath.Base(t.Program()))
}

// workerFor returns all that the class's workers are told. The worker makes a Config of it again.
func (d *dispatcher) workerFor(cl *class) record.Worker {
	micros := func(d time.Duration) record.Micros { return record.Micros(d.Microseconds()) }
	w := record.Worker{
		Steerable: true,
		Packed:    cl.shape.Packed, Slots: cl.shape.Slots, Fill: cl.shape.Fill, Nodes: cl.shape.Nodes, Resources: cl.shape.Task,
		// Slurm signals all the processes of a step, whatever it does with a batch script.
		Hold:    d.limits.TermReachesTasks || cl.shape.Nodes > 1 || d.cfg.UseAllocation,
		WorkDir: record.Text(d.workDir),
		Timeout: micros(d.cfg.Timeout), Grace: micros(d.cfg.Grace), Delay: micros(d.cfg.Delay), LoadTimeout: micros(d.cfg.LoadTimeout),
		Retries: d.cfg.Retries, RetryDelay: micros(d.cfg.RetryDelay), MaxFailures: d.maxFailures(),
		CheckpointSignal: int(d.cfg.CheckpointSignal), CheckpointLead: micros(d.cfg.CheckpointLead),
		Checkpoints: record.Text(d.lead.Checkpoints(d.cfg)),
	}
	for _, line := range d.cfg.Setup {
		w.Setup = append(w.Setup, record.Text(line))
	}
	return w
}

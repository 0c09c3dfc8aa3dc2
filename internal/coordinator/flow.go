package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A flow joins a graph to the stages of a run: it starts a stage when the first
// of its tasks is ready, and gives the ends of tasks back to the graph.
type flow struct {
	c     *Coordinator
	log   *zerolog.Logger
	past  *graph.Past
	lanes []*lane
	// emptyLanes counts the lanes at work that have no task to run. Coordinator.mu guards it.
	emptyLanes int

	// mu guards the graph and the lanes. It is taken before Coordinator.mu.
	mu    sync.Mutex
	graph *graph.Graph
	// byStage holds the lane of each of the graph's stages, or nil for one that is omitted.
	byStage []*lane
	// withNews holds the lanes for which the graph has news.
	withNews []*lane
	// ready counts the tasks that wait for a slot, or have one.
	ready int
	// over says that nothing more will start, halted that this came early, and left that a successor is to go on.
	over, halted, left bool
}

func (s Spec) hasGraph() bool { return len(s.Stages) > 0 && s.Stages[0].Plan != nil }

// settle chooses the run of tasks that declare files.
func (s *Spec) settle() error {
	if !s.hasGraph() || s.Run != nil {
		return nil
	}
	if s.Target.Name == "" && !s.Target.Discard {
		s.Target.Name = s.DefaultName
	}
	// A new run would not know which files are jobfan's.
	s.Wishes.RedoAll, s.Target.Force = s.Target.Force, false
	if s.Wishes.Adopt && (s.Wishes.RedoAll || s.Target.Discard) {
		return usage.Errorf("--adopt records files as up to date, so it goes with neither --force nor --no-record")
	}
	return nil
}

func (s Spec) plans() (plans []graph.Stage) {
	for _, stage := range s.Stages {
		plan := *stage.Plan
		plan.Setup = stage.Config.Setup
		plans = append(plans, plan)
	}
	return plans
}

// graphOptions returns those of the coordinator with this number, of a run that may be nil.
func (s Spec) graphOptions(run *record.Run, turn int) graph.Options {
	w := s.Wishes
	opts := graph.Options{
		RedoAll: w.RedoAll, Since: w.Since, Until: string(w.Until), Adopt: w.Adopt, KeepPartial: w.KeepPartial, HashLimit: w.HashLimit, Turn: turn,
	}
	for _, text := range w.Redo {
		opts.Redo = append(opts.Redo, string(text))
	}
	if s.Mode == Anew {
		opts.Since = turn
	}
	if run != nil {
		opts.Rivals = func() (pasts []*graph.Past) {
			for _, rival := range run.Rivals() {
				if past, err := graph.ReadPast(rival); err == nil { // one that cannot be read can show nothing
					pasts = append(pasts, past)
				}
			}
			return pasts
		}
	}
	return opts
}

// Explain returns the graph of a pretended run. It changes nothing, not even in the record.
func Explain(ctx context.Context, spec Spec) (_ *graph.Graph, err error) {
	if !spec.hasGraph() {
		return nil, usage.Errorf("only stages that declare their files can be explained: add version: 2 to the file, and reads and writes to its stages")
	}
	if err := spec.settle(); err != nil {
		return nil, err
	}
	root := spec.Target.Root
	if root == "" {
		if root, err = record.DefaultRoot(); err != nil {
			return nil, err
		}
	}
	run, err := root.Existing(spec.Target.Name)
	if err != nil {
		return nil, err
	}
	if spec.Target.Snapshot != nil {
		path := filepath.Join(string(root), "RUN")
		if run != nil {
			path = run.Path
		}
		if err := spec.Target.Snapshot.Foresee(ctx, path); err != nil {
			return nil, err
		}
	}
	var last record.Coordinator
	if run != nil {
		if last, err = run.Coordinator(); err != nil {
			return nil, err
		}
		if status, err := run.Status(); err == nil && status.Live() {
			zerolog.Ctx(ctx).Warn().Msgf("The run %s is live, so its unfinished tasks are listed too.", run.ID())
		}
	}
	return graph.Explain(ctx, spec.plans(), func() (*graph.Past, error) { return graph.ReadPast(run) }, spec.graphOptions(run, last.Number+1))
}

// beginFlow plans the run. A usage error says that it cannot work, and that nothing was changed.
func (c *Coordinator) beginFlow(ctx context.Context) error {
	f := &flow{c: c, log: zerolog.Ctx(ctx), byStage: make([]*lane, len(c.stages))}
	f.formLanes()
	// Jobs that would get in the way are ended first, and what they leave changes the plan.
	for again := true; again; {
		if err := f.plan(ctx); err != nil {
			return err
		}
		var err error
		if again, err = f.endHarmfulJobs(ctx); err != nil {
			return err
		}
	}
	f.dropOmitted()
	if err := errors.Join(f.claimTargets(ctx), c.lead.MarkFormat2()); err != nil {
		return err
	}
	for _, s := range c.stages {
		counts := f.graph.Count(s.index)
		s.lane.expected = s.lane.expected.Plus(record.Counts{Succeeded: counts[graph.UpToDate], Pending: counts[graph.Waiting] + counts[graph.Ready]})
		c.before += counts[graph.UpToDate]
	}
	c.flow = f
	return f.saveOutlooks()
}

// saveOutlooks tells onlookers of the stages whose tasks wait, as their runs show nothing of that until they start.
func (f *flow) saveOutlooks() error {
	var outlooks []record.Outlook
	for _, s := range f.c.stages {
		counts := f.graph.Count(s.index)
		if counts[graph.Waiting] == 0 || !f.c.isPipeline() {
			continue
		}
		o := record.Outlook{Stage: s.Name, Turn: f.c.lead.Number, UpToDate: counts[graph.UpToDate], Waiting: counts[graph.Waiting] + counts[graph.Ready]}
		if s.lane.before != nil {
			o.Before = s.lane.before.Coordinator.Number
		}
		var kept record.Ranges
		for t := range f.graph.Tasks(s.index) {
			if t.State() != graph.UpToDate {
				continue
			}
			if dir, id, _ := t.Record(); dir == s.lane.dir {
				kept.Add(id)
			}
		}
		o.Kept = o.Kept.Union(kept)
		outlooks = append(outlooks, o)
	}
	if len(outlooks) == 0 {
		return nil
	}
	return f.c.lead.SaveOutlooks(outlooks)
}

// formLanes gives each stage its lane. Packed stages with the same settings share one, and so their jobs.
func (f *flow) formLanes() {
	for i, s := range f.c.stages {
		at := -1
		if cfg, err := s.strategy.Check(s.Config); err == nil && s.onCluster() && cfg.Pack > 0 && cfg.MaxFailures == 0 && !s.Apart {
			at = slices.IndexFunc(f.lanes, func(l *lane) bool { return !l.host().Apart && reflect.DeepEqual(l.host().Config, s.Config) })
		}
		if at < 0 {
			at, f.lanes = len(f.lanes), append(f.lanes, newLane(f))
		}
		s.index, s.lane, f.byStage[i] = i, f.lanes[at], f.lanes[at]
		s.lane.members = append(s.lane.members, &member{stage: s})
	}
}

// plan makes the graph from the record as it stands.
func (f *flow) plan(ctx context.Context) (err error) {
	c := f.c
	for _, l := range f.lanes {
		if err := l.lookBack(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	opts := c.spec.graphOptions(c.run, c.lead.Number)
	opts.Changed = func(stage int) { f.noteNews(f.byStage[stage]) }
	f.graph, err = graph.New(ctx, c.spec.plans(), func() (_ *graph.Past, err error) {
		f.past, err = graph.ReadPast(c.run)
		return f.past, err
	}, opts)
	if err != nil {
		return err
	}
	return f.leaveOutGivenUp()
}

// dropOmitted takes the stages that are not to run out of the run.
func (f *flow) dropOmitted() {
	omitted := func(s *stage) bool { return f.graph.Omitted(s.index) }
	for _, s := range f.c.stages {
		if s.saved.Needs = f.graph.Upstream(s.index); omitted(s) {
			f.byStage[s.index] = nil
		}
	}
	f.c.stages = slices.DeleteFunc(f.c.stages, omitted)
	for _, l := range f.lanes {
		l.members = slices.DeleteFunc(l.members, func(m *member) bool { return omitted(m.stage) })
	}
	f.lanes = slices.DeleteFunc(f.lanes, func(l *lane) bool { return len(l.members) == 0 })
}

// claimTargets refuses to write what another live run may be writing.
func (f *flow) claimTargets(ctx context.Context) error {
	if !slices.ContainsFunc(f.c.stages, func(s *stage) bool { return !f.graph.Done(s.index) }) && !f.c.spec.Wishes.Adopt {
		return nil
	}
	// Each claims before it looks, so of two that start at once, at least one sees the other.
	if err := f.c.lead.ClaimTargets(f.graph.Targets()); err != nil {
		return err
	}
	for _, rival := range f.c.run.Rivals() {
		if last, err := rival.Coordinator(); err != nil || last.Deleting {
			continue
		}
		status, err := StatusOf(ctx, rival)
		if err != nil || !status.Live() {
			continue
		}
		targets, _ := rival.Targets() // with none it writes nothing
		if path := f.graph.Uses(targets); path != "" {
			return usage.Errorf("the run %s is live, and writes %s too\nwait for it: jobfan wait %[1]s\nor stop it:  jobfan cancel %[1]s", rival.ID(), path)
		}
	}
	return nil
}

// noteNews has the next update look at a lane, which may be nil.
func (f *flow) noteNews(l *lane) {
	if l != nil && !l.hasNews {
		l.hasNews, f.withNews = true, append(f.withNews, l)
	}
}

// start lets the lanes go that have something to do. The end of ctx halts the flow.
func (f *flow) start(ctx context.Context) (unwatch func() bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		f.noteNews(l)
	}
	f.update()
	return context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.halt()
	})
}

// update acts on what the graph has decided. It needs f.mu.
func (f *flow) update() {
	if err := f.graph.Sweep(); err != nil {
		f.log.Warn().Msgf("cannot delete a temporary file: %v", err)
	}
	for _, l := range f.withNews {
		l.takeNews()
	}
	if f.ready == 0 && !f.over {
		f.graph.Conclude()
		f.over, f.withNews = true, slices.Clone(f.lanes)
	}
	for _, l := range f.withNews {
		l.hasNews = false
		l.startOrWake()
	}
	f.withNews = f.withNews[:0]
}

// halt starts nothing more. It needs f.mu.
func (f *flow) halt() {
	f.halted, f.over = f.halted || !f.over, true
	for _, l := range f.lanes {
		l.startOrWake()
	}
}

// stopOthers halts the flow for a lane whose engine stops its own tasks, and stops those of the others. It needs f.mu.
func (f *flow) stopOthers(own *lane, reason error) {
	f.halt()
	for _, l := range f.lanes {
		if l != own && l.stop != nil {
			l.stop(record.Cancellation(reason))
		}
	}
}

// conclude says what has run and why, and then lets the watchers have their last word.
func (f *flow) conclude() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, s := range f.c.stages {
		notes := []string{f.graph.Summary(s.index)}
		if i == len(f.c.stages)-1 {
			notes = append(notes, f.graph.Remarks()...)
		}
		for _, note := range slices.DeleteFunc(notes, func(note string) bool { return note == "" }) {
			f.log.Log().Msg(note)
			f.c.mu.Lock()
			s.saved.Notes = append(s.saved.Notes, record.Text(note))
			f.c.mu.Unlock()
		}
	}
	for _, s := range f.c.stages {
		if m := s.lane.member(s.index); m.watcher != nil && m.outcome != nil {
			m.watcher.Ended(*m.outcome)
		}
	}
}

// savePast spares the next coordinator the journals, unless jobs may still add to them,
// or it has to learn from them that files may be slow to show.
func (f *flow) savePast() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.ContainsFunc(f.lanes, func(l *lane) bool { return len(l.unseen) > 0 || (l.lead != nil && len(l.lead.Submissions()) > 0) }) {
		return
	}
	if err := f.past.Save(f.c.lead); err != nil {
		f.log.Info().Msgf("The next run will read the whole record, as its digest was not saved: %v.", err)
	}
}

// storedPlan returns the plan of a plain run from its list.
func storedPlan(lead *record.Lead) (*graph.Stage, error) {
	plan, reader := &graph.Stage{Stored: []record.Task{}}, lead.Past.Reader()
	for standing := range lead.Past.Tasks() {
		t, err := reader.Task(standing.Task)
		if err != nil {
			return nil, fmt.Errorf("cannot go on with the run: %w", err)
		}
		if t.Files == nil {
			return nil, nil
		}
		if len(t.Resources) > 0 {
			t.Resources = resource.Merge(t.Resources, lead.Resize)
		}
		plan.Stored = append(plan.Stored, t)
	}
	return plan, nil
}

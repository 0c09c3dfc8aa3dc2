package live

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// A Watcher follows one run. It keeps about 20 bytes for each task, and serves one goroutine.
type Watcher struct {
	run *record.Run
	top *tracker
	// trackers holds those of the stages' runs by their Dir, which stages may share.
	trackers map[string]*tracker
	stages   map[string]*stageWatch
}

// Watch returns a watcher that has read nothing yet.
func Watch(run *record.Run) *Watcher {
	return &Watcher{run: run, top: track(run), stages: map[string]*stageWatch{}}
}

// Look reads what is new, which the first time is the whole record.
func (w *Watcher) Look() (*View, error) {
	if err := w.top.update(); err != nil {
		return nil, err
	}
	status, stages := w.top.Status, w.run.Stages()
	if err := w.follow(stages); err != nil {
		return nil, w.run.OrDeleted(err)
	}
	trustRecord(status)
	v := &View{At: time.Now(), Paused: status.Paused(), Complete: status.Complete(), Error: status.Fatal(), Steering: status.Steering()}
	var outlooks map[string]record.Outlook
	if len(stages) == 0 {
		stages = []record.Stage{{}}
	} else if w.run.HasFormat2() {
		outlooks = w.run.Outlooks()
	}
	for _, s := range stages {
		if s.State == record.Running && !status.Coordinator.MayLive() {
			s.State = record.Pending
		}
		stage := Stage{StageStatus: record.StageStatus{Stage: s}}
		if outlook, planned := outlooks[s.Name]; planned {
			stage.Counts = outlook.Counts(status.Ended())
		} else if own := w.stages[s.Name]; own != nil {
			if err := own.look(v, &stage, status.Coordinator); err != nil {
				return nil, w.run.OrDeleted(err)
			}
		}
		if v.Stages, v.Counts = append(v.Stages, stage), v.Counts.Plus(stage.Counts); s.Name != "" {
			status.Stages = append(status.Stages, stage.StageStatus)
		}
	}
	if v.State = status.State(v.Counts); len(status.Stages) == 0 {
		v.Stages[0].State = v.State
	}
	slices.SortStableFunc(v.Running, func(a, b Task) int { return a.Began.Compare(b.Began) })
	slices.SortStableFunc(v.Failures, func(a, b Failure) int { return cmp.Compare(b.weight(), a.weight()) })
	v.Waits = w.waits(v)
	return v, nil
}

func (f Failure) weight() int {
	if f.Cause == "" {
		return 0
	}
	return f.Tasks.Count()
}

// follow reads on in the runs that the stages have now, and forgets the others.
func (w *Watcher) follow(stages []record.Stage) error {
	if len(stages) == 0 {
		w.watchStage("", w.top)
		return nil
	}
	earlier, current := w.trackers, map[string]*tracker{}
	for _, s := range stages {
		if s.Dir == "" {
			continue
		}
		if current[s.Dir] == nil {
			t := earlier[s.Dir]
			if t == nil {
				run, err := w.run.OpenStage(record.Stage{Dir: s.Dir})
				if err != nil {
					return err
				}
				t = track(run)
			}
			if err := t.update(); err != nil {
				return err
			}
			current[s.Dir] = t
		}
		w.watchStage(s.Name, current[s.Dir])
	}
	w.trackers = current
	maps.DeleteFunc(w.stages, func(name string, _ *stageWatch) bool {
		return !slices.ContainsFunc(stages, func(s record.Stage) bool { return s.Name == name && s.Dir != "" })
	})
	return nil
}

func (w *Watcher) watchStage(name string, t *tracker) {
	if s := w.stages[name]; s == nil || s.tracker != t {
		w.stages[name] = &stageWatch{name: name, tracker: t}
	}
}

// Output is what a task's last attempt has printed so far.
type Output struct {
	record.Standing
	Stdout, Stderr record.Output
}

// Output returns that of a task, as of the last Look.
func (w *Watcher) Output(stage string, task int) (Output, error) {
	s := w.stages[stage]
	if s == nil {
		return Output{Standing: record.Standing{Task: task, State: record.Pending}}, nil
	}
	last, err := s.Last(task)
	out := Output{Standing: s.Standing(task)}
	if last.End != nil {
		out.Stdout, out.Stderr = s.run.Outputs(last.End.Printed)
	} else if news := s.printed[task]; last.Start != nil && news.Attempt == last.Start.Attempt {
		out.Stdout, out.Stderr = s.run.Outputs(news.Printed)
	}
	return out, err
}

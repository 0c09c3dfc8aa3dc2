package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

type logsFlags struct {
	common
	choice taskChoice
	// tasks are those that it names, once they are known.
	tasks   record.TaskSet
	attempt int
	follow  bool
	stage   string
	print   printer.Options
	// whole returns the status of the run that was named, which may be a pipeline.
	whole func(context.Context) (*record.Status, error)
}

func logsCommand(con *console.Console) *command {
	f := &logsFlags{common: common{con: con}, print: printer.Options{Echoed: true}}
	fs := f.flagSet()
	fs.StringVar(&f.stage, "stage", "", "print only a pipeline's stage `NAME`")
	f.choice.register(fs, "print only the tasks in this `LIST`, such as 5,7-9,liver")
	fs.Var(options.Positive(&f.attempt), "attempt", "with --task, print attempt `N` and not the last")
	fs.BoolVar(&f.follow, "follow", false, "go on printing lines as they come, until the run or the task ends")
	options.Alias(fs, "f", "follow")
	fs.BoolVar(&f.print.Tag, "tag", false, tagHelp)
	return &command{
		name: "logs", summary: "print what the tasks of a run printed", synopsis: "[flags] [RUN]",
		about:    "Prints the tasks' stdout to stdout and their stderr to stderr, in order.\n" + aboutRun,
		examples: [2]string{"jobfan logs --follow --task 7", "jobfan logs --tag 20260114-093012-5f3a9c 2>&1 | grep -i error"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "stage task attempt follow tag"}, commonGroup),
		action: f.show,
	}
}

func (f *logsFlags) show(ctx context.Context, operands []string) error {
	if f.attempt != 0 && len(f.choice) == 0 {
		return usage.Errorf("--attempt needs --task, as each task has its own")
	}
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	if f.follow {
		defer record.RideOut(ctx, run.Path)()
		defer coordinator.Onlooker{Run: run, Output: true, Printing: f.con.Printing}.Watch(ctx)()
	}
	if f.stage == "" { // a stage that is named may not have its tasks yet
		if f.stage, f.tasks, err = f.choose(run, "", f.choice); err != nil {
			return err
		}
	}
	if f.whole = coordinator.Follow(run); !f.follow { // which need not wait for Slurm
		f.whole = func(context.Context) (*record.Status, error) { return run.Status() }
	}
	// Stages are printed one after another, and with --follow as they come to have a run.
	for shown := map[[2]string]bool{}; ; time.Sleep(200 * time.Millisecond) {
		status, err := f.whole(ctx)
		if err != nil {
			return err
		}
		parts, err := partsOf(run, f.stage)
		if err != nil {
			return err
		}
		if len(parts) == 0 && len(f.choice) > 0 && (!f.follow || !status.Led()) {
			return noTasksYet()
		}
		for _, p := range parts {
			key := [2]string{p.Stage.Name, p.Run.Path} // stages may share a run
			if !shown[key] && (!f.follow || p.Stage.State != record.Pending || !status.Live()) {
				if shown[key], err = true, f.showTasks(ctx, run, p); err != nil {
					return err
				}
			}
		}
		if !f.follow || len(status.Stages) == 0 || !status.Led() || (f.stage != "" && len(shown) > 0) {
			return nil
		}
	}
}

func (f *logsFlags) showTasks(ctx context.Context, whole *record.Run, p record.Part) error {
	run := p.Run
	history, err := run.History()
	if err != nil {
		return err
	}
	if len(f.tasks) == 0 {
		if _, f.tasks, err = f.choose(whole, f.stage, f.choice); err != nil {
			return err
		}
	}
	if err := f.checkListed(whole, p, history.Listed(), f.tasks); err != nil {
		return err
	}
	if f.follow || f.attempt != 0 {
		return explainGone(f.followRun(ctx, p, history, tasksOf(whole, p, history)))
	}
	partial, err := partialOutput(run, history.Status)
	if err != nil {
		return err
	}
	f.print.Dropped = true
	out, reader := printer.New(f.con, run, f.print), history.Reader()
	for t := range history.Tasks() {
		if len(f.tasks) > 0 && !f.tasks.Has(t.Task) {
			continue
		}
		r, err := history.Result(reader, t.Task)
		if err != nil {
			return err
		}
		if printed, ok := partial[t.Task]; ok {
			r.Stdout, r.Stderr = run.Outputs(printed)
		}
		if err := out.Print(r); err != nil {
			return explainGone(err)
		}
		if len(f.tasks) > 0 {
			f.explain(r, t.State)
		}
	}
	return out.Close()
}

func explainGone(err error) error {
	if errors.Is(err, record.ErrOutputGone) {
		return fmt.Errorf("%w\na local run with no name that succeeds keeps only the first %s that its tasks wrote, "+
			"and one that reads a stream keeps none once it has printed %s", err, humanize.Bytes(keptOutput), humanize.IBytes(keptStream))
	}
	return err
}

// tasksOf returns a test for the tasks of a part, also those that it is yet to get.
// The journals of a graph also hold tasks that newer ones have replaced, and those of other stages.
func tasksOf(whole *record.Run, p record.Part, history *record.History) func(task int) bool {
	own, known := history.Listed(), 0
	if !p.Stage.Shared {
		// A graph's stage may have no tasks left to tell by.
		isGraph := p.Run.DeclaresFiles(history.Status) || (len(own) == 0 && p.Run.HasFormat2())
		return func(task int) bool {
			return !isGraph || own.Has(task) || history.Standing(task).Attempts == 0
		}
	}
	return func(task int) bool {
		if task <= known {
			return own.Has(task)
		}
		known = task
		for _, s := range whole.Stages() {
			if s.Dir == p.Stage.Dir && len(s.Tasks) > 0 {
				if known = max(known, s.Tasks[len(s.Tasks)-1][1]); s.Name == p.Stage.Name {
					own = s.Tasks
				}
			}
		}
		return own.Has(task)
	}
}

// followRun prints the chosen attempts from the journals, and with --follow waits for more.
func (f *logsFlags) followRun(ctx context.Context, p record.Part, history *record.History, isOwn func(task int) bool) error {
	for task := range f.tasks.All() {
		if made := history.Standing(task).Attempts; f.attempt > made && !f.follow {
			return usage.Errorf("task %d has had %s", task, units.Count(made, "attempt"))
		}
	}
	out := printer.NewFollower(f.con, p.Run, history.Reader(), f.print, func(task, attempt int) bool {
		if f.attempt != 0 {
			return f.tasks.Has(task) && attempt == f.attempt
		}
		return (f.tasks.Has(task) || (len(f.tasks) == 0 && isOwn(task))) && attempt >= history.Standing(task).Attempts
	})
	for began := time.Now(); ; time.Sleep(clock.Pause(began, time.Second)) {
		// In this order, all that was printed before the end is read.
		status, live, err := f.statusOf(ctx, p)
		if err != nil {
			return err
		}
		if err := out.Poll(); err != nil {
			return err
		}
		if !f.follow || f.chosenEnded(status) || !live {
			return out.Close()
		}
	}
}

// chosenEnded reports whether tasks were chosen, and no more is to come of them.
func (f *logsFlags) chosenEnded(status *record.Status) bool {
	for task := range f.tasks.All() {
		t := status.Standing(task) // one that is cancelled while it waits leaves no entry
		if !status.Settled(task) && t.State != record.Cancelled && (f.attempt == 0 || t.Attempts <= f.attempt) {
			return false
		}
	}
	return len(f.tasks) > 0
}

// statusOf returns the status of a run or a stage, and whether more may come of it.
// A stage is led by its pipeline's coordinator, or by the one that is to follow.
func (f *logsFlags) statusOf(ctx context.Context, p record.Part) (status *record.Status, live bool, err error) {
	whole, err := f.whole(ctx)
	if status = whole; err == nil && p.Stage.Name != "" {
		status, err = p.Run.Status()
	}
	if err != nil {
		return nil, false, err
	}
	// The run of a stage in a graph can outlast it: for other stages, or to make temporary files again.
	if p.Run.HasFormat2() && slices.ContainsFunc(whole.Stages, func(s record.StageStatus) bool { return s.Name == p.Stage.Name && s.State == record.Succeeded }) {
		return status, false, nil
	}
	return status, status.HasJobs() || (whole.Led() && !status.Ended()), nil
}

// partialOutput returns what was printed by the attempts that have not ended.
func partialOutput(run *record.Run, status *record.Status) (map[int]record.Printed, error) {
	partial := map[int]record.Printed{}
	if status.Ended() {
		return partial, nil
	}
	err := run.Follow().Poll(func(e record.Entry) {
		if e.Output == nil {
			return
		}
		if t := status.Standing(e.Output.Task); t.Attempts == e.Output.Attempt && (t.State == record.Running || t.State == record.Pending) {
			partial[t.Task] = e.Output.Printed
		}
	})
	return partial, err
}

// explain says what a task's output does not: that there is more to come, or
// why there is none.
func (f *logsFlags) explain(r executor.Result, state record.State) {
	stderr, _ := r.Stderr.(record.Output)
	_, own := record.Locate(record.Output{}, stderr).SplitEchoed() // a worker's log does not say how it ended
	switch {
	case state == record.Pending || state == record.Running:
		f.con.Sayf("task %d is %s", r.Number, state)
	case r.Err != nil && own.Size() == 0:
		f.con.Sayf("task %d: %v", r.Number, r.Err)
	}
}

// Package graph decides which tasks are ready, which are up to date, and why the
// others are not. It runs nothing.
//
// [New] plans the stages and decides all that it can. The caller takes the
// [Graph.News] of each stage, runs the tasks that are [Ready], and gives their
// ends to [Graph.Finish], which decides more. [Explain] does the same with
// pretended ends. A [Past] is what earlier attempts have done to the files.
//
// A Graph is not safe for concurrent use.
package graph

import (
	"context"
	"iter"
	"slices"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// defaultHashLimit is the size of the largest file that is hashed.
const defaultHashLimit = 1 << 30

// A Stage says what the tasks of a stage are.
type Stage struct {
	Name string
	// Where is the file and line that errors begin with.
	Where string
	Needs []string
	From  string

	Scatter, Temporary, AllowFailures bool
	// Spec lacks its From. Globs holds the patterns of those of its sources that are globs, by their index.
	Spec  input.Spec
	Globs map[int][]string
	Setup []string
	// Wrap, unless it is nil, changes each task's command.
	Wrap func(args []string) []string
	// Admit, unless it is nil, returns an error for a task's own resources that cannot work.
	Admit func(resources map[string]string) error
	// Stored, unless it is nil, takes the place of Spec.
	Stored []record.Task
}

// Options are what a user may ask beyond the stages.
type Options struct {
	// Redo holds STAGE or STAGE:column=value, and RedoAll stands for every stage. Both
	// are for the tasks that have not run since the turn Since began.
	Redo    []string
	RedoAll bool
	Since   int
	// Until names the last stage to run.
	Until string
	// Adopt takes files that exist as up to date.
	Adopt       bool
	KeepPartial bool
	// HashLimit is 1 GiB if it is 0, and negative for no hashes.
	HashLimit int64

	// Turn is the number of the coordinator.
	Turn int
	// Rivals, unless it is nil, returns what other runs have done in the same directory.
	Rivals func() []*Past
	// Changed, unless it is nil, is told the index of a stage that has news, or may be done.
	Changed func(stage int)
}

// A Graph is the tasks of some stages, and what each waits for.
type Graph struct {
	ctx  context.Context
	opts Options
	past *Past

	stages  []*stage
	files   map[string]*file
	workDir string
	// holdsWritten has each directory in which a task writes, and one such file.
	holdsWritten map[string]*file
	writesDirs   bool

	// due holds the tasks that wait for nothing, and are yet to be decided.
	due []*Task
	// spent holds the tasks whose temporary files may be of no more use.
	spent     []*Task
	unplanned int
	// epoch rises whenever a task has ended, which may be hours after files were looked at.
	epoch int32
	// anyLeftOut spares most graphs the search for inputs to leave out.
	anyLeftOut bool
	// backward says that some task waits for one that was planned after it, so that there may be a cycle.
	backward   bool
	planned    int32
	pretending bool

	noted
	// standing counts the files of the past that are known to be up to date. If that is all, none is an orphan.
	standing int
}

// A stage is a Stage and how far it has come.
type stage struct {
	Stage
	index  int
	needs  []*stage
	parent *stage
	// upstream holds the stages for which some task of it waits.
	upstream map[*stage]bool
	// start is done once its inputs can be listed, and end once all its tasks are.
	start, end *Task

	form *input.Form
	// own holds the inputs of its own sources, if it has a parent too.
	own    [][]string
	params string
	setup  uint64
	redo   []func(cells []string) bool
	tasks  []*Task
	news   []*Task
	// repeats counts the tasks that write nothing, by their content.
	repeats  map[string]int
	admitted map[string]bool

	planned, omitted bool
	// vague says that some of the paths that it writes are known only as it runs. They match its shapes.
	vague  bool
	shapes []string
	// In a pretended run, unsure says that it may write more than is known, and unlisted that it may have more tasks.
	unsure, unlisted bool
	// revived holds the stages whose temporary files it has had made again for those.
	revived map[*stage]bool
	// known counts its tasks, open those that are not resolved, and waiting those that are not even ready.
	known         int32
	open, waiting int
	// leftOut counts those that have lost all their inputs, and adopted those whose files were taken as they are.
	leftOut, adopted int
	version          uint64
	err              error
}

// A State is how far a task has come.
type State uint8

// From UpToDate on, a task is resolved: those that wait for it may go on.
const (
	Waiting State = iota
	Ready
	Failed
	UpToDate
	Succeeded
	// LeftOut is a failure that is allowed, a dropped task, or one that has lost its inputs to those.
	LeftOut
	// Replaced is a task whose inputs have turned out otherwise. Others have taken its place.
	Replaced
)

// A Task is a node of the graph.
type Task struct {
	// Number is the caller's: the task's number in the record. The graph sets it
	// to 0 when a task that has succeeded must run again.
	Number int
	// Index counts the tasks of its stage from 0, in the order in which they became known.
	Index int32
	order int32

	stage *stage
	rows  []row
	// writes holds its targets, and then the files that its patterns have matched.
	reads, writes []*file
	recipe        recipe
	// entry is its last success, once it is resolved.
	entry *entry
	more  *extras

	// followers wait for it, and it waits for so many others.
	followers []*Task
	unmet     int32
	state     State
	why       reason
	subject   string

	// late says that it only stands in for tasks whose inputs are not known yet.
	late bool
	// unknown says that a pretended run cannot tell what it would be, or would write.
	unknown bool
	// counted says that its stage's end has stopped waiting for it.
	counted bool
}

// extras holds the fields that most tasks of a large graph do without.
type extras struct {
	// heirs have taken its place, and it has taken that of forerunner.
	heirs      []*Task
	forerunner *Task
	stored     *record.Task
	// names stand in for the paths of a task that writes none.
	names  []string
	repeat int
	basis  uint64

	// holds are the tasks whose temporary files it keeps from being deleted, and so many keep its own.
	holds  []*Task
	unread int
	// read says that it has readers at all, gone that its files are deleted, and remake that they are to be made again.
	read, gone, remake bool
}

// extras returns t.more, which it makes if need be.
func (t *Task) extras() *extras {
	if t.more == nil {
		t.more = &extras{}
	}
	return t.more
}

// A row is one input of a task.
type row struct {
	cells []string
	// from is the task that it is made from, and only the one of its files that a scatter gives it.
	from *Task
	only *file
}

// A file is a path that some task reads or writes.
type file struct {
	path   string
	writer *Task
	// now is what it counts as. Once its writer is resolved, that is so for good.
	now    stamp.Stamp
	origin uint64
	// looked is the epoch in which now was taken, or 0.
	looked int32
	// output is its index in the Writes of its writer's stage.
	output uint16
	// dir says that it is declared as a directory, and inside that it lies in one which its writer writes.
	dir, inside bool
	// pattern says that path is one, and matched that it was found by one.
	pattern, matched bool
	// read says that a task reads it, and taken that one has done so as if nothing wrote it.
	read, taken bool
	// vouched says that now is its writer's word.
	vouched bool
}

// New plans the stages. A usage error says that they cannot work, and then nothing has been changed.
func New(ctx context.Context, stages []Stage, past func() (*Past, error), opts Options) (*Graph, error) {
	g, err := begin(ctx, stages, past, opts)
	if err != nil || g.unplanned == 0 {
		return g, err
	}
	// Stages whose inputs are listed later are checked now, as far as things stand.
	quiet := slices.Clone(stages)
	for i := range quiet {
		quiet[i].Spec.Warn = nil
	}
	opts.Changed = nil
	_, err = Explain(ctx, quiet, func() (*Past, error) { return g.past, nil }, opts)
	return g, err
}

// State returns how far the task has come.
func (t *Task) State() State { return t.state }

// Stage returns the index of its stage.
func (t *Task) Stage() int { return t.stage.index }

func (t *Task) resolved() bool { return t.state >= UpToDate }

// Record returns the run's directory and the number of the success that makes the
// task up to date, and whether that printed. The number is 0 if the files were only adopted.
func (t *Task) Record() (dir string, number int, printed bool) {
	return t.entry.dir, int(t.entry.id), t.entry.printed
}

// News returns the tasks of a stage that have become known, ready or resolved since the last call. One may come twice.
func (g *Graph) News(stage int) []*Task {
	s := g.stages[stage]
	news := s.news
	s.news = nil
	return news
}

func (g *Graph) announce(t *Task) {
	if s := t.stage; !t.late && (len(s.news) == 0 || s.news[len(s.news)-1] != t) {
		s.news = append(s.news, t)
	}
	g.changed(t.stage)
}

func (g *Graph) changed(s *stage) {
	if g.opts.Changed != nil {
		g.opts.Changed(s.index)
	}
}

// Tasks yields the tasks of a stage that are known, in the order of its inputs.
func (g *Graph) Tasks(stage int) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for t := range standing(g.stages[stage].tasks) {
			if !t.late && !yield(t) {
				return
			}
		}
	}
}

// standing yields the tasks, with their heirs in place of those that were replaced.
func standing(tasks []*Task) iter.Seq[*Task] {
	var walk func([]*Task, func(*Task) bool) bool
	walk = func(tasks []*Task, yield func(*Task) bool) bool {
		for _, t := range tasks {
			if (t.state == Replaced && !walk(t.more.heirs, yield)) || (t.state != Replaced && !yield(t)) {
				return false
			}
		}
		return true
	}
	return func(yield func(*Task) bool) { walk(tasks, yield) }
}

// Done reports whether all tasks of a stage are resolved.
func (g *Graph) Done(stage int) bool {
	s := g.stages[stage]
	return s.end.resolved() && s.open == 0
}

// AllReady reports whether no task of a stage waits for another.
func (g *Graph) AllReady(stage int) bool {
	return g.stages[stage].planned && g.stages[stage].waiting == 0
}

// Closed reports whether a stage is done, and none of its tasks can be called on again.
func (g *Graph) Closed(stage int) bool { return g.Done(stage) && !g.stages[stage].Temporary }

// Omitted reports whether Options.Until leaves a stage out.
func (g *Graph) Omitted(stage int) bool { return g.stages[stage].omitted }

// Err returns why not all tasks of a stage could be made, or nil.
func (g *Graph) Err(stage int) error { return g.stages[stage].err }

// Upstream returns the names of the stages for which tasks of a stage wait.
func (g *Graph) Upstream(stage int) (names []string) {
	for _, other := range g.stages {
		if g.stages[stage].upstream[other] {
			names = append(names, other.Name)
		}
	}
	return names
}

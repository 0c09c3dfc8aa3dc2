package graph

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/outputs"
)

// A Past knows, for each path, the attempt that wrote it last. It is the fold of a
// run's journals, and of those of its stages, which can be read in any order.
type Past struct {
	run  *record.Run
	last map[string]lastWrite
	// bookmarks say how far the journals have been folded in, by the run's directory.
	bookmarks map[string]record.Bookmark
	// changed says that it is worth saving.
	changed bool
}

// A lastWrite is an attempt, and the index of a path among the files that it left, or -1.
type lastWrite struct {
	entry *entry
	file  int
}

// An entry is the latest that is known of the attempts at one task.
type entry struct {
	// dir and id find the task in the record.
	dir               string
	id, attempt, turn int32
	at                record.Micros
	// ended says that it is from an End, and succeeded and printed what that says.
	ended, succeeded, printed bool
	// killed says that it died with its coordinator, and its files were surveyed only later, when the user may have added some.
	killed bool
	// fresh says that a job has made it, and no coordinator has looked at its files since.
	fresh bool

	stage, params string
	recipe        recipe
	basis, origin uint64
	// names are its targets, unless wrote has them all.
	names        []string
	reads, wrote []record.File
}

// A recipe holds hashes of a task's command, env, chdir, setup and container.
type recipe [5]uint64

func recipeOf(t *record.Task, setup uint64) recipe {
	command := hashOf(t.Args...)
	if t.Input != nil {
		command = hashOf(fmt.Sprint(command), t.Func, string(t.Input), string(t.Parameters))
	}
	r := recipe{command, hashOf(t.Env...), 0, setup, 0}
	if t.Dir != "" {
		r[2] = hashOf(t.Dir)
	}
	if t.Container != "" {
		r[4] = hashOf(t.Container)
	}
	return r
}

// hashOf returns 0 for no words. Runs store these hashes, so they can never change.
func hashOf(words ...string) uint64 {
	if len(words) == 0 {
		return 0
	}
	var room [256]byte
	text := room[:0]
	for _, word := range words {
		text = append(binary.AppendUvarint(text, uint64(len(word))), word...)
	}
	return xxhash.Sum64(text)
}

// A task that writes nothing has two names in place of paths, which no path can be.
// It is found by its content, and is overtaken by whatever next runs for its input.

func contentName(stage string, r recipe, reads []string, repeat int) string {
	return fmt.Sprintf("\x00c%x", hashOf(append([]string{stage, fmt.Sprint(r, repeat)}, reads...)...))
}

func inputName(stage string, labels []string, repeat int) string {
	return fmt.Sprintf("\x00i%x", hashOf(append([]string{stage, fmt.Sprint(repeat)}, labels...)...))
}

const paramSeparator = "\x00"

func joinParams(params []string) string { return strings.Join(params, paramSeparator) }

func splitParams(joined string) (params []record.Text) {
	for pair := range strings.SplitSeq(joined, paramSeparator) {
		if pair != "" {
			params = append(params, record.Text(pair))
		}
	}
	return params
}

func textsOf(texts []record.Text) (words []string) {
	for _, text := range texts {
		words = append(words, string(text))
	}
	return words
}

// entryOf returns what a stored task with Files says of its attempts.
func entryOf(t *record.Task) *entry {
	files := t.Files
	e := &entry{stage: string(files.Stage), params: joinParams(textsOf(files.Params)), recipe: recipeOf(t, files.Setup)}
	for _, target := range files.Writes {
		e.names = append(e.names, string(target.Path))
	}
	if len(e.names) == 0 {
		e.names = []string{contentName(e.stage, e.recipe, textsOf(files.Reads), files.Repeat), inputName(e.stage, t.Labels, files.Repeat)}
	}
	return e
}

func (t *Task) newEntry(dir string, end *record.End) *entry {
	e := &entry{stage: t.stage.Name, params: t.stage.params, recipe: t.recipe, names: t.names()}
	e.learn(dir, end)
	e.fresh = end.Job != ""
	return e
}

// learn completes an entry from an attempt, which has no State if it has only started.
func (e *entry) learn(dir string, end *record.End) {
	e.dir, e.id, e.attempt, e.at = dir, int32(end.Task), int32(end.Try.Attempt), end.At
	e.ended, e.succeeded, e.printed = end.State != "", end.State == record.Succeeded, len(end.Stdout) > 0
	e.turn, e.basis, e.origin = int32(end.Seen.Turn), end.Seen.Basis, end.Seen.Origin
	e.reads, e.wrote = end.Seen.Reads, end.Wrote
	if slices.EqualFunc(e.names, e.wrote, func(name string, f record.File) bool { return name == string(f.Path) }) {
		e.names = nil
	}
}

// supersedes orders two entries for one path.
func (e *entry) supersedes(old *entry) bool {
	switch {
	case e.dir != old.dir || e.id != old.id:
		return cmp.Or(cmp.Compare(e.turn, old.turn), cmp.Compare(e.id, old.id)) > 0
	case e.succeeded || old.succeeded:
		return !old.succeeded
	}
	return e.attempt > old.attempt || (e.attempt == old.attempt && e.ended)
}

func (p *Past) add(e *entry) {
	claim := func(name string, file int) {
		if old := p.last[name].entry; old == nil || old == e || e.supersedes(old) {
			p.last[name] = lastWrite{e, file}
		}
	}
	for _, name := range e.names {
		claim(name, -1)
	}
	for i, f := range e.wrote {
		claim(string(f.Path), i)
	}
}

// writer returns the last attempt to write a path, or nil, and the file as it left it, or nil.
func (p *Past) writer(path string) (*entry, *record.File) {
	last := p.last[path]
	if last.entry == nil || last.file < 0 {
		return last.entry, nil
	}
	return last.entry, &last.entry.wrote[last.file]
}

// ReadPast returns the past of a run, which may be nil for one that is yet to be made.
func ReadPast(run *record.Run) (*Past, error) {
	p := &Past{run: run, last: map[string]lastWrite{}, bookmarks: map[string]record.Bookmark{}}
	if run == nil {
		return p, nil
	}
	p.decode(run.Made())
	return p, p.CatchUp()
}

// DirOf returns what a Past knows a run by: "." for the run itself, and else the name of a stage's directory.
func (p *Past) DirOf(run *record.Run) string {
	if run.Path == p.run.Path {
		return "."
	}
	return filepath.Base(run.Path)
}

// CatchUp folds in what the journals have gained, such as the ends of tasks that nobody has waited for.
func (p *Past) CatchUp() error {
	for _, run := range append(p.run.StageRuns(), p.run) {
		if !run.HasFormat2() {
			continue
		}
		if err := p.fold(run); err != nil {
			return err
		}
	}
	return nil
}

func (p *Past) fold(run *record.Run) error {
	dir := p.DirOf(run)
	// Only the last word on each task counts, and most are ends that follow their starts.
	latest, inJob := map[int]*record.End{}, map[int]bool{}
	follower := run.FollowFrom(p.bookmarks[dir])
	err := follower.Poll(func(e record.Entry) {
		end := e.End
		if e.Start != nil {
			end = &record.End{Attempt: *e.Start}
		}
		if end == nil || end.Seen == nil {
			return
		}
		if old := latest[end.Task]; old == nil || rank(end) > rank(old) {
			latest[end.Task], inJob[end.Task] = end, !record.IsCoordinator(e.Writer)
		}
	})
	if err != nil {
		return err
	}
	if mark := follower.Bookmark(); mark != p.bookmarks[dir] {
		p.bookmarks[dir], p.changed = mark, p.changed || len(latest) > 0
	}
	if len(latest) == 0 {
		return nil
	}
	tasks, err := run.Tasks()
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		t, err := tasks.Task(id)
		if err != nil || t.Files == nil {
			continue // a crash has cut its line, so its files count as the user's
		}
		e, end := entryOf(&t), latest[id]
		if Unsurveyed(end) {
			if e.killed = !inJob[id] && end.Job == ""; e.killed {
				end.Wrote, err = outputs.LeftBy(t.Files, end.Found, p.run.LatestLife(end))
			} else { // a job has no heartbeat, and may still run
				end.Wrote, err = outputs.Left(t.Files, end.Found)
			}
			if err != nil {
				return err
			}
		}
		e.learn(dir, end)
		e.fresh = inJob[id]
		p.add(e)
	}
	return nil
}

// rank orders what the journals say of one task.
func rank(end *record.End) int {
	const success = 1 << 40
	switch {
	case end.State == record.Succeeded:
		return success - end.Try.Attempt
	case end.Surveyed:
		return 4*end.Try.Attempt + 2
	case end.State != "":
		return 4*end.Try.Attempt + 1
	}
	return 4 * end.Try.Attempt
}

// Save brings the past up to date and stores it, which spares the next run the
// journals. No attempt may be under way, as what it leaves is not known yet.
func (p *Past) Save(lead *record.Lead) error {
	if err := p.CatchUp(); err != nil || !p.changed {
		return err
	}
	p.changed = false
	return lead.SaveMade(p.encode())
}

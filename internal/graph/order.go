package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/sys/stamp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file says what waits for what.

// wait has a task wait for another, unless that is resolved.
func (g *Graph) wait(t, first *Task) {
	if t.stage != first.stage {
		t.stage.upstream[first.stage] = true
	}
	if n := len(first.followers); first.resolved() || first == t || (n > 0 && first.followers[n-1] == t) {
		return
	}
	first.followers = append(first.followers, t)
	t.unmet++
	g.backward = g.backward || first.stage.index > t.stage.index || (first.stage == t.stage && first.order > t.order && t != t.stage.end)
}

// meet takes away one of the things that a task waits for.
func (g *Graph) meet(t *Task) {
	if t.unmet--; t.unmet == 0 {
		g.due = append(g.due, t)
	}
}

// wire has new tasks wait for all that they depend on.
func (g *Graph) wire(tasks []*Task) {
	g.lookAtAll(tasks)
	inDirs := g.writtenInReadDirs(tasks)
	for _, t := range tasks {
		s := t.stage
		t.unmet++
		s.open, s.waiting, s.end.unmet = s.open+1, s.waiting+1, s.end.unmet+1
		for _, need := range s.needs {
			g.wait(t, need.end)
		}
		for _, r := range t.rows {
			if r.from != nil {
				g.wait(t, r.from)
			}
		}
		sound := true
		for _, f := range t.reads {
			if err := g.wireRead(t, f, inDirs[f.path]); err != nil {
				sound = false
				g.fail(s, err)
			}
		}
		if g.hold(t); !t.late {
			t.Index, s.known = s.known, s.known+1
		}
		if g.announce(t); sound {
			g.meet(t)
		}
	}
}

// wireRead has a task wait for whatever writes a file, or the files within it.
func (g *Graph) wireRead(t *Task, f *file, within []*file) error {
	for _, inner := range within {
		if inner.writer == t {
			return writesIntoRead(f, inner)
		}
		if g.wait(t, inner.writer); inner.writer.stage.Temporary {
			inner.writer.extras().unread++ // for good, as deleting it would change the directory
		}
	}
	if g.findWriter(f); f.writer != nil && f.writer != t {
		g.wait(t, f.writer)
		return nil
	}
	if g.awaitVague(t, f) || len(within) > 0 {
		return nil
	}
	if f.taken = f.writer == nil; f.now.Exists() {
		return nil
	}
	return missing(t, f)
}

func writesIntoRead(dir, written *file) error {
	return usage.Errorf("it reads the directory %s and writes %s into it, so it would never be up to date: name the files that it reads, or write elsewhere", dir.path, written.path)
}

func missing(t *Task, f *file) error {
	if _, err := stamp.Take(f.path); err != nil {
		return usage.Errorf("it reads %s, which cannot be seen: %w", f.path, err)
	}
	cure := "correct the path, or declare it in the writes of the task that makes it"
	if strings.HasPrefix(f.path, "~/") {
		cure = noTilde
	} else if strings.ContainsAny(f.path, "*?") {
		cure = "reads takes no pattern, so use glob with gather, or name the directory"
	}
	reader := "it"
	if labels := t.labels(); len(labels) > 1 {
		reader = fmt.Sprintf("the task for the input %.40q", labels[:min(len(labels), 8)])
	}
	return usage.Errorf("%s reads %s, which is missing, and which nothing writes: %s", reader, f.path, cure)
}

// awaitVague has a task wait for the earlier stages that may turn out to write a file, and reports whether there are any.
func (g *Graph) awaitVague(t *Task, f *file) (found bool) {
	for _, s := range g.stages[:t.stage.index] {
		if s.isVague() && !s.end.resolved() && s.mayWrite(f) {
			g.wait(t, s.end)
			g.holdFor(t, s.end)
			found = true
		}
	}
	return found
}

// writtenInReadDirs returns, for each directory that the tasks read, the files that tasks write in it.
func (g *Graph) writtenInReadDirs(tasks []*Task) map[string][]*file {
	dirs := map[string][]*file{}
	for _, t := range tasks {
		for _, f := range t.reads {
			if f.writer == nil && (f.path == "." || g.holdsWritten[f.path] != nil) {
				dirs[f.path] = nil
			}
		}
	}
	if len(dirs) == 0 {
		return nil
	}
	for _, f := range g.files {
		if !f.written() || f.inside {
			continue
		}
		for _, dir := range slices.AppendSeq([]string{"."}, parents(f.path)) {
			if _, read := dirs[dir]; read && f.liesIn(dir) {
				dirs[dir] = append(dirs[dir], f)
			}
		}
	}
	return dirs
}

// findCycle fails the stage of a task that waits for itself, if there is one.
func (g *Graph) findCycle() {
	if !g.backward {
		return
	}
	type step struct {
		task *Task
		next []*Task
	}
	const onPath, cleared = 1, 2
	marks := map[*Task]uint8{}
	for _, s := range g.stages {
		for _, root := range slices.AppendSeq([]*Task{s.start}, standing(s.tasks)) {
			if marks[root] != 0 {
				continue
			}
			marks[root] = onPath
			for path := []step{{root, g.waitingFor(root)}}; len(path) > 0; {
				top := &path[len(path)-1]
				if len(top.next) == 0 {
					marks[top.task], path = cleared, path[:len(path)-1]
					continue
				}
				t := top.next[0]
				switch top.next = top.next[1:]; marks[t] {
				case 0:
					marks[t], path = onPath, append(path, step{t, g.waitingFor(t)})
				case onPath:
					var cycle []*Task
					for _, step := range path[slices.IndexFunc(path, func(s step) bool { return s.task == t }):] {
						cycle = append(cycle, step.task)
					}
					g.fail(t.stage, cycleError(cycle))
					return
				}
			}
		}
	}
}

// waitingFor returns the tasks that wait for t.
func (g *Graph) waitingFor(t *Task) []*Task {
	switch s := t.stage; {
	case t.resolved():
		return nil
	case t == s.end:
		return t.followers
	case t != s.start:
		return append(slices.Clip(t.followers), s.end)
	}
	waiting := []*Task{t.stage.end}
	for _, child := range g.stages {
		if child.parent == t.stage {
			waiting = append(waiting, child.start)
		}
	}
	return waiting
}

// cycleError describes tasks of which each waits for the one before it, and the first for the last.
func cycleError(cycle []*Task) error {
	const mostSteps = 6
	var steps []string
	cure := "have one of them read another file"
	for i, first := range cycle {
		t := cycle[(i+1)%len(cycle)]
		if read := slices.IndexFunc(t.reads, func(f *file) bool { return f.writer == first }); read >= 0 {
			steps = append(steps, fmt.Sprintf("%s reads %s, which %s writes", t.stage.title(), t.reads[read].path, first.stage.title()))
		} else if t.stage != first.stage {
			steps = append(steps, fmt.Sprintf("%s waits for %s", t.stage.title(), first.stage.title()))
			cure = "a stage with no from, reads or needs follows the one before it, and needs: [] frees it"
		}
	}
	if len(steps) > mostSteps {
		steps = append(steps[:mostSteps], "and so on")
	}
	return usage.Errorf("tasks wait for each other in a cycle: %s; %s", strings.Join(steps, ", and "), cure)
}

func (s *stage) title() string {
	if s.Name == "" {
		return "a task"
	}
	return s.Name
}

package record

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/sys/process"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
	Context() context.Context
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for calls that only a broken test machine makes fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRun(t *testing.T) *Run { return must(Create(t.TempDir(), "")) }

func lead(t tester, r *Run) *Lead {
	t.Helper()
	l, err := r.Lead(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = l.Leave() }) // the run may be gone by now
	return l
}

func task(name string) Task { return Task{Args: []string{name}} }

// add gives the lead a whole list, with a task for each letter.
func add(t tester, l *Lead, names string) (ids []int, done string) {
	t.Helper()
	for name := range strings.SplitSeq(names, "") {
		id, stands, err := l.Add(task(name))
		check(t, err)
		if ids = append(ids, id); stands {
			done += name
		}
	}
	l.Complete()
	check(t, l.Flush())
	return ids, done
}

// attempt returns the entries of a first attempt that prints to the segment.
func attempt(s *Segment, id int, state State, stdout string) []Entry {
	capture := s.Capture(func(Printed) {})
	w, _ := capture.Writers()
	must(io.WriteString(w, stdout))
	end := End{Attempt: Attempt{Task: id, Try: Try{Attempt: 1}}, State: state}
	end.Printed, _ = capture.Finish()
	return []Entry{{Start: &end.Attempt}, {End: &end}}
}

func text(o io.WriterTo) (string, error) {
	var b strings.Builder
	_, err := o.WriteTo(&b)
	return b.String(), err
}

// ledBy makes it look as if a process had taken the lead and never left.
func ledBy(t tester, r *Run, number int, id process.ID) {
	t.Helper()
	check(t, os.WriteFile(r.path(coordinatorName(number)), appendLine(nil, &beat{Process: &id}), fileMode))
}

// deadProcess had our pid before us.
func deadProcess() process.ID {
	id := process.Self()
	id.Start--
	return id
}

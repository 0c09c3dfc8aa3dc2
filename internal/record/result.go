package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

// Public returns the task as its submitter gave it.
func (t Task) Public() executor.Task {
	public := executor.Task{Args: t.Args, Func: t.Func, Parameters: t.Parameters, Env: t.Env, Dir: t.Dir, Resources: t.Resources, Labels: t.Labels, Label: t.Label}
	if public.Container = t.Container; t.Files != nil {
		for _, path := range t.Files.Reads {
			public.Reads = append(public.Reads, string(path))
		}
		for _, target := range t.Files.Writes {
			public.Writes = append(public.Writes, string(target.Path))
		}
	}
	if t.Input != nil {
		public.Input = t.Input
	} else if t.Stdin != nil {
		public.Input = t.Stdin
	}
	return public
}

// Filled returns the task with {#} and {%} filled in.
func (t Task) Filled(slot int) Task {
	return t.convert(func(s string) string { return latebound.Fill(s, t.ID, slot) })
}

// NeedsSize reports whether the task holds {%cpus} or {%mem}.
func (t Task) NeedsSize() bool {
	return slices.ContainsFunc(t.Args, latebound.HoldsSize) || slices.ContainsFunc(t.Env, latebound.HoldsSize) || latebound.HoldsSize(t.Dir)
}

// Sized returns the task with {%cpus} and {%mem} filled in.
func (t Task) Sized(cpus int, memory int64) Task {
	return t.convert(func(s string) string { return latebound.FillSize(s, cpus, memory) })
}

// Result returns e as the result of t, without its output. The reason, if
// there is one, says why a cancelled task was cancelled.
func (e *End) Result(t Task, reason error) executor.Result {
	if e.CPUs > 0 {
		t = t.Sized(e.CPUs, e.Memory)
	}
	t = t.Filled(e.Slot)
	if len(e.Resized)+len(e.Grown) > 0 {
		t.Resources = resource.Raise(resource.Merge(t.Resources, e.Resized), e.Grown)
	}
	r := executor.Result{
		Number: t.ID, Task: t.Public(), Attempts: e.Try.Attempt, Grown: e.Grown, Value: e.Value,
		Elapsed: e.Elapsed.Duration(), CPU: e.CPU.Duration(), MaxRSS: e.MaxRSS, PeakMemory: e.PeakMemory, Host: e.Host, SlurmJob: e.Job,
	}
	if e.Seen != nil {
		r.Why = string(e.Seen.Why)
	}
	switch e.State {
	case Failed:
		r.Err = &executor.TaskError{
			Task: t.Title(), Cause: e.Cause, ExitCode: e.ExitCode, Signal: syscall.Signal(e.Signal),
			Detail: e.Detail, SlurmJob: e.Job,
		}
	case Cancelled:
		if (reason == nil || errors.Is(reason, errUnasked)) && e.Detail != "" {
			reason = errors.New(e.Detail)
		}
		r.Err = Cancellation(reason)
	default:
	}
	return r
}

// Cancellation returns the error of a task that was cancelled for a reason, which may be nil.
func Cancellation(reason error) error {
	switch {
	case reason == nil:
		return executor.ErrCancelled
	case errors.Is(reason, executor.ErrCancelled):
		return reason
	}
	return fmt.Errorf("%w: %w", executor.ErrCancelled, reason)
}

// IsGoFunc reports whether the task is a function of this program.
func (t Task) IsGoFunc() bool { return t.Func != "" && len(t.Args) == 0 }

// Title names the task for a reader.
func (t Task) Title() string {
	const most = 200
	title := strings.Join(roster.Command(t.Args), " ")
	if input := string(t.Input[:min(len(t.Input), most)]); t.Func != "" {
		if len(t.Args) > 0 { // only its worker can read the input
			input = strings.Join(t.Labels, ", ")
		}
		title = t.Func + "(" + input + ")"
	} else if input != "" {
		title += " < " + input
	}
	if len(title) > most {
		title = strings.ToValidUTF8(title[:most], "") + "…"
	}
	if t.Stdin != nil {
		title += " < " + t.Stdin.String()
	}
	return title
}

// Size returns about how many bytes the task takes in the record.
func (t Task) Size() int {
	size := 32 + len(t.Dir) + len(t.Label) + len(t.Func) + len(t.Key) + len(t.Input) + len(t.Parameters)
	for _, words := range [...][]string{t.Args, t.Env, t.Labels} {
		for _, word := range words {
			size += len(word) + 3
		}
	}
	return size
}

// Program returns the name of what the task runs. For shell text that is its first word.
func (t Task) Program() string {
	if len(t.Args) == 0 || t.Func != "" {
		return t.Func
	}
	t.Args = roster.Command(t.Args) // a gang is known by what its members run
	if text, ok := shellText(t.Args); ok {
		first, _, _ := strings.Cut(text, " ")
		return first
	}
	return t.Args[0]
}

// shellText returns the text that a command gives to a shell, if it does.
func shellText(args []string) (text string, ok bool) {
	if n := len(args); n > 2 && args[n-2] == "-c" && strings.HasSuffix(args[0], "sh") {
		return strings.TrimSpace(args[n-1]), true
	}
	return "", false
}

// Attach gives a result the output and the value that its End has in this run.
func (r *Run) Attach(result *executor.Result, end *End) error {
	result.Stdout, result.Stderr = r.Outputs(end.Printed)
	if len(end.ValueAt) == 0 {
		return nil
	}
	stored, _ := r.Outputs(Printed{Segment: end.Segment, Stdout: end.ValueAt})
	value := bytes.NewBuffer(make([]byte, 0, stored.Len()))
	if _, err := stored.WriteTo(value); err != nil {
		return fmt.Errorf("cannot read the result of task %d: %w", end.Task, err)
	}
	result.Value = value.Bytes()
	return nil
}

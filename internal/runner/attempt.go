package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/runner/container"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

var errTimeout = errors.New("the task's timeout has passed")

// warnOfShortage is for the whole process, as the system's limits are.
var warnOfShortage sync.Once

// attempt records the start of an attempt, makes it, and returns its outcome.
func (r *Runner) attempt(s *Slot, t record.Task, start record.Attempt) (record.End, error) {
	checkpoints := r.checkpointDir(t)
	start.Checkpoint, start.Resumed = Fingerprint(checkpoints), HasCheckpoint(checkpoints)
	if t.NeedsSize() {
		start.CPUs, start.Memory = r.granted(s, t)
	}
	end := record.End{Attempt: start}
	if checkpoints != "" {
		if err := record.Persist(checkpoints, func() error { return os.MkdirAll(checkpoints, 0o777) }); err != nil {
			return end, fmt.Errorf("cannot make the directory for checkpoints: %w", err)
		}
	}
	var files *fileWatch
	var hindrance error
	if t.Files != nil {
		files, hindrance = r.watchFiles(s.ctx, t, &start)
		end.Attempt = start
	}
	if err := r.place.Record(record.Entry{Start: &start}); err != nil {
		return end, err
	}
	if files == nil {
		return r.perform(s, t, end)
	}
	if hindrance == nil {
		hindrance = files.prepare(r.mkdirAll)
	}
	if hindrance != nil {
		return r.notStarted(s, end, hindrance), nil
	}
	end, err := r.perform(s, t, end)
	r.finishFiles(s.ctx, files, &end)
	return end, err
}

// notStarted completes the end of an attempt that could not begin, or was stopped as it waited to.
func (r *Runner) notStarted(s *Slot, end record.End, why error) record.End {
	if errors.Is(why, context.Cause(s.ctx)) {
		end.State, end.Cause = r.judge(process.Exit{Stopped: true}, why, 0)
	} else {
		end.State, end.Cause, end.Detail = record.Failed, executor.CauseNotStarted, why.Error()
	}
	return end
}

// perform makes an attempt whose start is on record, and completes its end.
func (r *Runner) perform(s *Slot, t record.Task, end record.End) (record.End, error) {
	if t.Input != nil {
		ctx, stop := s.withTimeout()
		defer stop()
		err := r.call(ctx, s, t, &end)
		return end, err
	}
	if err := r.checkContainer(t, s); err != nil {
		return r.notStarted(s, end, err), nil
	}
	capture := r.place.Segment.Capture(func(p record.Printed) {
		// A failure shows again when the end is recorded.
		_ = r.place.Record(record.Entry{Output: &record.Progress{Task: t.ID, Attempt: t.Try.Attempt, Printed: p}})
	})
	stdout, stderr := capture.Writers()
	began := time.Now()
	killsBefore := r.killsBefore(s, began)
	s.yield(began)

	command := r.command(t, s, r.timersFile(s.number, t), stdout, stderr)
	if err := r.checkLaunch(command); err != nil {
		return r.notStarted(s, end, err), nil
	}
	nodes, err := r.listenToGang(t, &command)
	if err != nil {
		return r.notStarted(s, end, err), nil
	}
	defer nodes.close()
	stdin, err := r.feed(s, t, &command)
	if err != nil {
		return r.notStarted(s, end, err), nil
	}
	waited := false
	p, err := process.StartInTurn(s.ctx, command, func(why error) {
		waited = true
		warnOfShortage.Do(func() { r.log.Warn().Msgf("tasks wait for room to start: %v", why) })
	})
	switch stdin.started(); {
	case err != nil:
		stdin.finish(&end)
		return r.notStarted(s, end, err), nil
	case waited:
		killsBefore, began = r.kills.Count(), time.Now()
	}
	if isGang(t.Args) {
		p.SuspendsItself()
	}
	ctx, stop := s.withTimeout()
	defer stop()
	s.gauge.show(t, p.Meter(), began)
	exit, err := r.wait(ctx, p, t, stderr)
	s.gauge.clear()
	end.Saved = Fingerprint(r.checkpointDir(t)) != end.Checkpoint
	end.Elapsed = record.Micros(time.Since(began).Microseconds())
	setUsage(&end, nodes.addTo(exit.Usage))
	end.MaxRSS, end.ExitCode, end.Signal = exit.MaxRSS, max(0, exit.Code), int(exit.Signal)
	end.Printed, end.Detail = capture.Finish()
	end.State, end.Cause = r.judge(exit, context.Cause(ctx), killsBefore)
	if !exit.Stopped && exit.Code != 0 && gangRanOutOfMemory(t.Args, end.Detail) {
		end.State, end.Cause = record.Failed, executor.CauseOutOfMemory
	}
	if t.Container != "" && end.Cause == executor.CauseExit && container.Refused(exit.Code, end.Detail) {
		end.Cause, end.ExitCode = executor.CauseNotStarted, 0
	}
	if end.State != record.Succeeded {
		s.kills = recent{} // a kill of this task is not the next one's
	}
	if stdin.finish(&end); end.State == record.Succeeded || end.State == record.Cancelled {
		end.Detail = ""
	}
	return end, err
}

// withTimeout returns the context of an attempt that begins now.
func (s *Slot) withTimeout() (context.Context, context.CancelFunc) {
	if timeout := s.controls.Config.Timeout; timeout > 0 {
		return clock.WithTimeout(s.ctx, timeout, errTimeout)
	}
	return s.ctx, func() {}
}

// command returns the process for a task, or for a warm worker if t has no id.
func (r *Runner) command(t record.Task, s *Slot, timers string, stdout, stderr io.Writer) process.Command {
	t = r.filled(t, s)
	vars := append([]string{"JOBFAN_RUN=" + r.place.RunID, "JOBFAN_SLOT=" + strconv.Itoa(s.number)}, r.variables(s)...)
	if t.ID != 0 {
		vars = append(vars, "JOBFAN_TASK="+strconv.Itoa(t.ID), "JOBFAN_ATTEMPT="+strconv.Itoa(t.Try.Attempt))
	} else if _, set := lookUp(r.base.vars, "PYTHONUNBUFFERED"); !set {
		vars = append(vars, "PYTHONUNBUFFERED=1") // a print that waits in a buffer would reach the log of a later task
	}
	if dir := r.checkpointDir(t); dir != "" && t.ID != 0 {
		vars = append(vars, "JOBFAN_CHECKPOINT_DIR="+dir)
	}
	if r.cfg.CheckpointSignal != 0 {
		vars = append(vars, "JOBFAN_CHECKPOINT_SIGNAL="+units.SignalName(r.cfg.CheckpointSignal))
	}
	if timers != "" {
		vars = append(vars, timerfile.Variable+"="+timers)
	}
	dir := r.dirOf(t)
	if dir != "" {
		if abs, err := filepath.Abs(dir); err == nil {
			vars = append(vars, "PWD="+abs)
		}
	}
	var image container.Spec
	if t.Container != "" || len(r.cfg.Setup) > 0 {
		// Of a gang only the members are wrapped: its supervisors need Slurm, and this program.
		gang, member, isGang := roster.Unwrap(t.Args)
		member, prelude := r.withPrelude(member)
		if vars = append(vars, prelude...); t.Container != "" {
			image = r.containerOf(t, s)
			member = image.Wrap(member)
		}
		if t.Args = r.launched(member); isGang {
			t.Args = gang.Wrap(t.Args)
		}
	}
	args, vars, grace := r.forGang(s, t, vars)
	if vars = append(vars, t.Env...); t.Container != "" {
		vars = image.Program.Pass(vars...)
	}
	return process.Command{
		Args: args, Env: process.Environ(r.base.vars, vars...), Dir: dir, Stdout: stdout, Stderr: stderr, Grace: grace, Measure: r.scope(),
	}
}

// filled returns the task with the placeholders filled in that depend on its slot.
func (r *Runner) filled(t record.Task, s *Slot) record.Task {
	if t.NeedsSize() {
		t = t.Sized(r.granted(s, t))
	}
	return t.Filled(s.number)
}

// dirOf returns a task's directory, or "" for our own.
func (r *Runner) dirOf(t record.Task) string {
	if r.base.dir != "" && !filepath.IsAbs(t.Dir) {
		return filepath.Join(r.base.dir, t.Dir)
	}
	return t.Dir
}

// judge says how a process ended. stopped is why we signalled it, if we did.
func (r *Runner) judge(exit process.Exit, stopped error, killsBefore int64) (record.State, executor.Cause) {
	// A shell passes on the death of its child as 128 plus the signal.
	endedBy := func(sig syscall.Signal) bool { return exit.Signal == sig || exit.Code == 128+int(sig) }
	inJob := r.place.Job != ""
	// Every kill in a job's cgroup is the job's, and with one slot it is this
	// task's, even if the task went on without the child that it lost.
	sureOfKills := inJob && r.kills.OfJob()
	suspect := endedBy(syscall.SIGKILL) || (sureOfKills && (exit.Code != 0 || r.place.Slots == 1))

	switch {
	case exit.Stopped && errors.Is(stopped, errTimeout):
		return record.Failed, executor.CauseTimeout
	case exit.Stopped && errors.Is(stopped, ErrInterrupted):
		return record.Undecided, ""
	case exit.Stopped && errors.Is(stopped, ErrOutOfTime):
		return record.Undecided, executor.CauseTimeLimit
	case exit.Stopped:
		return record.Cancelled, ""
	case suspect && r.counted && (sureOfKills || !inJob) && r.kills.Count() > killsBefore:
		return record.Failed, executor.CauseOutOfMemory
	case exit.Code == 0:
		return record.Succeeded, ""
	case inJob && !r.place.Packed && (endedBy(syscall.SIGKILL) || endedBy(syscall.SIGTERM)):
		// These are Slurm's signals. The job ends with the task, so Slurm can soon be asked.
		return record.Undecided, ""
	case exit.Signal != 0:
		return record.Failed, executor.CauseSignal
	}
	return record.Failed, executor.CauseExit
}

package process

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

const (
	// maxLinger is how long descendants may hold the pipes after the first
	// process has exited, so that `cmd > >(gzip > out)` completes.
	maxLinger = 2 * time.Second
	// maxDying is how long Wait watches killed descendants disappear. One
	// that is stuck in the kernel must not hold up the run.
	maxDying = time.Second
	// tick is the time between looks at what cannot be waited for.
	tick = 50 * time.Millisecond
)

// Exit says how a task's first process ended.
type Exit struct {
	Code    int            // -1 after a signal
	Signal  syscall.Signal // 0 unless a signal ended it
	Stopped bool           // Wait's context ended first, so we signalled it; Code may still be 0
	MaxRSS  int64          // bytes; 0 when not above our own peak, which a child inherits
	// Usage is that of the whole task. Unless it was measured, it has only the CPU time of the descendants that were waited for.
	Usage
}

// Wait copies the task's output to its writers until the task ends.
//
// When ctx ends, all of the task's session gets TERM and CONT, and KILL after
// the grace. That is not an error: see [Exit.Stopped]. If a writer fails, the
// task is killed and Wait returns the writer's error.
//
// Once the first process has exited by itself, its descendants have two
// seconds, or the grace if that is less, to close the pipes; ctx does not cut
// this short. Then the rest of the process group is killed, and the rest of
// the session if the pipes were still held. What they had written is copied.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	// Signals are sent from another goroutine, as this one may be in a writer.
	defer context.AfterFunc(ctx, p.stop)()
	defer p.output.close()

	err := p.copyUntilExit()
	if err != nil {
		signalSessions(syscall.SIGKILL, p.pid)
	}
	awaitExit(p.pid)
	if p.exited != nil {
		p.exited()
	}

	p.mu.Lock()
	linger, stopped := p.killer, p.killer != nil
	p.mu.Unlock()
	if !stopped && p.output.open() {
		linger = clock.AfterFunc(min(p.grace, maxLinger), func() {})
		defer linger.Stop()
	}
	for err == nil && p.output.open() && linger.Left() > 0 {
		_, err = p.output.copySome(-1, linger.Left())
	}
	if stopped && err == nil {
		awaitSession(p.pid, 0, linger) // a shell dies at once, while its child still saves its work
	}
	if stopped || p.output.open() {
		dying := clock.AfterFunc(maxDying, func() {})
		defer dying.Stop()
		awaitSession(p.pid, syscall.SIGKILL, dying)
	} else {
		signalGroup(p.pid, syscall.SIGKILL)
	}
	if err == nil {
		err = p.output.drain()
	}

	exit, reapErr := p.reap()
	exit.Stopped = stopped
	return exit, errors.Join(err, reapErr)
}

// copyUntilExit copies output until the first process has exited or both
// pipes are at their end.
func (p *Process) copyUntilExit() error {
	// A short task ends its pipes within a tick, and never needs a pidfd.
	pidfd := -1
	defer func() { closeFDs(pidfd) }()
	look := time.Now().Add(tick)
	for p.output.open() {
		timeout := forever
		if pidfd < 0 {
			timeout = max(time.Until(look), 0)
		}
		if exited, err := p.output.copySome(pidfd, timeout); exited || err != nil {
			return err
		}
		if timeout == 0 {
			if hasExited(p.pid) {
				return nil
			}
			pidfd, look = openPidfd(p.pid), time.Now().Add(tick)
		}
	}
	return nil
}

// stop asks the task to end, and has it killed after the grace.
func (p *Process) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over || hasExited(p.pid) {
		return
	}
	p.terminate()
	p.killer = clock.AfterFunc(p.grace, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.over {
			signalSessions(syscall.SIGKILL, p.pid)
		}
	})
}

// Signal sends sig to the task's first process only. It may be called beside
// Wait; after Wait it returns [os.ErrProcessDone].
func (p *Process) Signal(sig syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over {
		return os.ErrProcessDone
	}
	return os.NewSyscallError("kill", syscall.Kill(p.pid, sig))
}

// reap collects the exited first process, which frees its pid for reuse.
func (p *Process) reap() (Exit, error) {
	p.mu.Lock()
	p.over = true
	if p.killer != nil {
		p.killer.Stop()
	}
	p.mu.Unlock()
	running.remove(p.row)
	p.meter.stop()

	var status syscall.WaitStatus
	var used syscall.Rusage
	if _, err := uninterrupted(func() (int, error) { return syscall.Wait4(p.pid, &status, 0, &used) }); err != nil {
		return Exit{Code: -1}, os.NewSyscallError("wait4", err)
	}
	exit := Exit{Code: status.ExitStatus(), Usage: Usage{CPU: time.Duration(used.Utime.Nano() + used.Stime.Nano())}}
	if status.Signaled() {
		exit.Signal = status.Signal()
	}
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) == nil && used.Maxrss > own.Maxrss {
		exit.MaxRSS = int64(used.Maxrss) * maxRSSUnit
	}
	exit.Usage = p.meter.complete(exit, int64(used.Minflt+used.Majflt)*int64(os.Getpagesize()))
	return exit, nil
}

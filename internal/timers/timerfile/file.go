package timerfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// This file says which file a line goes to.

const slotMark = "slot"

// OfAttempt returns the file of one attempt, among those whose paths begin with stem.
func OfAttempt(stem string, task, attempt int) string {
	return stem + "." + strconv.Itoa(task) + "." + strconv.Itoa(attempt)
}

// OfSlot returns the file of a warm worker, which is removed after each of its requests.
func OfSlot(stem string, slot int) string { return stem + "." + slotMark + strconv.Itoa(slot) }

// A file stays open if it can, since on NFS each close would wait for the server.
type file struct {
	mu     sync.Mutex
	handle *os.File
}

// append makes one write, so that processes can share the file. It needs f.mu.
func (f *file) append(path, line string) (err error) {
	if f.handle == nil || f.handle.Name() != path {
		_ = f.close() // a file of the past
		const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
		if f.handle, err = os.OpenFile(path, flags, 0o600); errors.Is(err, fs.ErrNotExist) {
			_ = os.Mkdir(filepath.Dir(path), 0o700) // if it is still missing, the open says so
			f.handle, err = os.OpenFile(path, flags, 0o600)
		}
		if err != nil {
			return err
		}
	}
	_, err = f.handle.WriteString(line)
	return err
}

func (f *file) close() (err error) {
	if f.handle != nil {
		err, f.handle = f.handle.Close(), nil
	}
	return err
}

var ofProcess file

// appendForProcess adds a line to the file that Variable names, if it is set.
func appendForProcess(line string) error {
	path := os.Getenv(Variable)
	if path == "" {
		return nil
	}
	ofProcess.mu.Lock()
	defer ofProcess.mu.Unlock()
	err := ofProcess.append(path, line)
	if strings.HasPrefix(filepath.Ext(path), "."+slotMark) { // or the next request would write to a file that is gone
		err = errors.Join(err, ofProcess.close())
	}
	if err != nil {
		return fmt.Errorf("cannot add to the file in %s: %w", Variable, err)
	}
	return nil
}

// Calls are the functions of one run that this process calls on goroutines.
// They share its variables, so each finds its file through its context.
type Calls struct {
	// path gets the timers that have no such context.
	path     string
	file     file
	underWay atomic.Int32
}

var open struct {
	sync.Mutex
	calls []*Calls
}

// OpenCalls takes the file for timers that stop during a call, and cannot tell which.
func OpenCalls(path string) *Calls {
	c := &Calls{path: path}
	open.Lock()
	defer open.Unlock()
	open.calls = append(open.calls, c)
	return c
}

// Close follows the end of the last call.
func (c *Calls) Close() {
	open.Lock()
	defer open.Unlock()
	open.calls = slices.DeleteFunc(open.calls, func(other *Calls) bool { return other == c })
	_ = c.file.close() // no work fails for a timer
}

// busyCalls returns the latest Calls of which one is under way, or nil. It needs open's mutex.
func busyCalls() *Calls {
	for _, c := range slices.Backward(open.calls) {
		if c.underWay.Load() > 0 {
			return c
		}
	}
	return nil
}

// A Call is the context of one of the Calls.
type Call struct {
	context.Context
	calls         *Calls
	stem          string
	task, attempt int
	file          file
	ended         bool
}

type callKey struct{}

// Begin returns the context of a call whose file is OfAttempt.
func (c *Calls) Begin(ctx context.Context, stem string, task, attempt int) *Call {
	c.underWay.Add(1)
	return &Call{Context: ctx, calls: c, stem: stem, task: task, attempt: attempt}
}

// Value implements context.Context.
func (c *Call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// End reports whether the call has made its file. A goroutine that outlives it can add no more.
func (c *Call) End() (wrote bool) {
	c.calls.underWay.Add(-1)
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	c.ended, wrote = true, c.file.handle != nil
	_ = c.file.close() // what it holds is read all the same
	return wrote
}

var errEnded = errors.New("the task's function has returned")

func (c *Call) append(line string) error {
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	if c.ended {
		return errEnded
	}
	return c.file.append(OfAttempt(c.stem, c.task, c.attempt), line)
}

// appendTimer adds a line for the run whose function is being called, and for the task that this process is.
func appendTimer(ctx context.Context, line func() string) (err error) {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		err = call.append(line())
	} else {
		open.Lock()
		if c := busyCalls(); c != nil {
			err = c.file.append(c.path, line())
		}
		open.Unlock()
	}
	if !InTask() {
		return err
	}
	return errors.Join(err, appendForProcess(line()))
}

// appendMetric adds a line for the innermost task.
func appendMetric(ctx context.Context, line string) error {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		return call.append(line)
	} else if InTask() {
		return appendForProcess(line)
	}
	open.Lock()
	defer open.Unlock()
	if busyCalls() != nil {
		return errors.New("its context is no task's: pass the one that the function was given")
	}
	return nil
}

// InTask reports whether this process is a task of a recorded run, or a part of one.
func InTask() bool { return os.Getenv(Variable) != "" }

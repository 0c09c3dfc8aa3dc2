package console

import (
	"errors"
	"os"
	"time"

	"github.com/jobfan/jobfan/internal/sys/pipes"
)

// A turn is one call of Print. It locks the console only at its first write to
// the screen, so a stalled reader of stdout blocks neither messages nor the log.
type turn struct {
	*Console
	held bool
}

func (t *turn) end() {
	if t.held {
		t.draw()
		t.mu.Unlock()
	}
}

// hideStatus erases the status line, as the program that reads stdout may print to the terminal.
func (t *turn) hideStatus() {
	if t.piped && t.terminal && !t.held {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.erase()
		t.busy = true
	}
}

type turnWriter struct {
	*turn
	file *os.File
}

func (w turnWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if deadline := w.deadline.Load(); deadline != nil && time.Now().After(*deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	if !w.onScreen() {
		w.hideStatus()
		return w.file.Write(p)
	}
	if !w.held {
		w.mu.Lock()
		w.held = true
		w.erase()
	}
	w.midLine = p[len(p)-1] != '\n'
	return w.file.Write(p)
}

// Send is [pipes.Send] where stdout is a pipe of its own. It sends nothing to the
// screen, where the console must see the last byte to know if a line is unfinished.
func (w turnWriter) Send(from *os.File, offset, size int64) (sent int64) {
	if w.onScreen() || !w.piped {
		return 0
	}
	w.hideStatus()
	return pipes.Send(w.file, from, offset, size)
}

func (w turnWriter) onScreen() bool { return w.file == w.stderr || w.joined }

// ErrGivenUp says that output is no longer printed, after [Console.Hurry].
var ErrGivenUp = errors.New("printing was given up")

// printTimeout is how long one call of Print may take after Hurry.
const printTimeout = time.Second

// Hurry says that the run was told to end. From now on, the first output that a
// pipe or a terminal does not take in time is the last to be printed.
func (c *Console) Hurry() {
	if c.deadline.Load() == nil && (c.piped || c.terminal && c.joined) {
		c.setDeadline(c.stdout)
	}
}

// renewDeadline starts the time of one output or message, if there is a hurry.
func (c *Console) renewDeadline(file *os.File) {
	if c.deadline.Load() != nil {
		c.setDeadline(file)
	}
}

func (c *Console) setDeadline(file *os.File) {
	deadline := time.Now().Add(printTimeout)
	c.deadline.Store(&deadline)
	_ = file.SetWriteDeadline(deadline) // if the file has no deadlines, turnWriter checks the time instead
}

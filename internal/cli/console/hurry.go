package console

import (
	"errors"
	"os"
	"sync"
	"time"
)

// ErrGivenUp says that output is no longer printed, after [Console.Hurry].
var ErrGivenUp = errors.New("printing was given up")

// printTimeout is how long one call of Print may take after Hurry.
const printTimeout = time.Second

// Hurry says that the run was told to end. From now on, the first output that a
// pipe or a terminal does not take in time is the last to be printed.
func (c *Console) Hurry() {
	c.limit.mu.Lock()
	defer c.limit.mu.Unlock()
	if c.limit.deadline.IsZero() && (c.piped || c.terminal && c.joined) {
		c.limit.set(c.stdout)
	}
}

// A limit is the time that is left for printing.
type limit struct {
	mu       sync.Mutex
	deadline time.Time // zero until Hurry is called
	missed   bool
}

func (l *limit) set(stdout *os.File) {
	l.deadline = time.Now().Add(printTimeout)
	_ = stdout.SetWriteDeadline(l.deadline) // if the file has no deadlines, Write checks passed instead
}

// renew starts the time of one output or message, and reports whether an earlier output has missed its own.
func (l *limit) renew(stdout *os.File) (missed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.deadline.IsZero() {
		l.set(stdout)
	}
	return l.missed
}

func (l *limit) passed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.deadline.IsZero() && time.Now().After(l.deadline)
}

// end returns the error of one output, which is ErrGivenUp if its time ran out.
func (l *limit) end(err error) error {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.missed = true
	return ErrGivenUp
}

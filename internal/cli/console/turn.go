package console

import (
	"os"

	"github.com/jobfan/jobfan/internal/sys/pipes"
)

// A turn takes the console at its first write to the screen. A reader of stdout
// that has paused therefore holds up no message, and nothing that logs.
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

// giveWay takes the status line down for a program that reads stdout, and may print it.
func (t *turn) giveWay() {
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
	if w.limit.passed() {
		return 0, os.ErrDeadlineExceeded
	}
	if !w.onScreen() {
		w.giveWay()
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

// Send is [pipes.Send] where stdout is a pipe of its own. Of the screen, the
// console must know whether it shows a whole line.
func (w turnWriter) Send(from *os.File, offset, size int64) (sent int64) {
	if w.onScreen() || !w.piped {
		return 0
	}
	w.giveWay()
	return pipes.Send(w.file, from, offset, size)
}

func (w turnWriter) onScreen() bool { return w.file == w.stderr || w.joined }

package warm

import (
	"io"
	"sync"

	"github.com/jobfan/jobfan/internal/sys/process"
)

// A Log takes what a worker prints during one request. One goroutine at a time calls it.
type Log interface {
	// Take reports whether the bytes are to go to the worker's own stdout or stderr too.
	Take(p []byte, isStderr bool) (echo bool)
}

// prints routes a worker's stdout and stderr.
type prints struct {
	mu   sync.Mutex
	log  Log // nil between requests
	tail process.Tail
}

func (p *prints) beginLog(log Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = log
}

// endLog ends a request. What the worker printed in it does not explain a later one's failure.
func (p *prints) endLog() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log, p.tail = nil, p.tail[:0]
}

// A printWriter is one of the two streams.
type printWriter struct {
	*prints
	own      io.Writer
	isStderr bool
}

func (w printWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	echo := w.log == nil || w.log.Take(p, w.isStderr)
	if w.isStderr {
		_, _ = w.tail.Write(p)
	}
	w.mu.Unlock()
	if !echo {
		return len(p), nil
	}
	return w.own.Write(p)
}

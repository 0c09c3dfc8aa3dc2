package serve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// smallBody is read outside the budget, so that large requests never hold up small ones.
	smallBody = 64 << 10
	// leastBudget is the bytes of large requests that may wait for a worker, unless one alone may be larger.
	leastBudget = 64 << 20
	// While others wait for what a client holds, it must send or take a piece in each stall.
	piece = 256 << 10
)

// readBody returns a request's body, and the function that gives its bytes back to the budget, which may be called
// twice. A large body is left unread until the budget has room for it, and at most for Options.Timeout.
func (h *Handler) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	release = func() {}
	from := http.MaxBytesReader(w, r.Body, h.options.MaxBody)
	var b bytes.Buffer
	if _, err := io.CopyN(&b, from, smallBody+1); errors.Is(err, io.EOF) {
		return b.Bytes(), release, nil
	} else if err != nil {
		return nil, release, err
	}

	size := r.ContentLength
	if size < 0 {
		size = h.options.MaxBody
	}
	if err := h.reserve(r, size); err != nil {
		return nil, release, err
	}
	release = sync.OnceFunc(func() { h.budget.Release(size) })
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(h.options.Patience)) // the wait was ours; not every reader has deadlines
	if r.ContentLength > 0 {
		b.Grow(int(size) - b.Len() + bytes.MinRead)
	}
	err = h.pace(r, control.SetReadDeadline, func() error {
		_, err := io.CopyN(&b, from, piece)
		return err
	})
	if r.ContentLength < 0 && err == nil {
		h.budget.Release(size - int64(b.Len()))
		size = int64(b.Len())
	}
	return b.Bytes(), release, err
}

// reserve waits until the budget has room.
func (h *Handler) reserve(r *http.Request, size int64) error {
	if h.budget.TryAcquire(size) {
		return nil
	}
	defer h.unread.Add(-1)
	if int(h.unread.Add(1))+len(h.places) > cap(h.places) {
		return errQueueFull
	}
	h.conns.keep(connOf(r))
	defer h.conns.heard(connOf(r))
	if h.budget.Acquire(r.Context(), size) != nil {
		return context.Cause(r.Context())
	}
	return nil
}

// pace calls move, which moves a piece from or to the client, until it returns an error
// or io.EOF. It cuts a client short that stalls while others wait for the budget or for a place.
func (h *Handler) pace(r *http.Request, setDeadline func(time.Time) error, move func() error) error {
	moved, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for more := true; more; {
			select {
			case _, more = <-moved:
			case <-time.After(h.options.Stall):
				if h.unread.Load() > 0 || len(h.places) == cap(h.places) {
					_ = setDeadline(time.Now()) // not every connection has deadlines
				}
			}
		}
	}()
	defer func() {
		close(moved)
		<-done
	}()
	for {
		h.conns.heard(connOf(r))
		if err := move(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		moved <- struct{}{}
	}
}

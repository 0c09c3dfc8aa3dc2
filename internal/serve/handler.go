package serve

import (
	"bytes"
	"cmp"
	"container/list"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/httpauth"
)

// A Handler makes a task of each request.
type Handler struct {
	pool     Pool
	executor atomic.Pointer[executor.Executor] // nil until the pool is open
	options  Options
	origins  http.CrossOriginProtection
	conns    conns
	// A request holds a place from when its body has been read until it is
	// answered, and a slot while the executor has it. So requests wait here,
	// where one can be dropped without stopping a worker.
	places, slots chan struct{}
	// budget holds the bytes of large requests until they have a slot. unread counts those that wait for it.
	budget *semaphore.Weighted
	unread atomic.Int64

	// answered counts the requests that have left their places.
	answered atomic.Int64
	// stopping says that no more requests are taken, and patient ends when those that were taken are given up.
	stopping atomic.Bool
	patient  context.Context
	giveUp   context.CancelFunc
}

// New returns a handler in front of a pool.
func New(pool Pool, o Options) *Handler {
	o.Patience, o.Stall = cmp.Or(o.Patience, time.Minute), cmp.Or(o.Stall, 2*time.Second)
	most := maxConns(o.Slots, o.Slots+o.Queue)
	h := &Handler{
		pool: pool, options: o, conns: conns{most: most, open: map[net.Conn]*list.Element{}},
		// Some connections are left for refusals and health checks.
		places: make(chan struct{}, max(o.Slots, min(o.Slots+o.Queue, most*3/4))), slots: make(chan struct{}, o.Slots),
		budget: semaphore.NewWeighted(max(leastBudget, o.MaxBody)),
	}
	h.patient, h.giveUp = context.WithCancel(context.Background())
	return h
}

// Queue returns how many requests may wait. It is less than Options.Queue if descriptors are short.
func (h *Handler) Queue() int { return cap(h.places) - cap(h.slots) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == healthPath && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		h.send(w, r, h.health())
	case h.options.Token != "" && !httpauth.HasToken(r, h.options.Token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.send(w, r, refusal(http.StatusUnauthorized, "send the server's token, as Authorization: Bearer TOKEN"))
	case r.URL.Path != h.options.Path():
		h.send(w, r, refusal(http.StatusNotFound, "the route is POST "+h.options.Path()))
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		h.send(w, r, refusal(http.StatusMethodNotAllowed, "the route is POST "+h.options.Path()))
	case h.origins.Check(r) != nil: // any page that a user opens can reach their loopback
		h.send(w, r, refusal(http.StatusForbidden, "a web page of another origin may not call this server"))
	case r.ContentLength > h.options.MaxBody:
		h.send(w, r, h.tooLarge())
	case len(h.places) == cap(h.places):
		h.send(w, r, answerTo(nil, errQueueFull))
	default:
		h.take(w, r)
	}
}

func (h *Handler) health() reply {
	status, ready, running := http.StatusOK, h.pool.Ready(), len(h.slots)
	if ready == 0 {
		status = http.StatusServiceUnavailable
	}
	waiting := max(0, len(h.places)-running) + int(h.unread.Load())
	return reply{status, fmt.Appendf(nil, `{"ready":%d,"slots":%d,"running":%d,"waiting":%d}`, ready, cap(h.slots), running, waiting)}
}

func (h *Handler) tooLarge() reply {
	return refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("a request holds at most %d bytes (--max-body)", h.options.MaxBody))
}

// take reads a request, finds it a place, and answers it.
func (h *Handler) take(w http.ResponseWriter, r *http.Request) {
	inTime := h.patient
	if h.options.Timeout > 0 {
		var stop context.CancelFunc
		inTime, stop = clock.WithTimeout(inTime, h.options.Timeout, errNoWorker)
		defer stop()
	}
	wanted, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(inTime, func() { cancel(context.Cause(inTime)) })()

	body, release, err := h.readBody(w, r.WithContext(wanted))
	defer release()
	if err != nil {
		h.send(w, r, h.unreadable(err))
		return
	}
	task, bad := parseRequest(body)
	if bad != nil {
		h.send(w, r, bad.reply())
		return
	}
	select {
	case h.places <- struct{}{}:
	default:
		h.send(w, r, answerTo(nil, errQueueFull))
		return
	}
	// The place is free once the task is over and the answer is sent, in either order.
	var parts atomic.Int32
	partDone := func() {
		if parts.Add(1) == 2 {
			<-h.places
			h.answered.Add(1)
		}
	}
	defer partDone()
	h.conns.keep(connOf(r))
	var value json.RawMessage
	future, err := h.submit(wanted, task)
	if release(); err == nil {
		value, err = h.result(inTime, future, partDone)
	} else {
		partDone()
	}
	h.conns.heard(connOf(r))
	h.send(w, r, answerTo(value, err))
}

// unreadable returns the reply to a request whose body did not arrive.
func (h *Handler) unreadable(err error) reply {
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return h.tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal(http.StatusRequestTimeout, fmt.Sprintf("the request did not arrive within %v, or stalled while others waited", h.options.Patience))
	case errors.Is(err, errNoWorker), errors.Is(err, errQueueFull), errors.Is(err, context.Canceled):
		return answerTo(nil, err)
	}
	return refusal(http.StatusBadRequest, "cannot read the request: "+err.Error())
}

func answerTo(value json.RawMessage, err error) reply {
	if failure, ok := errors.AsType[*executor.TaskError](err); ok {
		return reply{http.StatusInternalServerError, []byte(explain(failure))}
	}
	switch {
	case errors.Is(err, executor.ErrInvalid):
		return (&fault{Type: "value_error", Loc: inBody(), Msg: err.Error()}).reply()
	case errors.Is(err, errNoWorker), errors.Is(err, errQueueFull):
		return refusal(http.StatusServiceUnavailable, err.Error())
	case err != nil:
		return refusal(http.StatusServiceUnavailable, errStopping.Error())
	case len(value) == 0 || string(value) == "null":
		return reply{http.StatusOK, []byte("{}")}
	}
	return reply{http.StatusOK, fmt.Appendf(make([]byte, 0, len(value)+16), `{"result":%s}`, []byte(value))}
}

// explain leaves out the worker's command line, which is not the client's business.
func explain(e *executor.TaskError) string {
	return strings.TrimSuffix(fmt.Sprintf("the worker failed (%s): %s", e.Cause, strings.TrimSpace(e.Detail)), ": ") + "\n"
}

// A reply has a body of JSON, but for a worker's failure, which is plain text.
type reply struct {
	status int
	body   []byte
}

// refusal returns an error in FastAPI's form.
func refusal[Detail string | []*fault](status int, detail Detail) reply {
	body, _ := json.Marshal(map[string]Detail{"detail": detail}) // strings can always be encoded
	return reply{status, body}
}

// send starts the write deadline only now, as a request may wait for long.
func (h *Handler) send(w http.ResponseWriter, to *http.Request, r reply) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(h.options.Patience)) // not every writer has deadlines
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(r.body)))
	header.Set("X-Content-Type-Options", "nosniff")
	switch r.status {
	case http.StatusInternalServerError:
		header.Set("Content-Type", "text/plain; charset=utf-8")
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(r.status)
	// A client that has gone can be told nothing, so errors are dropped.
	if len(r.body) <= smallBody {
		_, _ = w.Write(r.body)
		return
	}
	rest := bytes.NewBuffer(r.body)
	_ = h.pace(to, control.SetWriteDeadline, func() error {
		if rest.Len() == 0 {
			return io.EOF
		}
		_, err := w.Write(rest.Next(piece))
		return err
	})
}

package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/sys/httpauth"
)

// A Handler makes a task of each request.
type Handler struct {
	executor executor.Executor
	options  Options
	// A request holds a place from before its body is read until it is
	// answered, and a slot while the executor has it. So requests wait here,
	// where one can be dropped without stopping a worker.
	places, slots chan struct{}
	origins       http.CrossOriginProtection
}

// New returns a handler in front of ex, which must run tasks that have only an Input.
func New(ex executor.Executor, o Options) *Handler {
	o.Patience = cmp.Or(o.Patience, time.Minute)
	return &Handler{executor: ex, options: o, places: make(chan struct{}, o.Slots+o.Queue), slots: make(chan struct{}, o.Slots)}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == healthPath && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		running := len(h.slots)
		h.send(w, reply{http.StatusOK, fmt.Appendf(nil, `{"slots":%d,"running":%d,"waiting":%d}`, cap(h.slots), running, max(0, len(h.places)-running))})
	case h.options.Token != "" && !httpauth.HasToken(r, h.options.Token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.send(w, refusal(http.StatusUnauthorized, "send the server's token, as Authorization: Bearer TOKEN"))
	case r.URL.Path != h.options.Path():
		h.send(w, refusal(http.StatusNotFound, "the route is POST "+h.options.Path()))
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		h.send(w, refusal(http.StatusMethodNotAllowed, "the route is POST "+h.options.Path()))
	case h.origins.Check(r) != nil: // any page that a user opens can reach their loopback
		h.send(w, refusal(http.StatusForbidden, "a web page of another origin may not call this server"))
	case r.ContentLength > h.options.MaxBody:
		h.send(w, h.tooLarge())
	default:
		select {
		case h.places <- struct{}{}:
			defer func() { <-h.places }()
			h.send(w, h.answer(w, r))
		default:
			h.send(w, refusal(http.StatusServiceUnavailable, "every worker is busy and the queue is full: try again"))
		}
	}
}

func (h *Handler) tooLarge() reply {
	return refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("a request holds at most %d bytes (--max-body)", h.options.MaxBody))
}

func (h *Handler) answer(w http.ResponseWriter, r *http.Request) reply {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.options.MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return h.tooLarge()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return refusal(http.StatusRequestTimeout, fmt.Sprintf("the request did not arrive within %v", h.options.Patience))
	} else if err != nil {
		return refusal(http.StatusBadRequest, "cannot read the request: "+err.Error())
	}
	task, bad := parseRequest(body)
	if bad != nil {
		return bad.reply()
	}

	value, err := h.run(r.Context(), task)
	if failure, ok := errors.AsType[*executor.TaskError](err); ok {
		return reply{http.StatusInternalServerError, []byte(explain(failure))}
	}
	switch {
	case errors.Is(err, executor.ErrInvalid):
		return (&fault{Type: "value_error", Loc: inBody(), Msg: err.Error()}).reply()
	case err != nil:
		return refusal(http.StatusServiceUnavailable, "the server is stopping")
	case len(value) == 0 || string(value) == "null":
		return reply{http.StatusOK, []byte("{}")}
	}
	return reply{http.StatusOK, fmt.Appendf(make([]byte, 0, len(value)+16), `{"result":%s}`, []byte(value))}
}

// run waits for a slot, and then for the task. The end of ctx counts only in
// the first wait: to cancel a task is to kill a worker that was slow to load.
func (h *Handler) run(ctx context.Context, task executor.Task) (json.RawMessage, error) {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	futures, err := h.executor.Submit(ctx, task)
	if err != nil {
		return nil, err
	}
	result, err := futures[0].Wait(ctx)
	return result.Value, err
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

// refusal returns an error in FastAPI's form. The detail is a string or a list of faults.
func refusal(status int, detail any) reply {
	body, _ := json.Marshal(map[string]any{"detail": detail}) // strings can always be encoded
	return reply{status, body}
}

// send starts the write deadline only now, as a request may wait for long.
func (h *Handler) send(w http.ResponseWriter, r reply) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(h.options.Patience)) // not every writer has deadlines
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
	_, _ = w.Write(r.body) // a client that has gone can be told nothing
}

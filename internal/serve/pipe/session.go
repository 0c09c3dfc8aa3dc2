package pipe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/text/usage"
)

var (
	// ErrGone says that the client has closed its pipes before the last outcome, as when it was killed.
	ErrGone = errors.New("the program that gave the tasks has gone")
	// errAborted says that the client has asked for all its tasks to be cancelled.
	errAborted = errors.New("the program that gave the tasks was interrupted")
)

// A session is the talk with one client.
type session struct {
	engine *engine.Engine
	env    []string
	// stop ends the run.
	stop func(error)
	// These belong to the goroutine that reads requests.
	inlet     *engine.Inlet
	functions map[int]record.Task
	ended     bool
	// inputEnd takes the first reason for which no more calls can come.
	inputEnd chan error

	mu  sync.Mutex
	out *bufio.Writer
}

// Serve runs the calls that come from in, and returns when the last has its outcome. stop must end ctx.
// Every worker gets the KEY=VALUE pairs in env.
func Serve(ctx context.Context, e *engine.Engine, stop func(error), hello Greeting, env []string, in io.Reader, out io.Writer) error {
	s := &session{engine: e, env: env, stop: stop, functions: map[int]record.Task{}, inputEnd: make(chan error, 1), out: bufio.NewWriterSize(out, 64<<10)}
	hello.Protocol = Version
	send(s, &hello, true)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = s.out.Flush() // a client that has gone needs no more
	}()

	opened := make(chan *engine.Inlet, 1)
	inlet := sync.OnceValue(func() *engine.Inlet { return <-opened })
	for r, err := range e.StreamFrom(ctx, func(inlet *engine.Inlet) error {
		s.inlet = inlet
		opened <- inlet
		go func() { // it goes on after the last call, as calls can still be cancelled
			err := s.read(in)
			stop(err)
			s.endCalls(record.Cancellation(err))
		}()
		return <-s.inputEnd
	}) {
		if err != nil {
			return err
		}
		o := outcomeOf(r)
		if o.State == record.Cancelled && (e.Broken() != nil || record.Leaving(ctx)) {
			continue // the exit status speaks for it
		}
		send(s, &o, inlet().Idle())
	}
	return nil
}

// AwaitHangUp follows a Serve that was cut short. It tells the client that no
// more lines come, and waits for it to close its pipe.
func AwaitHangUp(ctx context.Context, out io.Writer) {
	if ctx.Err() != nil {
		return
	}
	if _, err := io.WriteString(out, `{"end":true}`+"\n"); err == nil {
		<-ctx.Done()
	}
}

func (s *session) endCalls(why error) {
	select {
	case s.inputEnd <- why:
	default:
	}
}

// read serves requests until the client goes, or breaks the protocol.
func (s *session) read(in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 256<<10), warm.MaxLine)
	for lines.Scan() {
		var r request
		_, err := json.Parse(lines.Bytes(), &r, json.DontCopyRawMessage|json.DontMatchCaseInsensitiveStructFields)
		if err == nil {
			err = s.serve(&r)
		}
		if errors.Is(err, errAborted) {
			return err
		} else if err != nil {
			return usage.Errorf("the client sent %.80q: %w", lines.Bytes(), err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return usage.Errorf("the client's request was refused: %w", warm.ErrTooLong)
	}
	return ErrGone
}

func (s *session) serve(r *request) error {
	a := answer{Answer: r.Question}
	switch {
	case r.Call != 0:
		return s.call(r)
	case r.End:
		s.ended = true
		s.endCalls(nil)
		return nil
	case r.Abort:
		return errAborted
	case r.Define != 0:
		if err := s.define(r); err != nil && r.Question == 0 {
			return err
		} else if err != nil {
			a.Error = err.Error()
		}
	case r.Cancel != nil, r.Kill != nil:
		calls := append(r.Cancel, r.Kill...)
		if slices.ContainsFunc(calls, func(span [2]int) bool { return span[0] < 1 || span[1] > s.inlet.Len() }) {
			return errNoCall
		}
		a.Cancelled = s.inlet.Cancel(indicesOf(calls), r.Kill != nil)
	case r.Ask != 0:
		if r.Ask < 1 || r.Ask > s.inlet.Len() {
			return errNoCall
		}
		standing := s.inlet.Standing(r.Ask - 1)
		a.Task, a.State, a.Attempts, a.SlurmJob = standing.Task, standing.State, standing.Attempts, s.inlet.Job(r.Ask-1)
	default:
		return errors.New("that asks for nothing that this version knows")
	}
	if r.Question != 0 {
		send(s, &a, true)
	}
	return nil
}

var errNoCall = errors.New("no such call was made")

func indicesOf(calls record.Ranges) iter.Seq[int] {
	return func(yield func(int) bool) {
		for call := range calls.All() {
			if !yield(call - 1) {
				return
			}
		}
	}
}

// define checks, once, all that the calls of a function have in common.
func (s *session) define(r *request) error {
	if r.Name == "" {
		return errors.New("a function needs a name")
	}
	var resources resource.Set
	if len(r.Resources) > 0 {
		var err error
		if resources, err = resource.Parse(string(warm.Text(r.Resources))); err != nil {
			return err
		}
	}
	t, err := engine.Check(s.engine.Config, 0, executor.Task{Args: r.Worker, Env: slices.Concat(s.env, r.Env), Resources: resources, Input: 0, Parameters: r.Parameters})
	if err != nil {
		return errors.Unwrap(err) // it has no number yet
	}
	t.Func, t.Names = r.Name, r.Names
	s.functions[r.Define] = t
	return nil
}

func (s *session) call(r *request) error {
	t, defined := s.functions[r.Function]
	switch {
	case s.ended:
		return errors.New("no call can follow the end")
	case r.Call != s.inlet.Len()+1:
		return fmt.Errorf("the next call must be number %d", s.inlet.Len()+1)
	case !defined || len(r.Data) == 0:
		return errors.New("a call needs data, and a function that was defined")
	}
	if t.Input, t.Key = r.Data, r.Key; r.Label != "" {
		t.Labels = []string{r.Label}
	}
	if err := s.inlet.Add(t); err != nil {
		s.endCalls(err)
	}
	return nil
}

func send[Line Greeting | answer | outcome](s *session, line *Line, flush bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, _ := json.Append(s.out.AvailableBuffer(), line, json.TrustRawMessage) // no value of these types fails
	_, err := s.out.Write(append(text, '\n'))
	if err == nil && flush {
		err = s.out.Flush()
	}
	if err != nil {
		s.stop(ErrGone)
	}
}

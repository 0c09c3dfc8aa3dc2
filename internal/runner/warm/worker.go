package warm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/pipes"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A Worker is one process. It serves one goroutine.
type Worker struct {
	requests, answersFile *os.File
	answers               *bufio.Reader
	line                  []byte
	lastID                int
	columns               []byte

	// watch is on the context of the last request, and asking is that watch while a request is under way.
	watch  *watch
	asking atomic.Pointer[watch]

	process *process.Process
	prints  prints
	stop    context.CancelFunc
	exited  chan struct{}
	exit    process.Exit
}

// A watch interrupts a request when a context ends. Requests mostly share
// their context, and a watch for each would be much of a small one's cost.
type watch struct {
	done <-chan struct{}
	stop func() bool
}

// A Failure is an answer that says that the request failed. The worker goes on.
type Failure struct{ Text string }

func (f *Failure) Error() string { return f.Text }

// A Death says that the worker has ended, by itself or because we stopped it.
type Death struct {
	Exit process.Exit
	// Breach says how it broke the protocol, or that it was not ready in time, if that is why we stopped it.
	Breach error
	// Stderr is the end of what it printed there, since the last request that had a Log.
	Stderr string
	// Unasked says that it had ended before it could read the request.
	Unasked bool
}

func (d *Death) Error() string {
	switch {
	case d.Breach != nil:
		return d.Breach.Error()
	case d.Exit.Signal != 0:
		return "the worker was ended by a signal: " + d.Exit.Signal.String()
	}
	return fmt.Sprintf("the worker exited with status %d", d.Exit.Code)
}

// HungUp reports whether we stopped the worker because it had closed its pipes.
func (d *Death) HungUp() bool { return errors.Is(d.Breach, errHungUp) }

// Start starts a worker and waits until it is ready. The error is a *Death if it
// ran. The end of ctx stops it only until then.
func Start(ctx context.Context, c process.Command) (*Worker, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	answers, theirAnswers, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	w := &Worker{requests: requests, answersFile: answers, answers: bufio.NewReaderSize(answers, 64<<10), exited: make(chan struct{})}
	// Fd makes the worker's ends blocking, as any program expects them.
	_, _ = theirRequests.Fd(), theirAnswers.Fd()
	c.Files = []*os.File{theirRequests, theirAnswers}
	c.Stdout, c.Stderr = printWriter{&w.prints, c.Stdout, false}, printWriter{&w.prints, c.Stderr, true}
	w.process, err = process.Start(c)
	_ = theirAnswers.Close()
	if err != nil {
		return nil, errors.Join(err, requests.Close(), answers.Close())
	}
	var life context.Context
	life, w.stop = context.WithCancel(context.Background())
	go func() {
		w.exit, _ = w.process.Wait(life) // with a failed writer it is killed, which is all that matters
		// A daemon that it left may hold the pipes. What it wrote itself is in them by now.
		deadline := time.Now().Add(time.Second)
		_, _ = requests.SetWriteDeadline(deadline), answers.SetReadDeadline(deadline)
		close(w.exited)
	}()

	unwatch := context.AfterFunc(ctx, w.interrupt)
	first, err := w.read()
	switch {
	case !unwatch():
		return nil, w.end(context.Cause(ctx))
	case err == nil && !first.Ready:
		return nil, w.end(errors.New(`the worker's first line on descriptor 4 must be {"ready":true}`))
	case err != nil:
		return nil, w.end(err)
	}
	w.flush() // what it printed as it loaded is no request's
	w.Meter().Ready()
	return w, nil
}

// flush waits for what the worker has printed. If that cannot be passed on, there is nowhere to say so.
func (w *Worker) flush() { _ = w.process.Flush() }

// watchDuring has the end of ctx interrupt the worker, until w.asking is cleared.
func (w *Worker) watchDuring(ctx context.Context) {
	if w.watch == nil || w.watch.done != ctx.Done() {
		w.unwatch()
		fresh := &watch{done: ctx.Done()}
		w.watch, fresh.stop = fresh, context.AfterFunc(ctx, func() { w.interruptFor(fresh) })
	}
	if w.asking.Store(w.watch); ctx.Err() != nil { // the watch may have fired already
		w.interruptFor(w.watch)
	}
}

func (w *Worker) interruptFor(fired *watch) {
	if w.asking.CompareAndSwap(fired, nil) {
		w.interrupt()
	}
}

func (w *Worker) unwatch() {
	if w.watch != nil {
		w.watch.stop()
	}
}

// Call returns the worker's result for a request. The error is a *Failure, which may come with a
// result, or a *Death. The end of ctx stops the worker, as there is no other way to take a request back.
//
// Unless log is nil, it has all that the worker printed before its answer or its death when Call returns.
func (w *Worker) Call(ctx context.Context, r Request, log Log) (result []byte, err error) {
	if log != nil {
		w.prints.beginLog(log)
		defer w.prints.endLog()
		defer w.flush()
	}
	w.lastID++
	r.ID = w.lastID
	w.line = r.appendTo(w.line[:0])
	w.watchDuring(ctx)
	n, err := w.requests.Write(w.line)
	if len(w.line) > 1<<20 {
		w.line = nil
	}
	var answer reply
	if err == nil {
		answer, err = w.read()
		w.columns = answer.Columns
	} else {
		err = errGone
	}
	switch {
	case w.asking.Swap(nil) == nil:
		death := w.end(nil)
		death.Exit.Stopped = true // even if it answered first
		return nil, death
	case err != nil:
		unasked := errors.Is(err, errGone) && pipes.Unread(w.requests) == n // where that is not known, a written request counts as read
		death := w.end(err)
		death.Unasked = unasked
		return nil, death
	case answer.ID != r.ID:
		return nil, w.end(fmt.Errorf("the worker answered request %d with the id %d", r.ID, answer.ID))
	case len(answer.Error) > 0 && string(answer.Error) != "null":
		return answer.Result, &Failure{string(Text(answer.Error))}
	case len(answer.Result) == 0:
		return []byte("null"), nil
	}
	return answer.Result, nil
}

// maxColumns bounds the columns of an answer, which stay in the journal.
const maxColumns = 128 << 10

// Columns returns those of the last answer, or nil.
func (w *Worker) Columns() []byte {
	if len(w.columns) > maxColumns {
		return nil
	}
	return w.columns
}

var (
	errGone   = errors.New("the worker's pipes are closed")
	errHungUp = errors.New("the worker closed descriptor 3 or 4, and went on running")
)

func (w *Worker) read() (r reply, err error) {
	line, err := readLine(w.answers)
	if errors.Is(err, ErrTooLong) {
		return r, fmt.Errorf("the worker's answer was refused: %w", err)
	} else if err != nil {
		return r, errGone
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, fmt.Errorf("the worker wrote %.80q on descriptor 4, which is no answer in JSON (NaN is not JSON either)", line)
	}
	return r, nil
}

// Meter measures the worker, with all that it starts.
func (w *Worker) Meter() *process.Meter { return w.process.Meter() }

// Done is closed when the process has ended.
func (w *Worker) Done() <-chan struct{} { return w.exited }

// interrupt also closes the requests, which a worker that waits for one notices at once.
func (w *Worker) interrupt() {
	w.stop()
	_ = w.requests.Close()
}

// end stops the worker, for the given reason, and waits for it.
func (w *Worker) end(why error) *Death {
	death := &Death{}
	if errors.Is(why, errGone) { // it is on its way out, and its own status says more than our signal would
		if !w.exitsWithin(5 * time.Second) {
			death.Breach = errHungUp
		}
	} else {
		death.Breach = why
	}
	w.unwatch()
	w.interrupt()
	_ = w.answersFile.Close()
	<-w.exited
	death.Exit, death.Stderr = w.exit, w.prints.tail.String()
	return death
}

// Close tells the worker that no more requests come, and gives it some time to
// leave by itself before it is stopped.
func (w *Worker) Close() {
	_ = w.requests.Close()
	w.exitsWithin(2 * time.Second)
	_ = w.end(nil) // no request is left for it to fail
}

// exitsWithin does not count the time for which the job is suspended.
func (w *Worker) exitsWithin(d time.Duration) bool {
	ctx, stop := clock.WithTimeout(context.Background(), d, nil)
	defer stop()
	select {
	case <-w.exited:
		return true
	case <-ctx.Done():
		return false
	}
}

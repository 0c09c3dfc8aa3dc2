// Package serve puts an executor's warm workers behind HTTP, with the request
// and the response of PaddleNLP's SimpleServer. [New] returns the handler, and
// [Handler.Serve] runs it on a listener.
//
// Every request gets one answer, its own. Memory and connections are bounded,
// and where one of them is short, it is the silent or slow client that gives way.
package serve

import (
	"context"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/sys/clock"
)

// A Pool is the workers that answer.
type Pool struct {
	// Open returns an executor for tasks that have only an Input. The end of ctx stops its workers.
	Open func(ctx context.Context) (executor.Executor, error)
	// Ready returns how many workers have loaded and still run. It is called before Open returns too.
	Ready func() int
}

const maxHeader = 64 << 10

// Serve opens the pool, and answers requests until ctx ends or the pool breaks. It then
// closes the listener, answers the requests that it has taken, and closes the pool.
// It returns nil if ctx was the reason.
func (h *Handler) Serve(ctx context.Context, listener net.Listener) error {
	warnings := zerolog.Ctx(ctx).With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger()
	server := &http.Server{
		Handler:        h,
		ReadTimeout:    h.options.Patience, // for an idle connection too
		MaxHeaderBytes: maxHeader,
		ConnContext:    withConn,
		ConnState:      h.conns.follow,
		ErrorLog:       log.New(warnings, "", 0),
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(server.Serve(listener)) }()

	// The end of ctx stops a set-up, but not workers that have requests to finish.
	poolCtx, stopPool := context.WithCancel(context.WithoutCancel(ctx))
	defer stopPool()
	opened := context.AfterFunc(running, stopPool)
	ex, err := h.pool.Open(poolCtx)
	if opened(); err == nil {
		h.executor.Store(&ex)
		err = awaitBreak(running, ex)
	}
	if ctx.Err() != nil {
		err = nil
	}
	h.drain(server, stopPool, &warnings)
	if ex != nil {
		if closeErr := ex.Close(); closeErr != nil { // why the pool broke, of which err is only the effect
			return closeErr
		}
	}
	return err
}

// drain takes no more requests, and waits for those that it has for as long as they get answers.
func (h *Handler) drain(server *http.Server, stopPool func(), warnings *zerolog.Logger) {
	h.stopping.Store(true)
	over, finish := context.WithCancel(context.Background())
	defer finish()
	go func() {
		defer finish()
		_ = server.Shutdown(over) // the listener has no use left, so it matters not how it closed
	}()
	for last, since := h.answered.Load(), time.Now(); clock.Sleep(over, 100*time.Millisecond) == nil; {
		if now := h.answered.Load(); now != last {
			last, since = now, time.Now()
		} else if time.Since(since) > h.options.Drain {
			warnings.Log().Msgf("No request was answered for %v, so the rest are given up; a longer --grace would wait for them.", h.options.Drain)
			stopPool()
			h.giveUp()
			_ = clock.Sleep(over, time.Second) // for their refusals to go out
			_ = server.Close()
			return
		}
	}
}

// awaitBreak returns why the executor can run no more tasks, or the cause of
// ctx. It opens a stream with no tasks, which reports that even while no request comes.
func awaitBreak(ctx context.Context, ex executor.Executor) error {
	for _, err := range ex.Stream(ctx, func(func(executor.Task, error) bool) { <-ctx.Done() }) {
		return err
	}
	return context.Cause(ctx)
}

// Package serve puts an executor's warm workers behind HTTP, with the request
// and the response of PaddleNLP's SimpleServer. [New] returns the handler, and
// [Handler.Serve] runs it on a listener.
//
// Every request gets one answer, its own, and memory is bounded: a request is
// refused at once unless there is a place for it.
package serve

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
)

// Serve answers requests until ctx ends or the executor breaks. It then closes
// the listener and answers the requests that it has taken. It returns nil if
// ctx was the reason.
func (h *Handler) Serve(ctx context.Context, listener net.Listener) error {
	warnings := zerolog.Ctx(ctx).With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger()
	server := &http.Server{
		Handler:     h,
		ReadTimeout: h.options.Patience, // for an idle connection too
		ErrorLog:    log.New(warnings, "", 0),
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(server.Serve(listener)) }()
	stop(awaitBreak(running, h.executor))
	err := context.Cause(running)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
}

// awaitBreak returns why the executor can run no more tasks, or the cause of
// ctx. It opens a stream with no tasks, which reports that even while no request comes.
func awaitBreak(ctx context.Context, ex executor.Executor) error {
	for _, err := range ex.Stream(ctx, func(func(executor.Task, error) bool) { <-ctx.Done() }) {
		return err
	}
	return context.Cause(ctx)
}

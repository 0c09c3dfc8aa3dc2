package engine

import (
	"context"
	"iter"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// This file runs tasks that the caller has put on the record's list itself, and lets go one by one.

// A Listed is such a task.
type Listed struct {
	ID int
	// Stands says that it must not run, and that its recorded result is to be yielded.
	Stands bool
}

// Ended is told the last attempt at a task, and its result, before its slot is free.
type Ended func(*record.End, executor.Result)

// Feed is Stream for listed tasks. The Index of its results means nothing.
func (e *Engine) Feed(ctx context.Context, tasks iter.Seq[Listed], ended Ended) iter.Seq2[executor.Result, error] {
	return e.stream(ctx, ended, func(c *call) error {
		for t := range tasks {
			if err := c.admitListed(t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *call) admitListed(t Listed) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputOver {
		return c.inputErr
	}
	next := stretch{id: t.ID, index: t.ID, count: 1}
	if c.open++; t.Stands {
		c.standing.add(next)
		c.changed.Broadcast()
	} else {
		c.enqueue(next)
	}
	return nil
}

// SubmitListed is Submit for one listed task.
func (e *Engine) SubmitListed(ctx context.Context, id int, ended Ended) (*executor.Future, error) {
	c, futures, err := e.newSubmit(ctx, 1)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.ended = ended
	c.enqueue(stretch{id: id, count: 1})
	c.mu.Unlock()
	c.endSubmit()
	return futures[0], nil
}

// An Elsewhere returns the future of a task that is not the engine's to take in, or nil.
type Elsewhere func(ctx context.Context, index int, t executor.Task) (*executor.Future, error)

// StreamWith is Stream, in which some tasks are run elsewhere, and only their results pass through.
func (e *Engine) StreamWith(ctx context.Context, tasks iter.Seq2[executor.Task, error], elsewhere Elsewhere) iter.Seq2[executor.Result, error] {
	return e.stream(ctx, nil, func(c *call) error {
		index, bytes := 0, 0
		for task, err := range tasks {
			var future *executor.Future
			if err == nil && elsewhere != nil {
				future, err = elsewhere(c.ctx, index, task)
			}
			var t record.Task
			if err == nil && future == nil {
				t, err = Check(e.Config, index, task)
			}
			if bytes += t.Size(); err == nil && future == nil {
				err = c.admitNext(index, t, bytes/(index+1))
			} else if err == nil {
				err = c.passOn(future)
			}
			if index++; err != nil {
				return err
			}
		}
		return nil
	})
}

// passOn has a Stream yield the result of a future.
func (c *call) passOn(future *executor.Future) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputOver {
		return c.inputErr
	}
	c.open++
	go func() {
		r, _ := future.Wait(context.Background())
		c.deliver(r)
	}()
	for !c.inputOver && c.open >= mostElsewhere {
		c.room.Wait()
	}
	return nil
}

// mostElsewhere bounds the futures of a Stream, each of which takes goroutines.
const mostElsewhere = 10_000

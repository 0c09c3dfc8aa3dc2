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

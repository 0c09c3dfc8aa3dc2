package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jobfan/jobfan/executor"
)

// An order lets dependents go on once those have ended that they wait for. A program
// gives them in an order that works, so each waits only for earlier ones, and there
// can be no cycle. It is safe for concurrent use.
type order struct {
	// ctx is the engine's. Once it has ended, the calls cancel what is held.
	ctx context.Context

	mu     sync.Mutex
	serial int
	paths  place
	// watched holds the dependents that wait for each future.
	watched map[*executor.Future][]*dependent
	// due holds those that are to be decided. One goroutine does so while deciding is set.
	due      queue[*dependent]
	deciding bool
	working  sync.WaitGroup
}

// A position is where a dependent stands in the order.
type position struct {
	serial int
	places []*place
	// ahead counts the earlier tasks that use its files and are not out of the way, and awaited the futures that it waits for.
	ahead, awaited int
	// followers use its files after it, and readers are those of them that need it to succeed.
	followers, readers []*dependent
	// hindrance says that a task which it needs has not succeeded, and failure the same of itself, to its readers.
	hindrance, failure error
	// waiting says that it has yet to become due, and gone that it has ended and has nothing ahead of it.
	waiting, ended, gone bool
}

// enter gives a task its place after all others, and reports whether it may be judged at once. Call entered next.
func (o *order) enter(d *dependent) (free bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.serial++
	d.serial = o.serial
	o.paths.enter(d)
	for _, f := range d.after {
		if r, ended := resultOf(f); ended {
			d.hinder(blockedBy(r.Number, r.Err))
		} else {
			o.watch(f, d)
		}
	}
	return d.ahead+d.awaited == 0 && d.hindrance == nil
}

// entered says that a task has its number, and whether it is still to be decided.
func (o *order) entered(d *dependent, undecided bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	d.waiting = undecided
	o.check(d)
	o.start()
}

// follow has d wait for an earlier task. With needed, that must also succeed.
func (d *dependent) follow(first *dependent, needed bool) {
	if first == nil || first == d {
		return
	}
	// A task that changes a file in place may be given again after it has failed.
	if needed = needed && first.identity != d.identity; needed && first.ended {
		d.hinder(first.failure)
	} else if needed {
		first.readers = append(first.readers, d)
	}
	if !first.gone {
		first.followers = append(first.followers, d)
		d.ahead++
	}
}

func (d *dependent) hinder(why error) {
	if d.hindrance == nil {
		d.hindrance = why
	}
}

// A blocked is the reason given to the tasks after one that has not succeeded.
type blocked struct{ error }

func (b blocked) Unwrap() error { return b.error }

// blockedBy returns the reason for a task's error, or nil for nil.
func blockedBy(number int, err error) error {
	if first, ok := errors.AsType[blocked](err); ok {
		return first
	}
	name := "a task"
	if number != 0 {
		name = fmt.Sprint("task ", number)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, executor.ErrCancelled) && !errors.Is(err, executor.ErrDropped):
		return blocked{fmt.Errorf("it depends on %s, which was %w", name, err)}
	}
	// Only as text, so that nobody takes the failure of another task for their own.
	return blocked{fmt.Errorf("it depends on %s, which did not succeed: %s", name, err.Error())}
}

// watch needs o.mu.
func (o *order) watch(f *executor.Future, d *dependent) {
	if o.watched == nil {
		o.watched = map[*executor.Future][]*dependent{}
	}
	d.awaited++
	if o.watched[f] = append(o.watched[f], d); len(o.watched[f]) > 1 || o.ctx.Err() != nil {
		return
	}
	o.working.Go(func() {
		select {
		case <-f.Done():
		case <-o.ctx.Done():
			return
		}
		r, _ := resultOf(f)
		why := blockedBy(r.Number, r.Err)
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, d := range o.watched[f] {
			d.awaited--
			d.hinder(why)
			o.check(d)
		}
		delete(o.watched, f)
		o.start()
	})
}

func (o *order) awaitsFutures() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.watched) > 0
}

// check needs o.mu.
func (o *order) check(d *dependent) {
	if d.waiting && !d.ended && (d.ahead+d.awaited == 0 || d.hindrance != nil) {
		d.waiting = false
		o.due.push(d)
	}
}

// reconsider has a task decided again.
func (o *order) reconsider(d *dependent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.due.push(d)
	o.start()
}

// end takes in the result of a task. It calls deliver, which must be quick, before any other task can
// act on that: a failure is then seen before the cancellations that follow from it.
func (o *order) end(d *dependent, err error, deliver func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	deliver()
	d.ended, d.failure = true, blockedBy(d.id, err)
	for _, reader := range d.readers {
		reader.hinder(d.failure)
		o.check(reader)
	}
	d.readers = nil
	// One that was cancelled as it waited still stands for those ahead of it.
	for next := []*dependent{d}; len(next) > 0; next = next[1:] {
		first := next[0]
		if !first.ended || first.ahead > 0 || first.gone {
			continue
		}
		first.gone = true
		for _, p := range first.places {
			p.leave(first)
		}
		for _, follower := range first.followers {
			follower.ahead--
			o.check(follower)
		}
		next, first.followers, first.places = append(next, first.followers...), nil, nil
	}
	o.start()
}

// start sees that the tasks that are due get decided, in that order. It needs o.mu.
func (o *order) start() {
	if o.deciding || o.due.empty() || o.ctx.Err() != nil {
		return
	}
	o.deciding = true
	o.working.Go(func() {
		for {
			o.mu.Lock()
			d, ok := o.due.pop()
			if o.deciding = ok; !ok {
				o.mu.Unlock()
				return
			}
			hindrance := d.hindrance
			o.mu.Unlock()
			if rest := d.decide(hindrance); rest != nil {
				o.working.Go(rest)
			}
		}
	})
}

// wait returns once the order's goroutines have. Its context must have ended.
func (o *order) wait() {
	o.mu.Lock()
	o.due = queue[*dependent]{} // with the lock, nobody is about to start one
	o.mu.Unlock()
	o.working.Wait()
}

package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

// Shared file systems give errors that pass. Each use of the record goes through
// retry, which rides them out for a process that has asked for it with RideOut.

// outageLimit is how long an error is ridden out. It is well below silenceLimit,
// so a writer gives up before anybody takes it for dead.
const outageLimit = 20 * time.Second

// passing lists the errors that may pass. A worker's exit status is derived from
// the place in this list, so add only to its end.
var passing = []syscall.Errno{
	syscall.EDQUOT, syscall.ENOSPC, syscall.ESTALE, syscall.EIO, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.ESHUTDOWN,
	syscall.ECONNABORTED, syscall.ECONNRESET, syscall.EHOSTDOWN, syscall.EAGAIN, syscall.EBUSY, syscall.ENOLCK,
}

// A patience rides out the errors below one directory.
type patience struct {
	dir string
	ctx context.Context
	// lead is set if this process leads the run. It could use the directory when
	// it began, so even a denial may pass, as when a ticket is renewed.
	lead *Lead

	mu     sync.Mutex
	warned time.Time
	// spent is when an error last outlived the limit, and missing when data last
	// stayed unseen for too long. For a while, others of the same kind get no second try.
	spent, missing time.Time
	// awaiting counts those who wait for data to show.
	awaiting atomic.Int32
}

// patiences is looked at only after an error.
var patiences struct {
	sync.Mutex
	all []*patience
}

// RideOut makes this process try again when a use of the record below dir, which
// is absolute, fails with an error that may pass. It warns once through the logger
// of ctx, and gives up after 20 s or when ctx ends. A Lead does this by itself.
func RideOut(ctx context.Context, dir string) (stop func()) {
	return (&patience{dir: dir, ctx: ctx}).begin()
}

func (p *patience) begin() (stop func()) {
	patiences.Lock()
	defer patiences.Unlock()
	patiences.all = append(patiences.all, p)
	return func() {
		patiences.Lock()
		defer patiences.Unlock()
		patiences.all = slices.DeleteFunc(patiences.all, func(other *patience) bool { return other == p })
	}
}

// patienceFor returns the oldest that covers path, so a pipeline's stages share one, or nil.
func patienceFor(path string) *patience {
	patiences.Lock()
	defer patiences.Unlock()
	for _, p := range patiences.all {
		if path == p.dir || strings.HasPrefix(path, p.dir+"/") {
			return p
		}
	}
	return nil
}

// A finalError is one that no further try can mend, whatever its number.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func (p *patience) mayPass(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	_, final := errors.AsType[finalError](err)
	return !final && (slices.Contains(passing, errno) || (p.lead != nil && (errno == syscall.EACCES || errno == syscall.EROFS)))
}

// retry calls try, which uses path, until it succeeds or its error is there to stay.
func retry(path string, try func() error) error {
	err := try()
	if err == nil {
		return nil
	}
	p := patienceFor(path)
	for began := time.Now(); p != nil && p.mayPass(err) && p.pause(began, outageLimit, &p.spent); err = try() {
		p.warn(err)
	}
	return err
}

// Persist is for other packages' writes below a run's directory: it rides out the errors of try, which uses path.
func Persist(path string, try func() error) error { return retry(path, try) }

// OutageSince reports whether this coordinator has had to ride out an error since then.
func (l *Lead) OutageSince(then time.Time) bool {
	p := patienceFor(l.Path)
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.warned.After(then)
}

// retryRead is retry for a read. One that fails for good also ends the lead, as
// many readers would only look again later.
func retryRead(path string, try func() error) error {
	err := retry(path, try)
	if err == nil {
		return nil
	}
	p := patienceFor(path)
	if p == nil || !p.mayPass(err) {
		return err
	}
	err = &ReadError{p.dir, err}
	if p.lead != nil && p.ctx.Err() == nil {
		p.lead.end(err)
	}
	return err
}

// awaitVisible waits a moment for what another host has written to a file, and
// this one has not seen since began. It reports false if that is not worth it any more.
func awaitVisible(path string, began time.Time) bool {
	p := patienceFor(path)
	if p == nil {
		return false
	}
	p.awaiting.Add(1)
	defer p.awaiting.Add(-1)
	if !p.pause(began, VisibilityLag, &p.missing) {
		return false
	}
	relearnSize(path)
	return true
}

// AwaitsData reports whether this process waits for what another host has written to the run.
func (r *Run) AwaitsData() bool {
	p := patienceFor(r.path(outputDir))
	return p != nil && p.awaiting.Load() > 0
}

// pause waits for the next try, and reports whether there is one. over is a field of p.
func (p *patience) pause(began time.Time, limit time.Duration, over *time.Time) bool {
	p.mu.Lock()
	if time.Since(began) >= limit {
		*over = time.Now()
	}
	again := time.Since(*over) > 3*limit && (p.lead == nil || p.lead.ctx.Err() == nil)
	p.mu.Unlock()
	return again && clock.Sleep(p.ctx, clock.Pause(began, time.Second)) == nil
}

func (p *patience) warn(err error) {
	p.mu.Lock()
	news := time.Since(p.warned) > outageLimit
	p.warned = time.Now()
	p.mu.Unlock()
	if news {
		errno, _ := errors.AsType[syscall.Errno](err)
		zerolog.Ctx(p.ctx).Warn().Msgf("cannot use the run directory %s: %v; trying again for up to %.0f s", p.dir, errno, outageLimit.Seconds())
	}
}

// A ReadError is a failure to read the record that did not pass.
type ReadError struct {
	Dir string
	Err error
}

func (e *ReadError) Error() string {
	return fmt.Sprintf("cannot read the run directory %s: %v", e.Dir, withoutPath(e.Err))
}

func (e *ReadError) Unwrap() error { return e.Err }

// firstOutageStatus is the exit status for the first of the passing errors.
const firstOutageStatus = 100

// OutageStatus returns the exit status by which a worker names an error that it
// could not ride out, or 0 for any other. It may have no other way left to tell.
func OutageStatus(err error) int {
	_, read := errors.AsType[*ReadError](err)
	_, write := errors.AsType[*WriteError](err)
	if i := slices.IndexFunc(passing, func(errno syscall.Errno) bool { return errors.Is(err, errno) }); i >= 0 && (read || write) {
		return firstOutageStatus + i
	}
	return 0
}

// OutageOf undoes OutageStatus. It returns nil for any other status.
func OutageOf(status int) error {
	if i := status - firstOutageStatus; i >= 0 && i < len(passing) {
		return passing[i]
	}
	return nil
}

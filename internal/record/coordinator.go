package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
)

const (
	coordinatorPrefix = "coordinator."
	cancelPrefix      = "cancel."

	beatEvery = 10 * time.Second
	// VisibilityLag is how long a write may take to show on another host. It
	// exceeds the 60 s that NFS may cache.
	VisibilityLag = 90 * time.Second
	// silenceLimit is how long a coordinator on another host may go without a
	// beat, on the observer's clock.
	silenceLimit = VisibilityLag
)

// A beat is a line of a coordinator's file. The first names its process, and
// the last may say that it has left.
type beat struct {
	Process *process.ID `json:"process,omitempty"`
	// Job is the Slurm job that was submitted to run it, and Steerable says that it takes requests.
	Job       string `json:"job,omitempty"`
	Steerable bool   `json:"steerable,omitempty"`
	// Deleting says that it took the number only to delete the run.
	Deleting bool   `json:"deleting,omitempty"`
	At       Micros `json:"at"`
	Left     bool   `json:"left,omitempty"`
}

// A Coordinator is a process that leads a run, or did.
type Coordinator struct {
	// Number counts from 1. It is 0 if the run was never led.
	Number  int
	Process process.ID
	// Job is the Slurm job that was submitted to run it, if one was.
	Job string
	// Steerable says that it takes requests, as those of the first release did not.
	Steerable bool
	// Deleting says that it leads nothing, and only keeps others away while it deletes the run.
	Deleting bool
	// Left says that it gave up the lead in good order.
	Left bool
	// Alive is set if it runs on this host, and Unchecked if it is on another
	// and has not said that it left.
	Alive, Unchecked bool
	// Began is its first sign of life and Seen its last, by its own clock.
	Began, Seen Micros
	beats       int
}

// MayLive reports whether the coordinator may still be at work.
func (c Coordinator) MayLive() bool { return c.Alive || c.Unchecked }

// TakeAsGone is for a reader that knows better than the record, as from Slurm.
func (c *Coordinator) TakeAsGone() { c.Alive, c.Unchecked = false, false }

// IsSelf reports whether it is this process, and still leads.
func (c Coordinator) IsSelf() bool { return c.Alive && c.Process == process.Self() }

// SeenLately reports whether it has not been silent for long. That rests on two
// hosts' clocks, so it may spare a wait, but is never a reason to take the lead.
func (c Coordinator) SeenLately() bool { return time.Since(c.Seen.Time()) < silenceLimit }

func (c Coordinator) String() string {
	if c.Job != "" {
		return fmt.Sprintf("job %s on %s", c.Job, c.Process.Host)
	}
	return fmt.Sprintf("process %d on %s", c.Process.PID, c.Process.Host)
}

func coordinatorName(number int) string { return coordinatorPrefix + strconv.Itoa(number) }

// IsCoordinator reports whether a journal's writer is a coordinator.
func IsCoordinator(writer string) bool {
	number, ok := strings.CutPrefix(writer, coordinatorPrefix)
	return ok && strings.Trim(number, "0123456789") == ""
}

// Coordinator returns the last coordinator that took the run's lead.
func (r *Run) Coordinator() (Coordinator, error) {
	numbers, err := r.numbered(coordinatorPrefix, "")
	if err != nil || len(numbers) == 0 {
		return Coordinator{}, r.OrDeleted(err)
	}
	c := Coordinator{Number: numbers[len(numbers)-1]}
	_, err = eachLine(r.path(coordinatorName(c.Number)), 0, func(line []byte, _ int64) bool {
		var b beat
		if json.Unmarshal(line, &b) == nil {
			if b.Process != nil {
				c.Process, c.Job, c.Steerable, c.Deleting, c.Began = *b.Process, b.Job, b.Steerable, b.Deleting, b.At
			}
			c.Seen, c.beats, c.Left = b.At, c.beats+1, b.Left
		}
		return true
	})
	switch {
	case errors.Is(err, fs.ErrNotExist): // listed, but this host still remembers it as missing
		c.Unchecked, err = true, r.OrDeleted(nil)
	case c.Left || c.Process.PID == 0:
	case c.Process.Here():
		c.Alive = c.Process.Alive()
	default:
		c.Unchecked = true
	}
	return c, err
}

// A LedError says that another coordinator is at work on the run.
type LedError struct {
	Run         *Run
	Coordinator Coordinator
}

// Queued reports whether that coordinator has yet to start, and only its Job is known.
func (e *LedError) Queued() bool { return e.Coordinator.Number == 0 && e.Coordinator.Job != "" }

func (e *LedError) Error() string {
	if e.Queued() {
		return fmt.Sprintf("the run %s goes on once its coordinator's job %s starts", e.Run.ID(), e.Coordinator.Job)
	}
	if e.Coordinator.Deleting {
		return fmt.Sprintf("the run %s is being deleted by %s", e.Run.ID(), e.Coordinator)
	}
	return fmt.Sprintf("the run %s is being led by its coordinator, %s", e.Run.ID(), e.Coordinator)
}

// A Candidate is a process that wants to lead a run.
type Candidate struct {
	// Job is the Slurm job that was submitted to run it, if one was.
	Job string
	// After is a coordinator whose job is known to have ended, so that it need not be watched.
	After int
}

// takeNumber makes this process the run's next coordinator, and returns the last once it is gone.
func (r *Run) takeNumber(ctx context.Context, as Candidate) (last Coordinator, err error) {
	self := process.Self()
	for {
		last, err := r.awaitGone(ctx, as.After)
		if err != nil {
			return last, err
		}
		if last.Process.PID != 0 && !last.Left { // its tasks must be gone too, before they are started again
			last.Process.AwaitGuard(ctx)
		}
		won, err := r.claimNumber(last.Number+1, beat{Process: &self, Job: as.Job, Steerable: true})
		if won || err != nil {
			return last, r.OrDeleted(writeError(r.Path, err))
		}
		if err := clock.Sleep(ctx, 10*time.Millisecond); err != nil {
			return last, err
		}
	}
}

// claimNumber creates a coordinator's file, and reports whether this process was the first to.
func (r *Run) claimNumber(number int, first beat) (won bool, err error) {
	path := r.path(coordinatorName(number))
	first.At = Now()
	if won, err = createJSON(path, &first); won && err != nil {
		_ = os.Remove(path) // an empty one would make a run that has ended look abandoned
	}
	return won, err
}

// awaitGone returns the last coordinator if it is gone, and a *LedError if it
// is at work. Where that is not plain, it watches for a sign of life.
func (r *Run) awaitGone(ctx context.Context, knownGone int) (Coordinator, error) {
	first, err := r.Coordinator()
	if first.Number == knownGone {
		return first, err
	}
	if first.Unchecked && !first.Deleting {
		zerolog.Ctx(ctx).Log().Msgf("The run was last led by %s. Watching for up to %.0f s to see if that is still at work.",
			first, silenceLimit.Seconds())
	}
	c, since := first, time.Now()
	for ; err == nil; c, err = r.Coordinator() {
		patience := time.Duration(0)
		switch {
		case c.Deleting && c.Alive: // the run is gone in a moment
			if patience = silenceLimit / 10; time.Since(since) >= patience {
				return c, &LedError{r, c}
			}
		case c.Alive, c.Unchecked && (c.Number != first.Number || c.beats != first.beats):
			return c, &LedError{r, c}
		case c.Unchecked:
			patience = silenceLimit
		case c.Number > 0 && c.beats == 0: // made a moment ago, or cut by a crash
			patience = 2 * time.Second
		}
		if time.Since(since) >= patience {
			break
		}
		if err := clock.Sleep(ctx, patience/90); err != nil {
			return c, err
		}
	}
	return c, err
}

// writeBeat opens and closes the file each time, which shows the beat to other hosts.
func (r *Run) writeBeat(number int, left bool) error {
	return writeError(r.Path, appendTo(r.path(coordinatorName(number)), appendLine(nil, &beat{At: Now(), Left: left})))
}

// RequestCancel asks a coordinator, on any host, to cancel the run.
func (r *Run) RequestCancel(c Coordinator) error {
	_, err := createJSON(r.path(cancelPrefix+strconv.Itoa(c.Number)), &beat{At: Now()})
	return r.OrDeleted(writeError(r.Path, err))
}

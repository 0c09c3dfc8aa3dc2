package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

// showProgress keeps a progress bar on the terminal, if there is one, until end
// is called, which reports whether it was ever shown. With typing, it waits for
// the end of the input. before is how many tasks were done already, which took
// none of this time.
func showProgress(con *console.Console, count func() (c record.Counts, complete bool), before int, typing bool) (end func() (shown bool)) {
	quit := make(chan struct{})
	var wg sync.WaitGroup
	shown := false
	wg.Go(func() {
		defer con.SetStatus("")
		began := time.Now()
		working := began // since the first task started, which on Slurm may be hours later
		pause := 400 * time.Millisecond
		for {
			select {
			case <-quit:
				return
			case <-time.After(pause):
			}
			line := ""
			if width := con.Width(); width > 0 {
				counts, complete := count()
				if counts.Running == 0 && counts.Total()-counts.Pending <= before {
					working = time.Now()
				}
				if complete || !typing {
					line, shown = progress{counts, before, complete, time.Since(began), time.Since(working)}.line(width), true
				}
				// Counting takes longer the more tasks there are.
				pause = 100*time.Millisecond + time.Duration(counts.Total())*time.Microsecond/2
			}
			con.SetStatus(line)
		}
	})
	return func() bool {
		close(quit)
		wg.Wait()
		return shown
	}
}

// progress is how far a run has come.
type progress struct {
	record.Counts
	// before is how many tasks were done when the working time began.
	before int
	// complete says that no more tasks will come.
	complete         bool
	elapsed, working time.Duration
}

// line returns the progress in at most width columns.
func (p progress) line(width int) string {
	done, total := p.Succeeded+p.Failed+p.Cancelled, p.Total()
	text := fmt.Sprintf("%d/%d", done, total)
	if !p.complete {
		text += "+"
	}
	text += fmt.Sprintf("  %d running", p.Running)
	if p.Failed > 0 {
		text += fmt.Sprintf("  %d failed", p.Failed)
	}
	text += "  " + roughly(p.elapsed.Truncate(time.Second))
	if p.complete && p.before < done && done < total {
		// The running tasks are half done, on average.
		left := float64(p.working) * (float64(total-p.before)/(float64(done-p.before)+float64(p.Running)/2) - 1)
		text += ", about " + roughly(time.Duration(left).Truncate(time.Second)+time.Second) + " left"
	}
	const textRoom = 54 // so that the bar keeps its size while the text changes
	if size := min(width-max(len(text), textRoom)-len("[] "), 40); size >= 10 {
		filled := size * done / max(total, 1)
		text = "[" + strings.Repeat("=", filled) + strings.Repeat(" ", size-filled) + "] " + text
	}
	return text[:min(len(text), width)]
}

// roughly writes a duration to about three digits.
func roughly(d time.Duration) string {
	switch {
	case d >= time.Hour:
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Millisecond).String()
}

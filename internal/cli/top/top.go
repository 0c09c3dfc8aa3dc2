// Package top is the live view of runs in a terminal. Package live has the facts;
// this lays them out, and turns keys into requests.
package top

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
)

// Options say what to show.
type Options struct {
	// Run is nil for the list of the live runs in Root.
	Run  *record.Run
	Root record.Root
	// Send makes a request, and returns what has come of it in words.
	Send func(context.Context, *record.Run, record.Request) string
}

// A page is one screen. The pages that were opened lie on a stack.
type page interface {
	// reader returns a function to be called on another goroutine, as a file system may
	// hang. That returns one which gives the page what was read. One reads at a time.
	reader() func() (apply func(), err error)
	// draw returns at most height lines, and the keys that work.
	draw(width, height int) (lines []line, keys string)
	press(a *app, k key)
}

const (
	// lookEvery is the least time between two reads, and restFactor how many times its CPU time a read is followed by rest.
	lookEvery  = time.Second
	restFactor = 40
	// slowRead is how long a read may take before the user is told.
	slowRead = 5 * time.Second
)

type app struct {
	Options
	ctx   context.Context
	pages []page
	// note is shown above the keys until one is pressed, and trouble until a read succeeds.
	note, trouble string
	question      *question

	// reading is when the read that is under way began, and due when the next may.
	reading, due time.Time
	// fresh says that the user waits for the next read.
	fresh bool
	reads chan read
	// reply is set while a request is under way.
	reply chan string
}

type read struct {
	apply func()
	err   error
	rest  time.Duration
}

// Show has the terminal until the user quits, or a signal ends it, which it returns.
func Show(ctx context.Context, o Options) (syscall.Signal, error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	t := &terminal{colour: os.Getenv("NO_COLOR") == ""}
	if err := t.enter(); err != nil {
		return 0, err
	}
	defer t.leave()
	ctx, cancel := context.WithCancel(ctx)
	a := &app{Options: o, ctx: ctx, reads: make(chan read, 1)}
	defer a.takeBack(cancel)
	if o.Run == nil {
		a.open(&listPage{runs: &live.Runs{Root: o.Root}})
	} else {
		a.open(newRunPage(o.Run))
	}
	for keys := readKeys(os.Stdin); ; {
		wake := a.startRead()
		if err := t.paint(a.draw); err != nil {
			return 0, err
		}
		select {
		case <-time.After(wake):
		case r := <-a.reads:
			a.finishRead(r)
		case a.note = <-a.reply:
			a.reply, a.fresh = nil, true
		case sig := <-signals:
			if sig != syscall.SIGWINCH && sig != syscall.SIGCONT {
				return sig.(syscall.Signal), nil
			}
			if err := t.enter(); err != nil {
				return 0, err
			}
		case k, open := <-keys:
			switch {
			case !open:
				return syscall.SIGHUP, nil
			case k == keyInterrupt, k == "q" && a.question == nil:
				return 0, nil
			case k == keySuspend:
				t.suspend(signals)
			case k == keyRedraw:
				t.shown = nil
			default:
				a.press(k)
			}
		}
	}
}

func (a *app) page() page { return a.pages[len(a.pages)-1] }

func (a *app) open(p page) { a.pages, a.fresh = append(a.pages, p), true }

func (a *app) press(k key) {
	if a.reply == nil {
		a.note = ""
	}
	switch {
	case a.question != nil:
		a.answer(k)
	case k == keyEscape || k == keyLeft:
		a.pages, a.fresh = a.pages[:max(1, len(a.pages)-1)], true
	default:
		a.page().press(a, k)
	}
}

// startRead starts one if it is due, and returns when to look again.
func (a *app) startRead() time.Duration {
	if !a.reading.IsZero() {
		return lookEvery
	}
	if wait := time.Until(a.due); wait > 0 && !a.fresh {
		return wait
	}
	// The first read of a run takes in its whole past, and says nothing of the later ones.
	reader, began, counts := a.page().reader(), time.Now(), !a.fresh
	a.reading, a.fresh = began, false
	go func() {
		before := cpuTime()
		r := read{rest: lookEvery}
		if r.apply, r.err = reader(); counts {
			r.rest = max(lookEvery, restFactor*(cpuTime()-before), min(time.Since(began), slowRead))
		}
		a.reads <- r
	}()
	return lookEvery
}

func (a *app) finishRead(r read) {
	a.reading, a.due, a.trouble = time.Time{}, time.Now().Add(r.rest), ""
	if r.err != nil {
		a.trouble = "cannot read: " + r.err.Error()
	} else {
		r.apply()
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// draw returns the whole screen: the page, any notes, and the keys.
func (a *app) draw(width, height int) []line {
	const mostNotes = 4
	notes := wrapped(a.trouble, red, width)
	if waited := time.Since(a.reading); !a.reading.IsZero() && waited > slowRead {
		notes = wrapped("the file system has not answered for "+clock(waited), red, width)
	}
	if a.question != nil {
		notes = append(notes, wrapped(a.question.text+a.question.typed, bold, width)...)
	} else {
		notes = append(notes, wrapped(a.note, yellow, width)...)
	}
	notes = notes[:min(len(notes), mostNotes)]
	room := max(0, height-1-max(1, len(notes))) // a short note moves nothing
	lines, keys := a.page().draw(width, room)
	switch {
	case a.question != nil:
		keys = a.question.keys()
	case len(a.pages) > 1:
		keys += "  Esc back  q quit"
	default:
		keys += "  q quit"
	}
	screen := make([]line, max(0, height-1-len(notes)), height+mostNotes)
	copy(screen[:min(room, len(screen))], lines)
	screen = append(append(screen, notes...), line{styled(pad(keys, width), reverse)})
	return screen[len(screen)-height:]
}

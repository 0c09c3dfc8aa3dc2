package record

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

const (
	// upkeepTick is also how long a request may wait to be noticed.
	upkeepTick   = 250 * time.Millisecond
	summaryEvery = 2 * time.Second
)

// keepUp shows that the coordinator lives, and keeps the disk from lagging far behind it.
func (l *Lead) keepUp(quit <-chan struct{}) {
	ticker := time.NewTicker(upkeepTick)
	defer ticker.Stop()
	for age := upkeepTick; ; age += upkeepTick {
		select {
		case <-quit:
			return
		case <-ticker.C:
		}
		if err := l.keepUpOnce(age); err != nil {
			l.end(err)
		}
	}
}

func (l *Lead) keepUpOnce(age time.Duration) error {
	if err := l.Check(); err != nil {
		return err
	}
	l.saveWaits()
	if age%beatEvery == 0 {
		if err := l.writeBeat(l.Number, false); err != nil {
			return err
		}
		return l.Sync()
	}
	if err := l.Flush(); err != nil || age%summaryEvery != 0 {
		return err
	}
	return l.saveSummary()
}

// Check returns ErrReplaced if the lead has passed to another coordinator. It
// also notices requests.
func (l *Lead) Check() error {
	began, pipeline := Now(), l.pipeline.Load()
	files, _ := names(l.Path) // a directory that is gone shows in the next write
	if l.replaced.Load() || slices.Contains(files, coordinatorName(l.Number+1)) || (pipeline != nil && pipeline.Replaced()) {
		l.replaced.Store(true)
		l.end(ErrReplaced)
		return ErrReplaced
	}
	l.checked.Store(int64(began))
	if slices.Contains(files, cancelPrefix+strconv.Itoa(l.Number)) {
		l.end(ErrCancelRequested)
	}
	if slices.ContainsFunc(files, func(name string) bool { return strings.HasPrefix(name, requestsTo(l.Number)) }) {
		clock.Wake(l.hasRequests)
	}
	return nil
}

// Sync makes all that was added or appended durable, and visible to other hosts.
func (l *Lead) Sync() error {
	l.mu.Lock()
	err := l.flush()
	tasks := l.tasksFile
	l.mu.Unlock()
	if err == nil && tasks != nil {
		err = writeError(l.Path, tasks.Sync())
	}
	if err != nil {
		return err
	}
	return l.journal.Sync()
}

func (l *Lead) saveSummary() error {
	const worthSaving = 500 // entries that a reader would otherwise go through
	l.mu.Lock()
	if l.unsaved < worthSaving {
		l.mu.Unlock()
		return nil
	}
	l.unsaved = 0
	summary := l.state.summary()
	l.mu.Unlock()
	return l.replace(l.path(summaryFile), summary)
}

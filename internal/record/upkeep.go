package record

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"time"
)

// keepUp shows that the coordinator lives, and keeps the disk from lagging far behind it.
func (l *Lead) keepUp(quit <-chan struct{}) {
	const tick = 500 * time.Millisecond
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for n := 1; ; n++ {
		select {
		case <-quit:
			return
		case <-ticker.C:
		}
		err := cmp.Or(l.Check(), l.Flush())
		if n%4 == 0 {
			err = cmp.Or(err, l.saveSummary())
		}
		if n%int(beatEvery/tick) == 0 {
			err = cmp.Or(err, l.writeBeat(l.Number, false), l.Sync())
		}
		if err != nil {
			l.end(err)
		}
	}
}

// Check returns ErrReplaced if the lead has passed to another coordinator.
func (l *Lead) Check() error {
	files, _ := names(l.Path) // a directory that is gone shows in the next write
	if slices.Contains(files, coordinatorName(l.Number+1)) {
		l.end(ErrReplaced)
		return ErrReplaced
	}
	if slices.Contains(files, cancelPrefix+strconv.Itoa(l.Number)) {
		l.end(ErrCancelRequested)
	}
	return nil
}

// Sync makes all that was added or appended durable, and visible to other hosts.
func (l *Lead) Sync() error {
	l.mu.Lock()
	err := l.flush()
	tasks, dirty := l.tasksFile, l.tasksDirty
	l.tasksDirty = false
	l.mu.Unlock()
	if err == nil && dirty {
		err = writeError(l.Path, tasks.Sync())
	}
	return cmp.Or(err, l.journal.Sync())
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
	return writeError(l.Path, replace(l.path(summaryFile), func(f *os.File) error {
		_, err := f.Write(summary)
		return err
	}))
}

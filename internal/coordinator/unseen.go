package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// A lane ends only when this host shows the files that its jobs have just written.
// Whatever comes next would miss them otherwise, and the next run would make them again.

// An unseen holds the files of a task that has succeeded in a job.
type unseen struct {
	files []record.File
	// due is when any cache will have given way.
	due time.Time
}

// expect notes such files, and forgets those that must show by now. It needs the flow's mutex.
func (l *lane) expect(files []record.File) {
	now := time.Now()
	for len(l.unseen) > 0 && l.unseen[0].due.Before(now) {
		l.unseen = l.unseen[1:]
	}
	l.unseen = append(l.unseen, unseen{files, now.Add(record.VisibilityLag)})
}

// awaitFiles leaves in l.unseen the files that had not shown when ctx ended.
func (l *lane) awaitFiles(ctx context.Context) {
	l.f.mu.Lock()
	left := l.unseen
	l.unseen = nil
	l.f.mu.Unlock()
	left = slices.DeleteFunc(left, func(u unseen) bool { return u.await(ctx) })
	l.f.mu.Lock()
	defer l.f.mu.Unlock()
	l.unseen = left
}

// await reports false if ctx has ended while the files were still worth waiting for.
func (u unseen) await(ctx context.Context) bool {
	timed, cancel := context.WithDeadline(ctx, u.due)
	defer cancel()
	for _, file := range u.files {
		if _, err := record.AwaitFile(timed, file); err != nil && ctx.Err() != nil {
			return false
		}
	}
	return true
}

package record

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/stamp"
)

// This file has what the record knows of the users' files. Paths are relative to
// the run's working directory, unless they lie outside it.

// Files are what a task declares. Package graph decides by them whether it is up to date.
type Files struct {
	Stage  Text     `json:"stage,omitempty"`
	Reads  []Text   `json:"reads,omitempty"`
	Writes []Target `json:"writes,omitempty"`
	// Params holds NAME=VALUE for each parameter that went into the task.
	Params []Text `json:"params,omitempty"`
	// Setup is a hash of the set-up lines.
	Setup uint64 `json:"setup,omitempty"`
	// Repeat counts the earlier tasks of its stage that are just like it, and write nothing.
	Repeat int `json:"repeat,omitempty"`
}

// A Target is a path that a task writes, or a pattern for several.
type Target struct {
	Path    Text `json:"path"`
	Pattern bool `json:"pattern,omitempty"`
	Dir     bool `json:"dir,omitempty"`
}

// A File is a path as somebody found it.
type File struct {
	Path Text `json:"path"`
	stamp.Stamp
	// Origin is that of the attempt which wrote it, if one did.
	Origin uint64 `json:"origin,omitempty"`
	// Link is a hash of the text of a symbolic link. The Stamp is then of what that leads to.
	Link uint64 `json:"link,omitempty"`
	// Kept says that it is not jobfan's to remove.
	Kept bool `json:"kept,omitempty"`
	// Listed says of a written directory that Within holds the files that its task wrote there.
	Listed bool   `json:"listed,omitempty"`
	Within []File `json:"within,omitempty"`
}

// Grounds say why a coordinator let a task run.
type Grounds struct {
	// Turn is that coordinator's number. It orders the attempts that write one path.
	Turn int  `json:"turn"`
	Why  Text `json:"why,omitempty"`
	// Basis is a hash of the results that the task builds on, and that are no files of its.
	Basis uint64 `json:"basis,omitempty"`
	// Origin names what the task makes. Temporary files that are only made again keep theirs.
	Origin uint64 `json:"origin,omitempty"`
}

// A Briefing is what a runner must know of a task's files, and the task cannot
// hold, as it is stored before those that it waits for have run.
type Briefing struct {
	Grounds
	// Expect holds the read files that other tasks wrote.
	Expect []File `json:"expect,omitempty"`
	// Own holds the paths that earlier attempts left, and Partial says that those did not succeed, and began as this one will.
	Own         []Text `json:"own,omitempty"`
	Partial     bool   `json:"partial,omitempty"`
	KeepPartial bool   `json:"keep_partial,omitempty"`
	// Afresh is the number of the attempt that follows a killed one. It goes by Own, as what that one Found is out of date.
	Afresh int `json:"afresh,omitempty"`
	// Outdated says that the task has a past, so that what it leaves untouched is no result to adopt.
	Outdated bool `json:"outdated,omitempty"`
	// HashLimit is the size of the largest file to hash.
	HashLimit int64 `json:"hash_limit,omitempty"`
}

// Found holds what lay at a task's targets before its first attempt, and was not jobfan's.
type Found struct {
	// Files has those within its directories too, unless they were so many that it is Crowded.
	Files   []File `json:"files,omitempty"`
	Crowded bool   `json:"crowded,omitempty"`
}

// Seen is what an attempt began with.
type Seen struct {
	Grounds
	// Reads are in the order of the task's. One that changed meanwhile is missing in the End.
	Reads []File `json:"reads,omitempty"`
	// Marred holds the files that it changes in place, and that an attempt before it has changed already.
	Marred []Text `json:"marred,omitempty"`
	// Removed holds, after a failure, some of the files that were removed from among the user's.
	Removed []Text `json:"removed,omitempty"`
}

// LatestLife returns a time after which an attempt that nobody saw end is not known to have run.
func (r *Run) LatestLife(end *End) time.Time {
	seen := end.At + end.Elapsed
	_, _ = eachLine(r.path(coordinatorName(end.Seen.Turn)), 0, func(line []byte, _ int64) bool { // without beats, its start counts
		var b beat
		if json.Unmarshal(line, &b) == nil {
			seen = max(seen, b.At)
		}
		return true
	})
	return seen.Time().Add(beatEvery + time.Second)
}

// Brief says what a task's next attempts are to be told. A nil briefing forgets it.
func (l *Lead) Brief(id int, b *Briefing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.briefings[id] = b; b == nil {
		delete(l.briefings, id)
	}
}

// Briefs reports whether some task has a briefing.
func (l *Lead) Briefs() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.briefings) > 0
}

// AwaitFile returns the stamp of a file that another host may have written, once
// this one shows it whole, or that is not worth waiting for any more.
func AwaitFile(ctx context.Context, written File) (stamp.Stamp, error) {
	path := string(written.Path)
	for began := time.Now(); ; {
		now, err := stamp.Take(path)
		if err != nil || now.Shows(written.Stamp) || time.Since(began) > VisibilityLag || !relearn(path) {
			return now, err
		}
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return now, err
		}
	}
}

// relearn makes this host ask its file server about a path. It reports false if there is no such server.
func relearn(path string) bool {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		f, err := os.Open(dir)
		if err != nil && dir != filepath.Dir(dir) {
			continue
		} else if err != nil {
			return false
		}
		shared := !onLocalDisk(f)
		if shared {
			_, _ = f.Readdirnames(1) // on NFS, a listing ends the memory of missing names
			relearnSize(path)
		}
		f.Close()
		return shared
	}
}

//go:build linux

package chaos

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A seed picks the fault at its remainder.
var localFaults = []fault{
	{name: "kill", strike: signalled(syscall.SIGKILL)},
	{name: "term", strike: signalled(syscall.SIGTERM)},
	{name: "int", strike: signalled(syscall.SIGINT)},
	{name: "hup", strike: signalled(syscall.SIGHUP)},
	{name: "cut-journal", strike: cutAfterKill("journals/")},
	{name: "cut-tasks", strike: cutAfterKill("tasks.")},
	{name: "cut-any-file", strike: cutAfterKill("")},
	{name: "full-disk", strike: fullDisk},
	{name: "two-resumes", strike: twoResumes},
	{name: "closed-stdout", strike: closedStdout},
	{name: "requests", strike: requests},
	{name: "requests-pipeline", strike: requestsToPipeline},
	{name: "requests-mount", strike: requestsThroughMount},
	{name: "stale-handles", strike: staleHandles},
	{name: "io-errors", strike: ioErrors},
	{name: "quota", strike: quota},
	{name: "quota-at-sync", strike: quotaAtSync},
	{name: "process-limit", strike: processLimit},
}

// signalled strikes up to three commands in a row, so also one that is recovering.
func signalled(sig syscall.Signal) func(*round) {
	return func(r *round) {
		if sig != syscall.SIGKILL {
			r.struck, r.spareJobs = anyAttempt, true
		}
		r.hold(r.tasks)
		for range r.between(1, 3) {
			c := r.start()
			r.awaitMoment(c)
			r.must(c.Process.Signal(sig))
			r.expect(c, 128+int(sig))
			if r.cluster == nil || sig != syscall.SIGKILL {
				r.checkNothingLeft() // the held task would never end by itself
			}
		}
		if r.oneIn(2) {
			r.signalAtEnd(sig)
		}
	}
}

// signalAtEnd aims at the time in which the run is being closed, and may come too late.
func (r *round) signalAtEnd(sig syscall.Signal) {
	r.release()
	c := r.start()
	r.await("all tasks have ended", func() bool { return c.over() || r.witness().ended() == r.tasks })
	time.Sleep(time.Duration(r.between(0, 2000)) * time.Microsecond)
	if err := c.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		r.must(err)
	}
	r.expect(c, 0, 128+int(sig))
}

// killMidRun kills a coordinator that has recorded its whole input. The last task stays held.
func (r *round) killMidRun() {
	r.hold(r.tasks)
	c := r.start()
	r.awaitMoment(c)
	r.await("the input is recorded", func() bool { return len(r.witness()) > 0 && r.status().Complete })
	r.must(c.Process.Kill())
	r.expect(c, 128+int(syscall.SIGKILL))
}

// cutAfterKill is a power cut, which loses the end of a file.
func cutAfterKill(prefix string) func(*round) {
	return func(r *round) {
		r.killMidRun()
		r.checkNothingLeft()
		if r.oneIn(2) { // the record then has two coordinators, and an end
			r.recover()
			r.snapshot()
		}
		r.cutFile(prefix)
	}
}

// cutFile cuts, at any byte, a file of the run whose name starts with prefix.
func (r *round) cutFile(prefix string) {
	runs, err := filepath.Glob(filepath.Join(r.disk, r.name+"*"))
	r.must(err)
	var names []string
	sizes := map[string]int64{}
	r.must(fs.WalkDir(os.DirFS(runs[0]), ".", func(name string, d fs.DirEntry, err error) error {
		r.must(err)
		info, err := d.Info()
		if err == nil && !d.IsDir() && info.Size() > 0 && strings.HasPrefix(name, prefix) {
			names, sizes[name] = append(names, name), info.Size()
		}
		return err
	}))
	r.cut = names[r.rand.IntN(len(names))]
	path, size := filepath.Join(runs[0], r.cut), r.rand.Int64N(sizes[r.cut])
	r.Logf("cutting %s from %d bytes to %d", r.cut, sizes[r.cut], size)
	r.must(os.Chmod(path, 0o700))
	r.must(os.Truncate(path, size))
	if r.lostEntries() {
		clear(r.proven) // only the successes that are still recorded stand
	}
	r.snapshot()
}

// lostEntries reports whether the fault has cut a file that says which tasks have run.
func (r *round) lostEntries() bool {
	return strings.Contains(r.cut, "journals/") || strings.HasPrefix(filepath.Base(r.cut), "tasks.")
}

func fullDisk(r *round) {
	r.mount("-t", "tmpfs", "-o", "size=4m", "tmpfs", r.root)
	// The held task needs a new page whatever the others have left.
	r.tasks, r.width = min(r.tasks, 30), r.width+2*os.Getpagesize()
	r.hold(r.tasks)
	c := r.start()
	r.awaitMoment(c)
	filler := filepath.Join(r.root, "filler")
	fill := func() {
		if err := os.WriteFile(filler+strconv.Itoa(len(r.commands)), make([]byte, 5<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			r.Fatalf("filling the disk: %v", err)
		}
	}
	fill()
	r.release()
	r.expect(c, 3)
	r.expectWords(c, r.root, "JOBFAN_DIR")
	r.checkNothingLeft()

	fill() // a run that had recorded no task was removed
	c = r.start()
	r.expect(c, 3)
	r.expectWords(c, r.root, "JOBFAN_DIR")
	fillers, err := filepath.Glob(filler + "*")
	r.must(err)
	for _, path := range fillers {
		r.must(os.Remove(path))
	}
}

func twoResumes(r *round) {
	r.killMidRun()
	winner, loser := r.jobfan(nil, "resume", r.name), r.jobfan(nil, "resume", r.name)
	r.await("one resume has given way", func() bool { return winner.over() || loser.over() })
	if winner.over() {
		winner, loser = loser, winner
	}
	r.expect(loser, 3)
	r.expectWords(loser, "process "+strconv.Itoa(winner.Process.Pid))
	r.release()
	r.expect(winner, 0)
	r.checkStdout(winner)
}

// processLimit leaves room for far fewer tasks than -j asks for. The limit counts
// all of a user's processes and does not bind root, so the round gets a user of its own.
func processLimit(r *round) {
	if os.Geteuid() != 0 {
		r.Skip("only root can give this fault a user of its own")
	}
	r.become(1<<20 + rand.IntN(1<<30))
	r.wrapper = []string{"prlimit", "--nproc=" + strconv.Itoa(r.between(25, 60))}
	r.tasks, r.jobs, r.retries, r.pause = r.between(60, 100), r.between(60, 80), 0, r.between(10, 50)
	c := r.start()
	r.expectUnharmed(c)
	r.expectWords(c, "ulimit -u")
}

// closedStdout is a reader that leaves, as head does.
func closedStdout(r *round) {
	reader, writer, err := os.Pipe()
	r.must(err)
	defer reader.Close()
	r.hold(r.tasks)
	c := r.jobfan(writer, r.runArgs()...)
	r.must(writer.Close())
	r.must(reader.SetReadDeadline(time.Now().Add(patience)))
	_, err = io.CopyN(io.Discard, reader, int64(r.between(0, (r.tasks-1)*r.width)))
	r.must(errors.Join(err, reader.Close()))
	r.release()
	r.expect(c, 128+int(syscall.SIGPIPE))
	r.checkNothingLeft()
}

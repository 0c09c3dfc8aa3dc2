package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// TestParallel runs each line of testdata/parallel/*.txt in bash, once with GNU parallel on the PATH and
// once with a link to jobfan, and wants the same stdout, files and exit status. It starts in a
// copy of testdata/parallel/files. A line may start with one of these words:
//
//	slurm:    it also runs on a real cluster
//	refused:  jobfan alone runs it, and must refuse it; its message holds what follows "#"
//	jobfan:   jobfan alone runs it, and must print what follows the last "=>", with spaces for line ends
//
// A line can pipe a job log or a table of results through "untimed", which hides the times and the hosts.
func TestParallel(t *testing.T) {
	t.Parallel()
	here, onSlurm := parallelStandIn(t), t.TempDir()
	const withTwoFlags = "#!/usr/bin/env bash\nexec %s/parallel -s slurm --job-resources mem=200M \"$@\"\n"
	wrapper := filepath.Join(onSlurm, "parallel")
	// Another process writes it: a child that this one forked meanwhile would keep it from running.
	must(t, exec.Command("sh", "-c", `printf %s "$1" > "$0" && chmod +x "$0"`, wrapper, fmt.Sprintf(withTwoFlags, here)).Run())

	lists, err := filepath.Glob("testdata/parallel/*.txt")
	must(t, err)
	for _, list := range lists {
		text, err := os.ReadFile(list)
		must(t, err)
		for i, line := range strings.Split(string(text), "\n") {
			if line == "" || line[0] == '#' {
				continue
			}
			t.Run(fmt.Sprintf("%s:%d", strings.TrimSuffix(filepath.Base(list), ".txt"), i+1), func(t *testing.T) {
				t.Parallel()
				checkParallelLine(t, line, here, onSlurm)
			})
		}
	}
}

// parallelStandIn returns a directory in which parallel is jobfan, once GNU parallel is ready to be compared with it.
func parallelStandIn(t *testing.T) (here string) {
	if out, _ := exec.Command("parallel", "--version").Output(); !strings.HasPrefix(string(out), "GNU parallel") {
		if os.Getenv("CI") != "" {
			t.Fatal("GNU parallel is missing: scripts/test.sh --install")
		}
		t.Skip("needs GNU parallel")
	}
	here = t.TempDir()
	must(t, buildJobfan(here))
	must(t, os.Symlink("jobfan", filepath.Join(here, "parallel")))
	must(t, os.MkdirAll(filepath.Join(here, "cache", "parallel"), 0o777))
	runWithGNU(t, "parallel true ::: 1", here)
	return here
}

// runWithGNU keeps what GNU parallel finds out about the machine, which would double the cost of each line.
func runWithGNU(t *testing.T, line, here string) (_ lineOutcome, stderr string) {
	return runLine(t, line, "", "XDG_CACHE_HOME="+filepath.Join(here, "cache"))
}

func checkParallelLine(t *testing.T, line, here, onSlurm string) {
	if line, ok := strings.CutPrefix(line, "refused: "); ok {
		_, words, _ := strings.Cut(line, " # ")
		if got, stderr := runLine(t, line, here+":"); got.Status != 255 || got.Stdout != "" || words == "" || !strings.Contains(stderr, words) {
			t.Errorf("%s\nexit status %d, stdout %q, stderr:\n%s", line, got.Status, got.Stdout, stderr)
		}
		return
	}
	if line, ok := strings.CutPrefix(line, "jobfan: "); ok {
		at := strings.LastIndex(line, " => ")
		if got, stderr := runLine(t, line[:at], here+":"); strings.Join(strings.Fields(got.Stdout), " ") != line[at+len(" => "):] {
			t.Errorf("%s\nstdout %q, stderr:\n%s", line, got.Stdout, stderr)
		}
		return
	}
	line, slurm := strings.CutPrefix(line, "slurm: ")
	want, theirs := runWithGNU(t, line, here)
	compare := func(t *testing.T, path string, env ...string) {
		got, ours := runLine(t, line, path, env...)
		wantSame(t, line, want, got, theirs, ours)
	}
	if compare(t, here+":"); slurm {
		t.Run("slurm", func(t *testing.T) { compare(t, onSlurm+":", slurmtest.Shared(t).Env()...) })
	}
}

func wantSame(t *testing.T, line string, want, got lineOutcome, theirs, ours string) {
	if got.Stdout != want.Stdout || got.Status != want.Status || !maps.Equal(got.Files, want.Files) {
		t.Errorf("%s\nGNU parallel: %s\n%s\njobfan:       %s\n%s", line, want.beside(got), theirs, got.beside(want), ours)
	}
}

// A lineOutcome is what a line leaves behind. Its directory is written as DIR.
type lineOutcome struct {
	Stdout string
	Status int
	Files  map[string]string
}

// beside describes o, but for the files that other has too.
func (o lineOutcome) beside(other lineOutcome) string {
	own := maps.Clone(o.Files)
	maps.DeleteFunc(own, func(path, text string) bool { theirs, ok := other.Files[path]; return ok && theirs == text })
	return fmt.Sprintf("exit status %d, stdout %.2000q, files %.500q", o.Status, o.Stdout, own)
}

func runLine(t *testing.T, line, path string, env ...string) (_ lineOutcome, stderr string) {
	const prelude = `untimed() { sed -E 's/[^\t, ]+([\t,]|, "Starttime": )[0-9]{10}\.[0-9]+([\t,] *|, "JobRuntime": )[0-9.]+/TIMES/' "$@"; }; `
	top, err := os.MkdirTemp("", "line") //nolint:usetesting // t.TempDir would have the colon of the test's name
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	dir := filepath.Join(top, "work")
	must(t, os.CopyFS(dir, os.DirFS("testdata/parallel/files")))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", prelude+line+"\nexit") // with more to do, bash stays as the parent
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &out, &errOut, time.Minute
	cmd.Env = append(env, "PATH="+path+os.Getenv("PATH"), "HOME="+top, "TMPDIR="+top, "LC_ALL=C", "JOBFAN_SITE_CONFIG="+os.DevNull)
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s", line, err, &errOut)
	}
	o := lineOutcome{strings.ReplaceAll(out.String(), dir, "DIR"), cmd.ProcessState.ExitCode(), map[string]string{}}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		o.Files[strings.TrimPrefix(path, dir)] = strings.ReplaceAll(string(data), dir, "DIR")
		return err
	}))
	return o, errOut.String()
}

package slurmcmd_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// standIn puts a script first in PATH, for what the test cluster cannot be made
// to do, and returns its path.
func standIn(t *testing.T, name, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH"))
	return path
}

func TestCommand(t *testing.T) {
	nodes := filepath.Join(t.TempDir(), "nodes")
	if err := os.WriteFile(nodes, []byte("a # slow\nb\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := slurmcmd.Request{
		Name: "x.1", Count: 3, Throttle: 2, Dir: "/w", LogDir: "/5%", Exclude: []string{"c"},
		Resources: resource.Set{"mem": "1G", "exclude": nodes},
	}.Command()
	want := "sbatch --parsable --no-requeue --job-name=x.1 --array=0-2%2 --output=/5%%/%A_%a.log --error=/5%%/%A_%a.log " +
		"--export=ALL --chdir=/w --exclude=a,b,c --mem=1G"
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestSiteNoticesAndAnotherCluster(t *testing.T) {
	standIn(t, "sbatch", `echo 'sbatch: error: quota is at 95%' >&2; echo 'You have 3 projects'; echo '41;west'`)
	standIn(t, "squeue", `[ "$1" = --clusters=west ] && echo 'CLUSTER: west
41|0|N/A|FAILED|3:0|1:05|UNLIMITED|cpu=2,mem=3G,node=2|n[1-2]|NonZeroExitCode|x
42|N/A|N/A|RUNNING|0:0|1:05|1:00|cpu=1|n1|None|x'`)
	array := must(slurmcmd.Submit(t.Context(), request(t, 1, "", "")))
	if want := (slurmcmd.Submitted{ID: "41", Cluster: "west"}); array != want {
		t.Fatalf("got %+v, want %+v", array, want)
	}
	want := []slurmcmd.Job{{
		Array: "41", Name: "x", State: slurmcmd.Failed, Reason: "NonZeroExitCode", Nodes: "n[1-2]",
		ExitCode: 3, CancelledBy: -1, Elapsed: 65 * time.Second, Memory: 1536 << 20,
	}}
	if got := must(slurmcmd.Queue(t.Context(), array.Cluster, named("x"))); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSbatchFailures(t *testing.T) {
	const retrying = "Slurm temporarily unable to accept job, sleeping and retrying\n"
	for text, kind := range map[string]slurmcmd.Kind{
		retrying + "Resource temporarily unavailable":            slurmcmd.Full,
		retrying + "Socket timed out on send/recv operation":     slurmcmd.Unclear,
		"QOSMaxSubmitJobPerUserLimit":                            slurmcmd.Full,
		"Unable to contact slurm controller (receive failure)":   slurmcmd.Unclear,
		"Zero Bytes were transmitted or received":                slurmcmd.Unclear,
		"Batch job submission failed: MaxJobCount limit reached": slurmcmd.Full,
		"Unexpected missing socket error":                        slurmcmd.Unclear,
		"Rate limit exceeded, please retry momentarily":          slurmcmd.Unreachable,
		"Slurm backup controller in standby mode":                slurmcmd.Unreachable,
	} {
		standIn(t, "sbatch", "echo '"+text+"' >&2; exit 1")
		_, err := slurmcmd.Submit(t.Context(), request(t, 1, "", ""))
		wantKind(t, err, kind, text)
	}
	for script, words := range map[string]string{
		"echo thanks": "no job id", "kill -9 $$": "killed", "echo 41; echo wrapper broke >&2; exit 1": "wrapper broke",
	} {
		standIn(t, "sbatch", script)
		_, err := slurmcmd.Submit(t.Context(), request(t, 1, "", ""))
		wantKind(t, err, slurmcmd.Unclear, words)
	}
}

func TestWithoutSlurm(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	r := request(t, 1, "", "")
	_, err := slurmcmd.Submit(t.Context(), r)
	wantKind(t, err, slurmcmd.Refused, "login node")
	_, err = slurmcmd.ReadLimits(t.Context(), nil)
	wantKind(t, err, slurmcmd.Refused, "login node")
	_, err = slurmcmd.Account(t.Context(), "", []string{"1"})
	wantKind(t, err, slurmcmd.Disabled, "sacct")
	r.LogDir += `\x`
	_, err = slurmcmd.Submit(t.Context(), r)
	wantKind(t, err, slurmcmd.Refused, "backslash")

	if err := slurmcmd.Cancel(t.Context(), "", nil); err != nil {
		t.Errorf("cancelling nothing: %v", err)
	}
	t.Setenv("SLURM_JOB_END_TIME", "1800000000")
	if end, ok := slurmcmd.EndTime(t.Context()); !ok || end.Unix() != 1800000000 {
		t.Errorf("the job ends at %v, %v", end, ok)
	}
	for _, variable := range []string{"JOBFAN_SLURM_TIMEOUT", "SLURM_MAX_ARRAY_SIZE"} {
		t.Setenv(variable, "many")
		if _, err := slurmcmd.ReadLimits(t.Context(), nil); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), variable) {
			t.Errorf("got %v, want a usage error about %s", err, variable)
		}
	}
}

// childOf waits for the process id that a stand-in writes beside itself.
func childOf(t *testing.T, script string) (pid int) {
	t.Helper()
	slurmtest.Await(t, "the child has started", func() bool {
		text, _ := os.ReadFile(script + ".pid")
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestAHangEndsAtTheDeadline(t *testing.T) {
	standIn(t, "sbatch", "sleep 600")
	t.Setenv("JOBFAN_SLURM_TIMEOUT", "50ms")
	_, err := slurmcmd.Submit(t.Context(), request(t, 1, "", ""))
	wantKind(t, err, slurmcmd.Unclear, "no answer in 50ms")
}

func TestTheContextEndsTheCommandsOwnGroup(t *testing.T) {
	// The FIFO reaches its end when the child, which holds it open, is dead.
	script := standIn(t, "sbatch", `{ echo $$ >"$0.pid"; exec sleep 600; } >"$0.fifo" & wait`)
	if err := syscall.Mkfifo(script+".fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	r, done := request(t, 1, "", ""), make(chan error)
	go func() {
		_, err := slurmcmd.Submit(ctx, r)
		done <- err
	}()
	fifo := must(os.Open(script + ".fifo"))
	defer fifo.Close()
	if pid := childOf(t, script); must(syscall.Getpgid(pid)) != pid {
		t.Error("sbatch does not lead a process group")
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if _, err := io.ReadAll(fifo); err != nil {
		t.Error(err)
	}
}

func TestAChildThatHoldsThePipeDoesNotBlock(t *testing.T) {
	script := standIn(t, "sbatch", `sleep 600 & echo $! >"$0.pid"; echo 41`)
	array, err := slurmcmd.Submit(t.Context(), request(t, 1, "", ""))
	if err := errors.Join(err, syscall.Kill(childOf(t, script), syscall.SIGKILL)); err != nil || array.ID != "41" {
		t.Errorf("got %+v, %v; want job 41", array, err)
	}
}

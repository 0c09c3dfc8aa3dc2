package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/testkit/faultfs"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// TestMain puts this binary on the PATH as jobfan.
func TestMain(m *testing.M) {
	executor.Main() // a snapshot in a Slurm job has another name
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.Contains([]string{"jobfan", "as-user"}, filepath.Base(os.Args[0])) && strings.HasPrefix(name, "JOBFAN_") && !strings.HasPrefix(name, "JOBFAN_TEST_") {
			os.Unsetenv(name)
		}
	}
	testscript.Main(m, map[string]func(){
		"jobfan":  func() { slurmtest.BecomeUser(); main() },
		"as-user": func() { slurmtest.BecomeUser(); panic(syscall.Exec("/usr/bin/env", os.Args, os.Environ())) },
	})
}

// raceOptions keeps a binary built with -race from sleeping a second as it exits.
const raceOptions = "GORACE=atexit_sleep_ms=0"

func TestScripts(t *testing.T) {
	runScripts(t, "testdata/cli", func(*testscript.Env) error { return nil })
}

// The race detector would multiply the memory that these scripts measure, and their time.
func TestLargeInputs(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if err := buildJobfan(bin); err != nil {
		t.Fatal(err)
	}
	runScripts(t, "testdata/cli/large", func(e *testscript.Env) error {
		e.Setenv("PATH", bin+":"+e.Getenv("PATH"))
		return nil
	})
}

// buildJobfan puts the command into dir as users have it, with nothing of the tests.
func buildJobfan(dir string) error {
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(dir, "jobfan")).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// A script gets a private cluster, in $CLUSTER, if it holds a file named cluster
// with settings for scripts/slurm-cluster.sh, or a folder named site for its SITE.
// Under root, jobfan runs as the ordinary user in $JOBFAN_TEST_USER, and the script's
// other commands are the administrator's, unless they follow "exec as-user".
func TestSlurmScripts(t *testing.T) {
	t.Parallel()
	shared := slurmtest.Shared(t)
	jobfanDir, _, _ := strings.Cut(os.Getenv("PATH"), ":") // testscript has put it first
	runScripts(t, "testdata/cli/slurm", func(e *testscript.Env) error {
		cluster := shared
		text, err := os.ReadFile(filepath.Join(e.WorkDir, "cluster"))
		private, settings := err == nil, strings.Fields(string(text))
		if _, err := os.Stat(filepath.Join(e.WorkDir, "site")); err == nil {
			private, settings = true, append(settings, "SITE="+filepath.Join(e.WorkDir, "site"))
		}
		if private {
			cluster = slurmtest.Private(e.T().(testing.TB), settings...)
			e.Vars = append(e.Vars, "CLUSTER="+cluster.Dir, "CLUSTER_SH="+slurmtest.Script(t))
		}
		e.Vars = append(e.Vars, cluster.Env()...)
		e.Vars = append(e.Vars, slurmtest.AdmitUser(e.T().(testing.TB), e.WorkDir, jobfanDir)...)
		return nil
	})
}

// runScripts runs the testscript files in dir. Each has a directory of runs of
// its own, in $JOBFAN_DIR, and these commands besides the standard ones:
//
//	exits N PROGRAM ARG...   exec, for a program that must exit with status N
//	await CONDITION          poll until this line of bash succeeds
//	signal NAME              signal the last program started with &
//	ended N                  after wait, that program's status was N, as a shell gives it
//	faultfs DIR              mount a file system that can be made to fail; its files lie in DIR.disk
//	fault PATH OP,... ERRNO  make it fail, as in: fault /output/ open,read ESTALE
//	fault struck             wait until that has struck a call
//	fault none               mend it
//	image DIR                make a tiny image for --container; skip the script if Apptainer cannot run
func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, "JOBFAN_DIR="+filepath.Join(e.WorkDir, ".runs"), raceOptions,
				"JOBFAN_SITE_CONFIG="+os.DevNull, "TESTDATA="+testdata)
			e.Values[signalled{}] = &signalled{}
			e.Values[faulty{}] = &faulty{t: e.T().(testing.TB)}
			return setup(e)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptCommand(2, exits), "await": scriptCommand(1, await),
			"signal": scriptCommand(1, sendSignal), "ended": scriptCommand(1, ended),
			"faultfs": scriptCommand(1, mountFaults), "fault": scriptCommand(1, setFault),
			"image": scriptCommand(1, useImage),
		},
		Condition: func(name string) (bool, error) {
			if name != "tmpfs" {
				return false, errors.New("unknown condition")
			}
			return exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", t.TempDir()).Run() == nil, nil
		},
	})
}

func scriptCommand(leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("want no ! and at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}

func exits(ts *testscript.TestScript, args []string) {
	err, status := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	checkStatus(ts, status, args[0])
}

func checkStatus(ts *testscript.TestScript, got int, want string) {
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func await(ts *testscript.TestScript, args []string) {
	// A long wait polls less often, or its calls of jobfan would take the CPU from what it waits for.
	const poll = `until eval "$1"; do ((SECONDS < 120)) || exit 1; sleep 0.$((SECONDS < 2 ? 0 : 3))5; done`
	if err := ts.Exec("bash", "-c", poll, "await", args[0]); err != nil {
		ts.Fatalf("gave up waiting until: %s", args[0])
	}
}

// signalled is the program that a script last sent a signal.
type signalled struct{ cmd *exec.Cmd }

func sendSignal(ts *testscript.TestScript, args []string) {
	background := ts.BackgroundCmds()
	cmd := background[len(background)-1]
	ts.Value(signalled{}).(*signalled).cmd = cmd
	ts.Check(cmd.Process.Signal(unix.SignalNum("SIG" + args[0])))
}

func ended(ts *testscript.TestScript, args []string) {
	state := ts.Value(signalled{}).(*signalled).cmd.ProcessState
	status := state.ExitCode()
	if wait := state.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	checkStatus(ts, status, args[0])
}

// faulty is the file system that a script has mounted.
type faulty struct {
	t  testing.TB
	fs *faultfs.FS
}

func mountFaults(ts *testscript.TestScript, args []string) {
	f, dir := ts.Value(faulty{}).(*faulty), ts.MkAbs(args[0])
	f.fs = faultfs.Mount(f.t, dir)
	ts.Defer(f.fs.Unmount) // before the script's directory is removed
}

func setFault(ts *testscript.TestScript, args []string) {
	f := ts.Value(faulty{}).(*faulty)
	switch {
	case len(args) == 3:
		errno := map[string]syscall.Errno{
			"ESTALE": syscall.ESTALE, "EIO": syscall.EIO, "EDQUOT": syscall.EDQUOT, "ENOSPC": syscall.ENOSPC, "EROFS": syscall.EROFS,
		}[args[2]]
		if errno == 0 {
			ts.Fatalf("unknown error %s", args[2])
		}
		fault := faultfs.Fault{Path: regexp.MustCompile(args[0]), Errno: errno}
		for op := range strings.SplitSeq(args[1], ",") {
			fault.Ops = append(fault.Ops, faultfs.Op(op))
		}
		f.fs.Set(fault)
	case args[0] == "struck":
		slurmtest.Await(f.t, "the fault has struck", func() bool { return f.fs.Struck() > 0 })
	case args[0] == "none":
		f.fs.Set(faultfs.Fault{})
	default:
		ts.Fatalf("want none, struck, or PATH OP,... ERRNO")
	}
}

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// buildOutside builds testdata/module as a module of its own, into program.
func buildOutside(t *testing.T, program, version string) {
	t.Helper()
	const script = `cp "$1"/testdata/module/main.go "$1"/go.sum . &&
		sed 's|^module .*|module example.com/outside|' "$1"/go.mod > go.mod &&
		go mod edit -require github.com/jobfan/jobfan@v0.0.0 -replace github.com/jobfan/jobfan="$1" &&
		go build -ldflags "-X main.version=$3" -o "$2" .`
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", script, "build", root, program, version)
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestProgramInAnotherModule(t *testing.T) {
	t.Parallel()
	const want = "[first:10 first:20 first:30]\n"
	program := filepath.Join(t.TempDir(), "program")
	buildOutside(t, program, "first")
	command := func(env []string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = append(append(os.Environ(), env...), "JOBFAN_DIR="+t.TempDir())
		return cmd
	}
	for _, strategy := range []string{"local", "sequential", "multiprocessing"} {
		if out, err := command(nil, "-s", strategy).CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%s: %v\n%s", strategy, err, out)
		}
	}
	for _, strategy := range []string{"multiprocessing", "slurm"} {
		out, err := command([]string{"FORGET_MAIN=1"}, "-s", strategy, "--job-resources", "mem=200M").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "call executor.Main() first in main") {
			t.Errorf("%s without Main: %v\n%s", strategy, err, out)
		}
	}

	t.Run("slurm", func(t *testing.T) {
		cluster := slurmtest.Shared(t)
		if out, err := command(cluster.Env(), "-s", "slurm", "--job-resources", "mem=200M", "--pack", "2").CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("packed: %v\n%s", err, out)
		}

		// The jobs bear the function's name, and are held while the program is rebuilt.
		var out strings.Builder
		cmd := command(cluster.Env(), "-s", "slurm", "--job-resources", "mem=200M,hold")
		cmd.Stdout, cmd.Stderr = &out, &out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = cmd.Process.Kill() }()
		var id string
		slurmtest.Await(t, "the jobs are queued", func() bool {
			for row := range strings.Lines(cluster.Run(t, "squeue", "-h", "-t", "PD", "-o", "%F %j")) {
				if array, name, _ := strings.Cut(row, " "); strings.HasPrefix(name, "scale.") {
					id = array
				}
			}
			return id != ""
		})
		buildOutside(t, program, "second")
		cluster.Run(t, "scontrol", "release", id)
		if err := cmd.Wait(); err != nil || out.String() != want {
			t.Errorf("rebuilt: %v\n%s", err, &out)
		}
	})
}

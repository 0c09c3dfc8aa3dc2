package slurm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/slurm/internal/shape"
)

// From Slurm 23.11 on, srun reads these variables as --cpus-per-task, which overrides --whole.
func TestOnlyAShareInheritsCPUsPerTask(t *testing.T) {
	dir := t.TempDir()
	srun := "#!/bin/sh\necho \"$3 $SLURM_CPUS_PER_TASK $SLURM_TRES_PER_TASK\"\n"
	if err := os.WriteFile(filepath.Join(dir, "srun"), []byte(srun), 0o700); err != nil {
		t.Fatal(err)
	}
	for fill, want := range map[bool]string{true: "--whole", false: "--cpus-per-task=2 2 cpu=2"} {
		cmd := exec.Command("bash", "-c", script(arraySpec{run: new(record.Run), shape: shape.Job{Nodes: 2, Fill: fill}}))
		cmd.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "SLURM_CPUS_PER_TASK=2", "SLURM_TRES_PER_TASK=cpu=2"}
		if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Errorf("with Fill %v, srun got %q (%v), want %q", fill, out, err, want)
		}
	}
}

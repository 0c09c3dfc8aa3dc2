package slurmcmd

import "testing"

func TestNameThatAJobWasSubmittedUnder(t *testing.T) {
	had := Array{Name: "x.1", ID: "41", Dir: "/home/runs/r1"}
	for shown, want := range map[string]string{
		"site|job|/runs/r1|/runs/r1/slurm/x.1.jobfan": "x.1",
		"x.1|/runs/r1|/runs/r1/slurm/x.2.jobfan":      "x.2", // the id came back, to the same run
		"site-job|/mnt/runs/r1|(null)":                "x.1", // an older jobfan's
		"other|/home/runs|/home/other.sh":             "other",
		"other|/home/runs/r11|(null)":                 "other",
	} {
		if got := nameInQueue(shown, had); got != want {
			t.Errorf("squeue's %q gave %q, want %q", shown, got, want)
		}
	}
	for line, want := range map[string]string{
		"sbatch --job-name=wrapped --chdir=/a|b /a|b/slurm/x.1.jobfan": "x.1",
		"sbatch --parsable --job-name=x.1 --array=0-3":                 "x.1",
		"sbatch other.sh": "sbatch other.sh",
	} {
		if got := nameInAccount(line); got != want {
			t.Errorf("sacct's %q gave %q, want %q", line, got, want)
		}
	}
}

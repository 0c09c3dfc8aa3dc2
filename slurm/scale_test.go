package slurm

import (
	"flag"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// The full size takes two minutes of CPU, so scripts/bench.sh runs it.
var million = flag.Bool("million", false, "run TestScale with a million tasks over 2,000 jobs")

// TestScale counts what a large packed run costs the cluster and the login node.
func TestScale(t *testing.T) {
	tasks, jobs := 10_000, 20
	if *million {
		tasks, jobs = 1_000_000, 2000
	}
	simulate(t, func(t *testing.T, s *sim) {
		s.limits.MaxArray = 1001
		s.script = func(j *simJob) slurmcmd.State { return j.work(time.Second) }
		began, succeeded, peak := time.Now(), 0, uint64(0)
		ex := s.open(t.Context(), executor.Config{Pack: jobs, MaxQueued: jobs})
		for r, err := range ex.Stream(t.Context(), numbered(tasks)) {
			if err != nil || r.Err != nil {
				t.Fatal(err, r.Err)
			}
			if succeeded++; succeeded%(tasks/4) == 1 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			}
		}
		files := 0
		err := filepath.WalkDir(s.dir, func(string, fs.DirEntry, error) error { files++; return nil })
		if closeErr := ex.Close(); err != nil || closeErr != nil || succeeded != tasks {
			t.Fatalf("%d tasks succeeded, with the errors %v and %v", succeeded, err, closeErr)
		}
		took, submits, polls := time.Since(began), len(s.callsOf("sbatch")), len(s.callsOf("sacct"))
		t.Logf("%d tasks of 1 s in %d jobs took %v: %d sbatch, %d sacct and %d squeue calls, %d files, %d MiB of live heap",
			tasks, jobs, took.Round(time.Second), submits, polls, len(s.callsOf("squeue")), files, peak>>20)

		// Each job has a journal, and makes about four claims for each time that its share shrinks by e.
		mostFiles := float64(jobs)*(7+4*math.Log(float64(tasks)/float64(4*jobs))) + 20
		if submits > jobs/1000+1 || polls > 12+int(took/(30*time.Second)) || float64(files) > mostFiles || took > 520*time.Second {
			t.Error("that is more than it should cost")
		}
		if *million && peak > 128<<20 { // the simulated jobs share the heap, and so would other tests
			t.Error("that is more memory than it should take")
		}
	})
}

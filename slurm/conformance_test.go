package slurm_test

import (
	"os"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine/conformance"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// The test binary is also the worker of the jobs that the tests submit.
func TestMain(m *testing.M) {
	executor.Main()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	slurmtest.Shared(t).Use(t)
	resources := map[string]string{"mem": "200M", "time": "5"}
	conformance.Run(t, map[string]executor.Config{
		"unpacked": {Strategy: "slurm", Resources: resources},
		"packed":   {Strategy: "slurm", Resources: resources, Pack: 1},
	})
}

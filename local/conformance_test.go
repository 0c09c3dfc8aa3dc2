package local_test

import (
	"os"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/engine/conformance"
)

func TestMain(m *testing.M) {
	executor.Main()
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	conformance.Run(t, map[string]executor.Config{
		"local":           {},
		"recorded":        {RunDir: t.TempDir()},
		"sequential":      {Strategy: "sequential"},
		"multiprocessing": {Strategy: "multiprocessing"},
	})
}

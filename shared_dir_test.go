package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

func TestTwoUsersShareADirectory(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to be two users")
	}
	t.Parallel()
	cluster := slurmtest.Shared(t)
	jobfanDir, _, _ := strings.Cut(os.Getenv("PATH"), ":")
	runScripts(t, "testdata/cli/users", func(e *testscript.Env) error {
		e.Vars = append(e.Vars, cluster.Env()...)
		e.Vars = append(e.Vars, slurmtest.AdmitUser(e.T().(testing.TB), e.WorkDir, jobfanDir)...)
		return nil
	})
}

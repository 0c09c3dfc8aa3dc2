package frameworks

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	_ "github.com/jobfan/jobfan/local"
	_ "github.com/jobfan/jobfan/slurm"
)

func TestMain(m *testing.M) {
	executor.Main()
	testscript.Main(m, map[string]func(){"jobfan": func() { os.Exit(cli.Main(os.Args)) }})
}

func TestFrameworks(t *testing.T) {
	frameworks, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, framework := range frameworks {
		t.Run(framework.Name(), func(t *testing.T) { runScripts(t, framework.Name()) })
	}
}

func runScripts(t *testing.T, framework string) {
	python := os.Getenv("JOBFAN_TEST_" + strings.ToUpper(framework))
	if python == "" {
		t.Skipf("scripts/frameworks.sh %s runs these", framework)
	}
	requireIsolation(t)
	cluster := slurmtest.Shared(t)
	testdata, err := filepath.Abs("../../../testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", framework), RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, "PYTHON="+python, "PYTHONDONTWRITEBYTECODE=1", "TESTDATA="+testdata,
				"JOBFAN_DIR="+filepath.Join(e.WorkDir, ".runs"), "JOBFAN_SITE_CONFIG="+os.DevNull, "GORACE=atexit_sleep_ms=0")
			e.Vars = append(e.Vars, cluster.Env()...)
			return nil
		},
	})
}

// requireIsolation keeps a framework from reaching a cloud's metadata address.
func requireIsolation(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s is up, and these tests may have only loopback: use scripts/frameworks.sh", i.Name)
		}
	}
}

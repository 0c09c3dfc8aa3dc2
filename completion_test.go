package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestShells presses Tab in each real shell, at a terminal.
func TestShells(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			needPrograms(t, shell, "tmux")
			runScripts(t, "testdata/cli/shells", func(e *testscript.Env) error {
				e.Setenv("TESTED", shell)
				return nil
			})
		})
	}
}

func TestManual(t *testing.T) {
	t.Parallel()
	needPrograms(t, "groff")
	runScripts(t, "testdata/cli/manual", func(*testscript.Env) error { return nil })
}

func needPrograms(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			continue
		}
		if os.Getenv("JOBFAN_TEST_REQUIRE") != "" {
			t.Fatalf("%s is not on the PATH; scripts/test.sh installs it", name)
		}
		t.Skipf("%s is not on the PATH", name)
	}
}

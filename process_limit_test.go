package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The limit on processes counts all threads of a user, and does not bind root.
// So these scripts get a user id, in $LONE_USER, under which nothing else runs, and ./jobfan.
func TestProcessLimit(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("only root on Linux can become such a user")
	}
	runScripts(t, "testdata/cli/crowded", func(e *testscript.Env) error {
		e.Vars = append(e.Vars, "LONE_USER="+strconv.Itoa(2_000_000+os.Getpid()))
		// The test binary would not do: its own start-up makes threads.
		return errors.Join(buildJobfan(e.WorkDir), os.Chmod(filepath.Dir(e.WorkDir), 0o755), os.Chmod(e.WorkDir, 0o777))
	})
}

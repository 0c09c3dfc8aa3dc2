package reexec

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/jobfan/jobfan/internal/text/usage"
)

var (
	echo = Role("echo", func(args []string) error { fmt.Print(args); return nil })
	fail = Role("fail", func([]string) error { return errors.New("no room") })

	errBeforeMain = Require("slurm")
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

func TestRoles(t *testing.T) {
	for argument, want := range map[string]string{
		echo:          "0 [a -b]",
		fail:          "3 jobfan: no room\n",
		prefix + "no": "3 jobfan: this program has no worker role \"no\"\n",
	} {
		cmd := exec.Command(os.Args[0], argument, "a", "-b")
		cmd.Env = append(os.Environ(), "GOCOVERDIR="+t.TempDir())
		out, _ := cmd.CombinedOutput()
		if got := fmt.Sprintf("%d %s", cmd.ProcessState.ExitCode(), out); got != want {
			t.Errorf("%s gives %q, want %q", argument, got, want)
		}
	}
}

func TestRequire(t *testing.T) {
	if err := Require("slurm"); err != nil || !errors.Is(errBeforeMain, usage.Err) {
		t.Errorf("got %v before Main and %v after", errBeforeMain, err)
	}
}

package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/text/usage"
)

func TestNamesAndIDs(t *testing.T) {
	root, here := Root(t.TempDir()), t.TempDir()
	finds := func(ref string, want *Run) {
		t.Helper()
		if got, err := root.Find(ref); err != nil || got.Path != want.Path {
			t.Errorf("%q finds %v with error %v, want %s", ref, got, err, want.ID())
		}
	}
	refuses := func(ref, want string) {
		t.Helper()
		if _, err := root.Find(ref); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want a usage error with %q", ref, err, want)
		}
	}
	const name = "../my run"
	t.Chdir(here)
	refuses("", "started from this directory")
	first := must(root.Named(name, false))
	if again := must(root.Named(name, false)); again.Path != first.Path || filepath.Dir(first.Path) != string(root) {
		t.Errorf("one name gives %s and %s", first.Path, again.Path)
	}
	if mode := must(os.Stat(first.Path)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the run's mode is %v", mode)
	}
	forced, unnamed := must(root.Named(name, true)), must(root.New())
	finds(name, forced)
	finds(first.ID(), first)
	finds(first.Path, first)
	finds("", unnamed)
	check(t, lead(t, first).SaveCommand(Command{}))
	finds("", first)
	refuses("other", "jobfan list")

	t.Chdir(t.TempDir())
	refuses(name, "go there")
	finds(forced.ID(), forced)
	finds(name, must(root.Named(name, false)))
	if runs := must(root.List()); len(runs) != 4 {
		t.Errorf("the root lists %d runs, want 4", len(runs))
	}
}

func TestDefaultRoot(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for _, c := range [][3]string{{"/runs", "/state", "/runs"}, {"", "/state", "/state/jobfan"}, {"", "relative", "/home/me/.local/state/jobfan"}} {
		t.Setenv("JOBFAN_DIR", c[0])
		t.Setenv("XDG_STATE_HOME", c[1])
		if got := must(DefaultRoot()); got != Root(c[2]) {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
}

func TestOtherFilesAreNoRun(t *testing.T) {
	for _, content := range []string{`{"epochs": 3}`, "not JSON"} {
		path := filepath.Join(t.TempDir(), runFile)
		check(t, os.WriteFile(path, []byte(content), fileMode))
		_, openErr := Open(filepath.Dir(path))
		_, createErr := Create(filepath.Dir(path), "")
		if !errors.Is(openErr, fs.ErrNotExist) || !errors.Is(createErr, usage.Err) || string(must(os.ReadFile(path))) != content {
			t.Errorf("with %s, Open gives %v and Create %v", content, openErr, createErr)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	r := newRun(t)
	check(t, replaceJSON(r.path(runFile), &Info{Format: format2 + 1}))
	if _, err := Create(r.Path, ""); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}

func TestSnapshotsAreSharedUntilTheLastRunGoes(t *testing.T) {
	root := Root(t.TempDir())
	snapshot := func(r *Run) fs.FileInfo { return must(os.Stat(must(r.Snapshot()))) }
	cut, a, b := must(root.New()), must(root.New()), must(root.New())
	path := must(cut.Snapshot())
	check(t, errors.Join(os.Chmod(path, 0o700), os.Truncate(path, 10)))

	first, second := snapshot(a), snapshot(b)
	if self := must(os.Stat(must(os.Executable()))); !os.SameFile(first, second) || first.Size() != self.Size() || first.Mode() != 0o500 {
		t.Errorf("the snapshots are %v and %v", fs.FormatFileInfo(first), fs.FormatFileInfo(second))
	}
	if a.Size() >= first.Size() {
		t.Errorf("the run's size, %d, counts the snapshot", a.Size())
	}
	for i, r := range []*Run{a, b} {
		check(t, r.Remove())
		if left := must(names(filepath.Join(string(root), sharedBinDir))); len(left) != 1-i {
			t.Errorf("after removing %d runs, the root keeps %v", i+1, left)
		}
	}
}

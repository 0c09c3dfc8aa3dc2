package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// project goes to a new directory, and has a script fill it.
func project(t *testing.T, script string) {
	t.Helper()
	t.Chdir(t.TempDir())
	shell(t, script)
}

func shell(t *testing.T, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// stored returns the copy of paths, in a run inside the project.
func stored(t *testing.T, writes []string, paths ...string) string {
	t.Helper()
	s, err := Scan(t.Context(), paths, Omit{Runs: "runs", Writes: writes})
	if err == nil {
		err = s.Store(t.Context(), "runs/one")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = record.RemoveTree(s.dir) })
	return s.dir
}

func checkFiles(t *testing.T, top, want string) {
	t.Helper()
	var got []string
	err := fs.WalkDir(os.DirFS(top), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			got = append(got, path)
		}
		return err
	})
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("the copy holds %q (%v), want %s", got, err, want)
	}
}

func TestWhatGitIgnoresIsLeftOut(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	project(t, `git init -q; git init -q inner; mkdir -p src/deep data
		printf '*.pt\ndata\n' > .gitignore; echo own > inner/.gitignore
		touch src/a.py src/deep/b.pt src/tracked.pt gone data/x inner/own inner/c.py
		git add -f src/tracked.pt gone; rm gone`)
	checkFiles(t, stored(t, nil, "."), ".gitignore inner/.gitignore inner/c.py src/a.py src/tracked.pt")
	checkFiles(t, stored(t, nil, "src"), "src/a.py src/tracked.pt")
	checkFiles(t, stored(t, nil, "data", "src/deep/b.pt"), "data/x src/deep/b.pt")
}

func TestOnlyAnEditMakesANewCopy(t *testing.T) {
	project(t, `echo 1 > a.py`)
	writes := []string{"out/*.txt", "model"}
	last := stored(t, writes, ".")
	for _, step := range []struct {
		script  string
		changes bool
	}{
		{`touch a.py; mkdir empty`, false},
		{`mkdir -p __pycache__ out/deep model; touch __pycache__/a.pyc out/deep/1.txt model/weights; mkfifo pipe`, false},
		{`echo 2 > a.py`, true},
		{`chmod +x a.py`, true},
		{`mv a.py b.py`, true},
		{`ln -s b.py link`, true},
	} {
		shell(t, step.script)
		next := stored(t, writes, ".")
		if (next != last) != step.changes {
			t.Errorf("after %s the copy went from %s to %s", step.script, last, next)
		}
		last = next
	}
}

func TestLinksLeadToTheCopyOrElseToTheOriginal(t *testing.T) {
	project(t, `mkdir src; echo old > src/a; echo old > data
		ln -s a src/near; ln -s "$PWD/src/a" src/absolute; ln -s ../data src/outside; ln -s ring src/ring`)
	top := stored(t, nil, "src")
	shell(t, `echo new > src/a; echo new > data`)
	for name, want := range map[string]string{"near": "old\n", "absolute": "old\n", "outside": "new\n"} {
		if got, err := os.ReadFile(filepath.Join(top, "src", name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestTooMuchIsRefused(t *testing.T) {
	project(t, `touch weights`)
	if err := os.Truncate("weights", 1<<40); err != nil {
		t.Fatal(err)
	}
	_, err := Scan(t.Context(), []string{"."}, Omit{Runs: "runs"})
	if !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), "at most 256 MiB, and ") {
		t.Errorf("got %v, want the limit on size", err)
	}
}

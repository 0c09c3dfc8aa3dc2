package input_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/input/snapshot"
)

func TestWordsPointToTheCopy(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PYTHONPATH", "")
	for _, path := range []string{"train.py", "a b.py", "make", "old.csv", "results/old.csv", "src/conf/a.yaml", "src/pkg/__main__.py", "0.py"} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	here, _ := os.Getwd()
	if err := os.Symlink(here, filepath.Join(here, "results", "up")); err != nil {
		t.Fatal(err)
	}
	copied := regexp.MustCompile(`/no-run/snapshots/\w+`)
	for _, c := range []struct {
		frozen, command, dir, env, want string
		shell                           bool
	}{
		{frozen: ".", command: "./train.py train.py " + here + "/train.py results/up/train.py new.py", want: "@/train.py @/train.py @/train.py @/train.py new.py train.py"},
		{frozen: ".", command: "make {} --config=src/conf/a.yaml c=train.py", want: "make train.py --config=@/src/conf/a.yaml c=@/train.py"},
		{frozen: ".", command: "x {} . results --out old.csv --log-file=old.csv -o old.csv", want: "x train.py . results --out old.csv --log-file=old.csv -o old.csv"},
		{frozen: "src", command: "x {} src src/conf/ src/new train.py", want: "x train.py @/src @/src/conf/ src/new train.py"},
		{frozen: ".", command: "python src/pkg {}", want: "python @/src/pkg train.py"},
		{frozen: ".", command: "python -m torch.run train.py {}", want: "python -m torch.run @/train.py train.py"},
		{frozen: "src", command: "x conf/a.yaml {}", dir: "src", want: "x @/src/conf/a.yaml train.py"},
		{frozen: ".", command: "x train.py", dir: "{}", want: "x train.py"},
		{frozen: "src/pkg", command: "x {}", env: "PYTHONPATH=src:/lib:src/pkg", want: "PYTHONPATH=@/src:src:/lib:@/src/pkg x train.py"},
		{frozen: ".", shell: true, command: `python "a b.py" {} <old.csv >old.csv | tee old.csv`, want: `python '@/a b.py' train.py <@/old.csv >old.csv | tee old.csv`},
		{frozen: ".", shell: true, command: `x {#}.py *.py $d/train.py {} 'train'.py # train.py`, want: "x \x00#.py *.py $d/train.py train.py @/train.py # train.py"},
		{frozen: ".", shell: true, command: `(cd src; x conf/a.yaml train.py); x train.py; cd {}; x train.py`, want: `(cd src; x @/src/conf/a.yaml train.py); x @/train.py; cd train.py; x train.py`},
		{frozen: "src", command: "x src/conf/{} --in=src/a{} -o src/{} results/{}", env: "PATH=src/{}", want: "PATH=@/src/train.py x @/src/conf/train.py --in=@/src/atrain.py -o src/train.py results/train.py"},
		{frozen: ".", command: "x results/{} src/{}", want: "x results/train.py src/train.py"},
		{frozen: "src", shell: true, command: `x src/{} "src/conf/$a" src/*.c "$d"/src/ <src/{} >src/{}`, want: `x @/src/train.py @/src/conf/"$a" @/src/*.c "$d"/src/ <@/src/train.py >src/train.py`},
		{frozen: ".", shell: true, command: `x old.csv {}; (y >old.csv); x old.csv; y -o 0.py; x ./0.py`, want: `x @/old.csv train.py; (y >old.csv); x old.csv; y -o 0.py; x ./0.py`},
		{frozen: "src", shell: true, command: `E= PYTHONPATH=src:$PYTHONPATH x "" {}`, want: `E= PYTHONPATH=@/src:$PYTHONPATH x "" train.py`},
	} {
		code, err := snapshot.Scan(t.Context(), []string{c.frozen}, snapshot.Omit{Runs: "/no-run"})
		if err != nil {
			t.Fatal(err)
		}
		spec := input.Spec{Command: strings.Fields(c.command), Shell: c.shell, Dir: c.dir, Env: strings.Fields(c.env), Snapshot: code}
		spec.Sources = []input.Source{input.Words("train.py")}
		tasks, err := spec.Open()
		if err != nil {
			t.Fatal(err)
		}
		if err := code.Foresee(t.Context(), "/no-run"); err != nil {
			t.Fatal(err)
		}
		var got string
		for task, err := range tasks {
			if err != nil || len(snapshot.UsedBy(task.Env)) != 1 {
				t.Fatalf("%s: got the variables %q and the error %v", c.command, task.Env, err)
			}
			if c.shell {
				task.Args = task.Args[len(task.Args)-1:]
			}
			got = copied.ReplaceAllString(strings.Join(append(task.Env[1:], task.Args...), " "), "@")
		}
		if got != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.command, got, c.want)
		}
	}
}

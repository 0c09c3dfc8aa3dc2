package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/runner/container"
	"github.com/jobfan/jobfan/internal/sys/machine"
)

// dryRun prints a bash script that does the tasks one by one. The calls of
// sbatch come last, as comments, once the tasks are counted.
func (f *runFlags) dryRun(tasks coordinator.Tasks) error {
	return f.con.Text(func(out io.Writer) error {
		for _, line := range f.cfg.Setup {
			fmt.Fprintln(out, line)
		}
		arrays := map[string]array{}
		number := 0
		for task, err := range tasks {
			if err != nil {
				return err
			}
			number++
			task = f.foresee(task, number)
			line := scriptLine(task, number)
			if block, piped := task.Input.(*record.Block); piped {
				line = input.Piped(block, line, task.Args)
			}
			if _, err := fmt.Fprintln(out, line); err != nil {
				return err
			}
			if f.onCluster() {
				resources := resource.Merge(f.cfg.Resources, task.Resources)
				key := resources.String()
				arrays[key] = array{resources, arrays[key].tasks + 1}
			}
		}
		if number == 0 {
			f.con.Warn(emptyInput)
		}
		for _, key := range slices.Sorted(maps.Keys(arrays)) {
			call, err := f.submitCall(arrays[key])
			if err != nil {
				return err
			}
			fmt.Fprintln(out, "#", call)
		}
		return nil
	})
}

// An array is the tasks that need the same resources.
type array struct {
	resources resource.Set
	tasks     int
}

func (f *runFlags) submitCall(a array) (string, error) {
	strategy := engine.StrategyOf(f.cfg)
	cfg, settleErr := strategy.Check(f.cfg)
	root, rootErr := f.root()
	if err := errors.Join(settleErr, rootErr, a.resources.Check()); err != nil {
		return "", err
	}
	call := strategy.Cluster.Preview(cfg, a.resources, a.tasks, &record.Run{Path: filepath.Join(string(root), "RUN")})
	if call == nil {
		return "no sbatch: the tasks run in this job", nil
	}
	return input.CommandLine(call), nil
}

// foresee returns a task as it would start in the first slot, or of a gang one member.
func (f *runFlags) foresee(task executor.Task, number int) executor.Task {
	t := record.Task{ID: number, Args: roster.Command(task.Args), Env: task.Env, Dir: task.Dir, Container: task.Container}
	if t.NeedsSize() {
		t = t.Sized(runner.Foresee(f.cfg, task, f.onCluster()))
	}
	t = t.Filled(1)
	task.Args, task.Env, task.Dir = t.Args, t.Env, t.Dir
	if t.Container == "" {
		return task
	}
	image := container.Spec{Program: container.Find(os.Getenv("PATH")), Image: t.Container, Dir: t.Dir, Reads: task.Reads, Writes: task.Writes}
	if resource.Merge(f.cfg.Resources, task.Resources).Share().GPUs > 0 {
		if gpus := machine.GPUs(); len(gpus) > 0 {
			image.GPU = gpus[0]
		} else if f.onCluster() { // only the node knows the make
			image.GPU = machine.GPU{"CUDA_VISIBLE_DEVICES": "0"}
		}
	}
	task.Args, task.Env = image.Wrap(t.Args), image.Program.Pass(t.Env...)
	return task
}

// scriptLine writes a task as bash would run it.
func scriptLine(t executor.Task, number int) string {
	data, warm := t.Input.(json.RawMessage)
	if len(t.Env) == 0 && t.Dir == "" && !warm {
		return input.CommandLine(t.Args)
	}
	// Behind env, shell text is one quoted word, whatever it holds.
	line := input.CommandLine(slices.Concat([]string{"env"}, t.Env, t.Args))
	if warm { // a worker for this one request, which answers on stdout
		request := fmt.Sprintf(`{"id":%d,"data":%s,"parameters":{}}`, number, data)
		line = input.CommandLine([]string{"printf", `%s\n`, request}) + " | " + line + " 3<&0 4>&1 >&2 </dev/null"
	}
	if t.Dir == "" {
		return line
	}
	return "(" + input.CommandLine([]string{"cd", "--", t.Dir}) + " && " + line + ")"
}

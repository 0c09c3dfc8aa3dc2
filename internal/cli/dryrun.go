package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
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
			if _, err := fmt.Fprintln(out, scriptLine(task, number)); err != nil {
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

// scriptLine writes a task as bash would run it, in the first slot.
func scriptLine(task executor.Task, number int) string {
	t := record.Task{ID: number, Args: task.Args, Env: task.Env, Dir: task.Dir}.Filled(1)
	data, warm := task.Input.(json.RawMessage)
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

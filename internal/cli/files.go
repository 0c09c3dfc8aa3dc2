package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
)

// fileFlags are about tasks that declare their files.
type fileFlags struct {
	wishes  record.Wishes
	explain bool
}

const fileFlagNames = "explain adopt keep-partial hash-limit"

func (f *fileFlags) register(fs *flag.FlagSet) {
	fs.BoolVar(&f.explain, "explain", false, "print each task that would run, and why; change nothing")
	fs.BoolVar(&f.wishes.Adopt, "adopt", false, "take the files that exist as up to date, as after a move")
	fs.BoolVar(&f.wishes.KeepPartial, "keep-partial", false, "leave what failed tasks have half written")
	fs.Var(options.Func(func(text string) error {
		size, err := humanize.ParseBytes(text)
		if f.wishes.HashLimit = int64(size); err != nil || f.wishes.HashLimit < 0 {
			return errors.New("want a size such as 100M or 2GiB, or 0 for no hashes")
		} else if size == 0 {
			f.wishes.HashLimit = -1
		}
		return nil
	}), "hash-limit", "compare files up to this `SIZE` by content, and larger ones by size and time (default 1GiB)")
}

func (f *fileFlags) registerForStages(fs *flag.FlagSet) {
	text := func(set func(record.Text)) flag.Value {
		return options.Func(func(text string) error {
			if set(record.Text(text)); text == "" {
				return errors.New("want a value that is not empty")
			}
			return nil
		})
	}
	w := &f.wishes
	fs.Var(text(func(t record.Text) { w.Set = append(w.Set, t) }), "set", "change a parameter, as `NAME=VALUE`; repeatable")
	fs.Var(text(func(t record.Text) { w.Redo = append(w.Redo, t) }), "redo", "run a `STAGE` again, or its tasks for STAGE:column=value; repeatable")
	fs.Var(text(func(t record.Text) { w.Until = t }), "until", "run only this `STAGE`, and what it depends on")
	fs.Var(text(func(t record.Text) { w.Container = t }), "container", "run tasks in this Apptainer `IMAGE`, where a stage names none")
}

// typedAny returns the first of the named flags that was typed, or "".
func (c *common) typedAny(names string) string {
	for _, s := range c.typed {
		if slices.Contains(strings.Fields(names), s.Name) {
			return s.Name
		}
	}
	return ""
}

func (l *leader) leadOrExplain(ctx context.Context, explain, dryRun bool) error {
	if !explain && !dryRun {
		return l.lead(ctx)
	}
	g, err := coordinator.Explain(ctx, l.spec)
	if err != nil {
		return err
	}
	if explain {
		return l.explain(g)
	}
	return l.dryRunGraph(g)
}

// forecastRecord is a task that would run, as --json prints it.
type forecastRecord struct {
	Stage   string   `json:"stage,omitempty"`
	Input   []string `json:"input"`
	Command []string `json:"command"`
	Writes  []string `json:"writes"`
	Why     string   `json:"why"`
}

func (l *leader) explain(g *graph.Graph) error {
	err := l.con.Text(func(out io.Writer) (err error) {
		var line []byte
		for f := range g.Forecasts {
			if l.print.JSON {
				t := f.Task().Filled(0).Public()
				r := forecastRecord{f.Stage, append([]string{}, t.Labels...), append([]string{}, roster.Command(t.Args)...), append([]string{}, t.Writes...), f.Why}
				line, _ = json.Append(line[:0], &r, 0) // no value of these types fails
			} else {
				line = append(line[:0], escape.Terminal(forecastText(f))...)
			}
			line = append(line, '\n')
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range l.spec.Stages {
		if !g.Omitted(i) {
			l.con.Sayf("%s", cmp.Or(g.Summary(i), emptyInput))
		}
	}
	for _, remark := range g.Remarks() {
		l.con.Sayf("%s", remark)
	}
	for _, warning := range g.Undeclared() {
		l.con.Warn(warning)
	}
	return nil
}

// forecastText names a task by what it writes, or else by its command or its inputs.
func forecastText(f graph.Forecast) string {
	name := strings.Join(f.Writes(), " ")
	if name == "" {
		t := f.Task().Public()
		if name = strings.Join(t.Labels, " "); len(t.Args) > 0 {
			name = input.TaskLine(t)
		}
	}
	if len(name) > briefLength {
		name = escape.Brief(name, briefLength)
	}
	return strings.Join(slices.DeleteFunc([]string{f.Stage, name, f.Why}, func(s string) bool { return s == "" }), ": ")
}

// dryRunGraph prints the commands of the tasks that would run.
func (l *leader) dryRunGraph(g *graph.Graph) error {
	byStage, unknown := map[string][]executor.Task{}, map[string]string{}
	for f := range g.Forecasts {
		if t := f.Task(); len(t.Args) == 0 {
			unknown[f.Stage] = ": " + f.Why
		} else {
			byStage[f.Stage] = append(byStage[f.Stage], t.Public())
		}
	}
	for i, s := range l.spec.Stages {
		var err error
		if s.Name != "" && !g.Omitted(i) {
			err = l.printLine(fmt.Sprintf("# stage %s%s", s.Name, unknown[s.Name]))
		}
		if tasks := byStage[s.Name]; err == nil && len(tasks) > 0 {
			err = l.reporters[i].dryRun(only(tasks...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

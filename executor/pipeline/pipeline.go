// Package pipeline runs a pipeline file from Go, as `jobfan pipeline` does, and in
// the same record: the command can show, steer and resume such a run.
//
// Import the strategies that the file and [Options.Defaults] use, and call
// [executor.Main] first in main.
package pipeline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	loader "github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// Options stand for the flags of the command. Zero is the default in every field.
type Options struct {
	// Name finds an earlier run to go on with. A file of version 2 is named by its
	// path by default, and any other then gets a new run.
	Name string
	// Dir is where runs are kept. The default is the command's.
	Dir string
	// Defaults are the settings of the stages, where their keys give none. It can have no RunDir and no Warm.
	Defaults executor.Config
	// Force runs all tasks, whatever has succeeded before.
	Force bool
	// Redo holds stages to run in any case. Version 2 also takes STAGE:column=value.
	Redo []string
	// Until runs only this stage, and what it depends on.
	Until string
	// OnResult, unless it is nil, gets each task's result, also that of one which is
	// skipped. Its calls come one at a time, and the output is valid during the call.
	OnResult func(stage string, result executor.Result)

	// The remaining fields need a file of version 2.

	// Params changes parameters of the file, as --set does.
	Params map[string]string
	// Adopt takes the files that exist as up to date, and KeepPartial leaves those of failed tasks.
	Adopt, KeepPartial bool
}

// ErrIncomplete is wrapped by the error of a run in which not every stage has succeeded.
var ErrIncomplete = errors.New("not every stage has succeeded")

// Run runs what is out of date in a file, with paths relative to the working directory. It
// logs to zerolog.Ctx(ctx), and the end of ctx cancels the run.
//
// A mistake in the file or the options wraps executor.ErrInvalid, and then nothing
// has run. ErrIncomplete comes with the first *executor.TaskError of each stage that
// has failed. After the end of ctx the error wraps executor.ErrCancelled and the cause.
func Run(ctx context.Context, file string, opts Options) error {
	results := &results{on: opts.OnResult}
	spec, err := opts.spec(ctx, file, results)
	if err != nil {
		return err
	}
	c, err := coordinator.Open(ctx, spec)
	if err != nil {
		return err
	}
	defer c.Close()
	switch err := c.Run(ctx); {
	case err != nil && ctx.Err() != nil:
		return record.Cancellation(context.Cause(ctx))
	case !errors.Is(err, coordinator.ErrTasksFailed):
		return err
	}
	all := []error{ErrIncomplete}
	for _, s := range c.Record().Stages() {
		if s.Error != "" {
			all = append(all, errors.New(s.Error))
		} else if s.State == record.Failed {
			all = append(all, results.failures[s.Name])
		}
	}
	return errors.Join(all...)
}

// A Stale is a task that Run would run.
type Stale struct {
	Stage string
	// Task has no Args if it stands for tasks whose inputs are not known yet.
	Task executor.Task
	// Why is for a reader, and its words may change.
	Why string
}

// Explain returns the tasks of a file of version 2 that Run would run, and changes nothing.
// Run skips some of them after all if the tasks before them write the same bytes again.
func Explain(ctx context.Context, file string, opts Options) (stale []Stale, err error) {
	spec, err := opts.spec(ctx, file, nil)
	if err != nil {
		return nil, err
	}
	g, err := coordinator.Explain(ctx, spec)
	if err != nil {
		return nil, err
	}
	for f := range g.Forecasts {
		stale = append(stale, Stale{f.Stage, f.Task().Filled(0).Public(), f.Why})
	}
	return stale, nil
}

func (o Options) spec(ctx context.Context, path string, results *results) (spec coordinator.Spec, err error) {
	if o.Defaults.RunDir != "" || len(o.Defaults.Warm) > 0 {
		return spec, usage.Errorf("Options.Defaults can have no RunDir and no Warm: use Options.Dir and Name, and the key warm")
	}
	if err := o.Defaults.Validate(); err != nil {
		return spec, err
	}
	if spec.Pipeline, err = yamlfile.ReadText(path); err != nil {
		return spec, err
	}
	spec.Target = coordinator.Target{Root: record.Root(o.Dir), Name: o.Name, Force: o.Force}
	spec.Wishes = record.Wishes{Until: record.Text(o.Until), Adopt: o.Adopt, KeepPartial: o.KeepPartial}
	for _, text := range o.Redo {
		spec.Wishes.Redo = append(spec.Wishes.Redo, record.Text(text))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Params)) {
		spec.Wishes.Set = append(spec.Wishes.Set, record.Text(name+"="+o.Params[name]))
	}
	defaults := settingsOf(o.Defaults)
	warn := func(text string) { zerolog.Ctx(ctx).Warn().Msg(text) }
	file, err := loader.Load(path, spec.Pipeline, loader.Options{Defaults: defaults, Wishes: spec.Wishes, Warn: warn})
	if err != nil {
		return spec, err
	}
	if file.Version > 1 {
		spec.DefaultName = loader.DefaultName(path)
	}
	spec.Command = commandOf([]string{path}, defaults)
	for _, s := range file.Stages {
		stage := s.ForCoordinator()
		stage.Command, stage.Detailed = commandOf(s.Command, settingsOf(s.Config)), o.OnResult != nil
		stage.Watch = func(context.Context, record.View, func(error)) coordinator.Watcher { return watcher{results, s.Name} }
		spec.Stages = append(spec.Stages, stage)
	}
	return spec, nil
}

// settingsOf returns the flags that make a Config, which is how a run keeps it.
func settingsOf(cfg executor.Config) (settings []options.Setting) {
	for _, line := range cfg.Setup {
		settings = append(settings, options.Setting{Name: "setup", Text: line})
	}
	cfg.Setup = nil
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	cfg.RegisterFlags(fs)
	for _, name := range loader.MainNames(fs) {
		if text := fs.Lookup(name).Value.String(); text != "" && text != "false" && text != "{}" {
			settings = append(settings, options.Setting{Name: name, Text: text, Origin: "Options.Defaults: " + strings.ReplaceAll(name, "-", " ")})
		}
	}
	return settings
}

func commandOf(words []string, settings []options.Setting) *record.Command {
	c := &record.Command{}
	for _, word := range words {
		c.Words = append(c.Words, record.Text(word))
	}
	for _, s := range settings {
		c.Flags = append(c.Flags, [2]record.Text{record.Text(s.Name), record.Text(s.Text)})
	}
	return c
}

// results takes those of all stages.
type results struct {
	mu sync.Mutex
	on func(string, executor.Result)
	// failures holds the first of each stage.
	failures map[string]error
}

type watcher struct {
	*results
	stage string
}

func (w watcher) Result(r executor.Result) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, failed := errors.AsType[*executor.TaskError](r.Err); failed && w.failures[w.stage] == nil {
		if w.failures == nil {
			w.failures = map[string]error{}
		}
		w.failures[w.stage] = fmt.Errorf("stage %s: %w", w.stage, r.Err)
	}
	if w.on != nil {
		w.on(w.stage, r)
	}
	return nil
}

func (watcher) Flush() error              { return nil }
func (watcher) Ended(coordinator.Outcome) {}

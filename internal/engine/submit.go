package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/reexec"
	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/strictjson"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Submit implements executor.Executor.
func (e *Engine) Submit(ctx context.Context, tasks ...executor.Task) ([]*executor.Future, error) {
	checked := make([]record.Task, len(tasks))
	for i, t := range tasks {
		var err error
		if checked[i], err = checkWithFiles(e.Config, i, t); err != nil {
			return nil, err
		}
	}
	c, futures, err := e.newSubmit(ctx, len(tasks))
	if err != nil {
		return nil, err
	}

	var settled []executor.Result
	stored := e.reader()
	c.mu.Lock()
	for i, t := range checked {
		var id int
		var stands bool
		if t.Files == nil {
			id, stands, err = c.admit(i, t)
		} else {
			c.mu.Unlock() // it looks at files
			err = c.admitDependent(i, t, tasks[i].After)
			c.mu.Lock()
		}
		if err != nil {
			e.broke(err)
			settled = append(settled, executor.Result{Index: i, Task: tasks[i], Err: record.Cancellation(err)})
		} else if stands {
			settled = append(settled, c.standingResult(stored, id, i))
		}
	}
	if e.Lead != nil {
		e.Lead.Complete()
	}
	c.mu.Unlock()

	c.endSubmit()
	for _, r := range settled {
		c.deliver(r)
	}
	return futures, nil
}

// newSubmit returns a call for so many tasks, and their futures. Call endSubmit once they are taken in.
func (e *Engine) newSubmit(ctx context.Context, tasks int) (c *call, futures []*executor.Future, err error) {
	futures = make([]*executor.Future, tasks)
	resolvers := make([]func(executor.Result), tasks)
	for i := range futures {
		futures[i], resolvers[i] = executor.NewCancellableFuture(func() { c.cancelFuture(i) })
	}
	c, err = e.newCall(ctx, resolvers)
	return c, futures, err
}

func (c *call) endSubmit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endInput(nil); c.open == 0 {
		c.finish()
	}
}

// Check returns a copy of t for the record, or a usage error.
func Check(cfg executor.Config, index int, t executor.Task) (record.Task, error) {
	block, piped := t.Input.(*record.Block)
	if piped {
		t.Input = nil
	}
	if t.Input != nil && t.Func == "" && len(t.Args) == 0 {
		t.Args = cfg.Warm
	}
	checked := record.Task{
		Args: slices.Clone(t.Args), Func: t.Func, Env: slices.Clone(t.Env), Dir: t.Dir,
		Resources: maps.Clone(t.Resources), Labels: slices.Clone(t.Labels), Label: t.Label, Container: t.Container, Stdin: block,
	}
	err := encodeInput(t, &checked)
	if err == nil {
		err = errors.Join(checkKind(t), checkText(t))
	}
	if err == nil && len(t.Resources) > 0 {
		err = CheckResources(cfg, t.Resources)
	}
	if err != nil {
		return record.Task{}, fmt.Errorf("task %d: %w", index+1, err)
	}
	return checked, nil
}

// checkWithFiles is Check, and gives Files to a task that declares any, or waits for futures.
func checkWithFiles(cfg executor.Config, index int, t executor.Task) (record.Task, error) {
	checked, err := Check(cfg, index, t)
	if err != nil || len(t.Reads)+len(t.Writes)+len(t.After) == 0 {
		return checked, err
	}
	switch paths := slices.Concat(t.Reads, t.Writes); {
	case slices.Contains(t.After, nil):
		err = usage.Errorf("its After holds a nil future")
	case slices.ContainsFunc(paths, func(path string) bool { return path == "" || strings.Contains(path, "\x00") }):
		err = usage.Errorf("its Reads or Writes hold a path that is empty, or has a NUL byte")
	default:
		checked.Files, err = graph.Declare(checked, t.Reads, t.Writes, cfg.Setup)
	}
	if err != nil {
		return record.Task{}, fmt.Errorf("task %d: %w", index+1, err)
	}
	return checked, nil
}

// CheckResources holds a task's own resources to the rules for those of the run.
func CheckResources(cfg executor.Config, own map[string]string) error {
	all := resource.Merge(cfg.Resources, own)
	if err := all.Check(); err != nil {
		return err
	}
	settle := StrategyOf(cfg).Settle
	if settle == nil {
		return nil
	}
	cfg.Resources = all
	_, err := settle(cfg)
	return err
}

func encodeInput(t executor.Task, into *record.Task) (err error) {
	if t.Input == nil && t.Func == "" {
		return nil
	}
	if into.Input, err = strictjson.Encode(t.Input); err == nil && len(t.Parameters) > 0 {
		if into.Parameters, err = strictjson.Encode(t.Parameters); err == nil && into.Parameters[0] != '{' && string(into.Parameters) != "null" {
			return usage.Errorf("its Parameters are not a JSON object")
		} else if string(into.Parameters) == "null" {
			into.Parameters = nil
		}
	}
	if err == nil && into.Size() > warm.MaxLine {
		err = warm.ErrTooLong
	}
	if err != nil {
		return usage.Errorf("cannot pass its input to %s: %w", cmp.Or(t.Func, "a worker"), err)
	}
	return nil
}

func checkKind(t executor.Task) error {
	switch {
	case t.Func != "" && !reexec.Defined(t.Func):
		return usage.Errorf("no function is defined as %q", t.Func)
	case t.Func != "" && (len(t.Args)+len(t.Env) > 0 || t.Dir != "" || t.Container != ""):
		return usage.Errorf("a function shares its process with others, so it takes no Args, Env, Dir or Container")
	case t.Func == "" && len(t.Args) == 0 && t.Input != nil:
		return usage.Errorf("it has only an Input, and Config.Warm names no worker for it")
	case t.Func == "" && len(t.Args) == 0:
		return usage.Errorf("it has no command")
	}
	return nil
}

func checkText(t executor.Task) error {
	for _, words := range [...][]string{t.Args, t.Env, {t.Dir, t.Container}} {
		for _, word := range words {
			if !latebound.Valid(word) {
				return usage.Errorf("%q holds a NUL byte, which no program can be given", word)
			}
		}
	}
	for _, pair := range t.Env {
		if strings.IndexByte(pair, '=') < 1 {
			return usage.Errorf("the variable %q is not written as KEY=VALUE", pair)
		}
	}
	return nil
}

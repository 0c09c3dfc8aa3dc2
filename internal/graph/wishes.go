package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file applies Options.Redo and Options.Until.

// cutRedo splits STAGE:column=value. A stage may have a colon in its name.
func (g *Graph) cutRedo(text string) (s *stage, selector string, err error) {
	for _, s := range g.stages {
		if rest, ok := strings.CutPrefix(text, s.Name); ok && (rest == "" || (rest[0] == ':' && strings.Contains(rest, "="))) {
			return s, strings.TrimPrefix(rest, ":"), nil
		}
	}
	name, _, selects := strings.Cut(text, ":")
	if _, err := g.stageNamed("--redo", name); err != nil || !selects {
		return nil, "", err
	}
	return nil, "", usage.Errorf("--redo %s: write STAGE, or STAGE:column=value", text)
}

func (g *Graph) stageNamed(flag, name string) (*stage, error) {
	var names []string
	for _, s := range g.stages {
		if names = append(names, s.Name); s.Name == name {
			return s, nil
		}
	}
	return nil, UnknownStage(flag, name, names)
}

// UnknownStage returns the usage error for a flag whose value names none of the stages.
func UnknownStage(flag, name string, stages []string) error {
	if near := usage.Nearest(name, stages); near != "" {
		return usage.Errorf("%s: there is no stage %q; did you mean %s?", flag, name, near)
	}
	return usage.Errorf("%s: there is no stage %q; the stages are %.300s", flag, name, strings.Join(stages, ", "))
}

func (g *Graph) checkRedo() error {
	for _, text := range g.opts.Redo {
		if _, _, err := g.cutRedo(text); err != nil {
			return err
		}
	}
	return nil
}

// parseRedo finds what Options.Redo means for a stage with these inputs.
func (g *Graph) parseRedo(s *stage, rows []row) error {
	for _, text := range g.opts.Redo {
		named, selector, _ := g.cutRedo(text)
		if named != s {
			continue
		}
		selects := func([]string) bool { return true }
		if column, value, ok := strings.Cut(selector, "="); ok {
			var err error
			if selects, err = s.form.Selector(column, value); err != nil {
				return usage.Errorf("--redo %s: %w", text, err)
			}
			if !slices.ContainsFunc(rows, func(r row) bool { return selects(r.cells) }) {
				return usage.Errorf("--redo %s: no input has %q in %s", text, value, column)
			}
		}
		s.redo = append(s.redo, selects)
	}
	return nil
}

func (t *Task) isRedone() bool {
	return slices.ContainsFunc(t.stage.redo, func(selects func([]string) bool) bool {
		return slices.ContainsFunc(t.rows, func(r row) bool { return selects(r.cells) })
	})
}

// omitAfter leaves out the stages that the last one does not depend on.
func (g *Graph) omitAfter(last string) error {
	if last == "" {
		return nil
	}
	until, err := g.stageNamed("--until", last)
	if err != nil {
		return err
	}
	for _, s := range g.stages {
		s.omitted = true
	}
	for next := []*stage{until}; len(next) > 0; next = next[1:] {
		if s := next[0]; s.omitted {
			s.omitted, next = false, slices.AppendSeq(next, maps.Keys(s.upstream))
			if !s.planned && (len(s.Spec.Reads) > 0 || len(s.Globs) > 0) { // what it reads is not known yet
				next = append(next, g.stages[:s.index]...)
			}
		}
	}
	for _, text := range g.opts.Redo {
		if s, _, _ := g.cutRedo(text); s.omitted {
			return usage.Errorf("--redo %s: --until %s leaves that stage out, so drop one of the two", text, last)
		}
	}
	return nil
}

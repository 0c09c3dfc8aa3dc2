package graph

import (
	"fmt"
	"slices"
	"strings"
)

// basis returns a hash of the results that a task builds on, and that are no files of its:
// those of tasks that it is made from and that write nothing, and for a task that
// declares no file at all those of the stages that it needs.
func (g *Graph) basis(t *Task) (sum uint64) {
	for _, r := range t.rows {
		if r.from != nil && len(r.from.writes) == 0 {
			sum += r.from.entry.origin
		}
	}
	if len(t.reads)+len(t.writes) == 0 {
		for _, need := range t.stage.needs {
			sum += need.versionOfResults()
		}
	}
	if t.more != nil {
		sum += t.more.basis
	}
	return sum
}

// versionOfResults returns a hash of all that a stage has made. It must be done.
func (s *stage) versionOfResults() uint64 {
	if s.version != 0 {
		return s.version
	}
	s.version = 1
	for t := range standing(s.tasks) {
		switch {
		case t.state == LeftOut:
		case t.entry == nil: // a pretended run cannot tell
			s.version++
		case len(t.writes) == 0 || s.Temporary || t.unknown:
			s.version += t.entry.origin
		default:
			for _, f := range t.writes {
				if content := f.now; !f.pattern && content.Hash != 0 {
					s.version += hashOf(f.path, fmt.Sprint(content.Hash))
				} else if !f.pattern {
					s.version += hashOf(f.path, fmt.Sprint(content.Size, content.Time))
				}
			}
		}
	}
	return s.version
}

func (s *stage) basisText() string {
	names := slices.Clone(s.Needs)
	if s.From != "" {
		names = append(names, s.From)
	}
	if len(names) == 0 {
		return "the tasks that it waits for"
	}
	return "the stage " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " or ")
}

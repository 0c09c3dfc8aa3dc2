package pipeline

import (
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// checkNeeds refuses a stage that is missing, and stages that wait for each other.
func (f *File) checkNeeds() error {
	byName := map[string]*Stage{}
	var names []string
	for _, s := range f.Stages {
		byName[s.Name], names = s, append(names, s.Name)
	}
	checked := map[string]bool{}
	var visit func(s *Stage, path []string) error
	visit = func(s *Stage, path []string) error {
		path = append(path, s.Name)
		needs := s.Needs
		if s.from != "" {
			needs = append(slices.Clip(needs), s.from)
		}
		for _, need := range needs {
			line := s.needsLine
			if need == s.from {
				line = s.fromLine
			}
			switch at := slices.Index(path, need); {
			case byName[need] == nil:
				return unknown(f.Name, line, "stage", need, names)
			case at >= 0:
				return yamlfile.Errorf(f.Name, line, "the stages wait for each other: %s needs %s; "+
					"a stage with no needs follows the one before it, and needs: [] frees it", strings.Join(path[at:], " needs "), need)
			case !checked[need]:
				if err := visit(byName[need], path); err != nil {
					return err
				}
			}
		}
		checked[s.Name] = true
		return nil
	}
	for _, s := range f.Stages {
		if err := visit(s, nil); err != nil {
			return err
		}
	}
	return nil
}

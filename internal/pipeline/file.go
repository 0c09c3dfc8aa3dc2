// Package pipeline reads a pipeline file with [Parse]. What a stage does is its
// caller's business. Every mistake in the file is a usage error with its line.
package pipeline

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// A Stage is a named group of tasks.
type Stage struct {
	Name string
	Line int
	// Needs holds the stages that must succeed first.
	Needs []string
	// Command is the program and its arguments, or with Shell the text for bash.
	Command       []string
	Shell         bool
	AllowFailures bool
	// Keys holds its other keys, in order: its inputs, and flags of run.
	Keys []yamlfile.Pair

	// needsLine is where Needs was given, or else where the stage starts.
	needsLine int
}

// Inputs and Glob are the keys that Parse leaves in Keys though they are no flags.
const (
	Inputs = "inputs"
	Glob   = "glob"
)

var ownKeys = []string{"name", "needs", "command", "shell", "allow-failures", Inputs, Glob}

// Parse returns the stages in a file's text. flags are the other keys that a stage may have.
func Parse(file string, text []byte, flags []string) ([]*Stage, error) {
	root, err := yamlfile.Parse(file, text)
	if err != nil {
		return nil, err
	}
	list := &yamlfile.Node{Line: root.Line}
	for _, p := range root.Pairs {
		switch {
		case p.Key == "stages":
			list = p.Value
		case strings.HasPrefix(p.Key, "x-"): // a place for anchors
		case slices.Contains(flags, p.Key) || slices.Contains(ownKeys, p.Key):
			return nil, yamlfile.Errorf(file, p.Line, "%s belongs to a stage; indent it under one", p.Key)
		default:
			return nil, unknown(file, p.Line, "key", p.Key, []string{"stages"})
		}
	}
	if len(list.Items) == 0 {
		return nil, yamlfile.Errorf(file, max(1, list.Line), `a pipeline is "stages:" and a list under it, whose items each start with "- name: NAME"`)
	}
	var stages []*Stage
	for _, item := range list.Items {
		s := &Stage{Line: item.Line, needsLine: item.Line}
		if n := len(stages); n > 0 {
			s.Needs = []string{stages[n-1].Name}
		}
		if err := s.read(file, item, slices.Concat(ownKeys, flags)); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(stages, func(other *Stage) bool { return other.Name == s.Name }); i >= 0 {
			return nil, yamlfile.Errorf(file, s.Line, "the stage on line %d is named %q too; rename one", stages[i].Line, s.Name)
		}
		stages = append(stages, s)
	}
	return stages, checkNeeds(file, stages)
}

func (s *Stage) read(file string, item *yamlfile.Node, keys []string) (err error) {
	if item.Kind != yamlfile.Map {
		return yamlfile.Errorf(file, item.Line, `a stage is a set of keys, such as "- name: convert" and "command: [gzip]" under it`)
	}
	var shell *yamlfile.Pair
	for _, p := range item.Pairs {
		switch key := strings.ReplaceAll(p.Key, "_", "-"); key {
		case "name":
			s.Name, err = p.Value.AsText(file, "name")
		case "needs":
			s.Needs, err = Texts(file, p)
			s.needsLine = p.Line
		case "command":
			if s.Command, err = Texts(file, p); p.Value.Kind == yamlfile.Scalar && strings.ContainsAny(p.Value.Text, " \t\n") {
				err = yamlfile.Errorf(file, p.Line, `command is a list of words, such as [gzip, "{}"]; for a line of bash, use shell`)
			}
		case "shell":
			shell = &p
		case "allow-failures":
			s.AllowFailures, err = p.Value.AsSwitch(file, p.Key)
		default:
			if s.Keys = append(s.Keys, p); !slices.Contains(keys, key) {
				err = unknown(file, p.Line, "key", p.Key, keys)
			}
		}
		if err != nil {
			return err
		}
	}
	// Systems differ in how they spell an accent.
	s.Name = norm.NFC.String(s.Name)
	for i, need := range s.Needs {
		s.Needs[i] = norm.NFC.String(need)
	}
	if strings.TrimSpace(s.Name) == "" {
		return yamlfile.Errorf(file, s.Line, "this stage has no name; add one, such as name: convert")
	}
	if shell != nil {
		if err := s.readShell(file, *shell); err != nil {
			return err
		}
	}
	if len(s.Command) == 0 {
		return yamlfile.Errorf(file, s.Line, "the stage %s has nothing to run; give it a command or a shell", s.Name)
	}
	return nil
}

// readShell makes the text of a shell key the command, unless it is blank.
func (s *Stage) readShell(file string, shell yamlfile.Pair) error {
	if len(s.Command) > 0 {
		return yamlfile.Errorf(file, shell.Line, "the stage %s has both command and shell; keep one", s.Name)
	}
	text, err := shell.Value.AsText(file, "shell")
	if strings.TrimSpace(text) != "" {
		s.Command, s.Shell = []string{strings.TrimRight(text, "\n")}, true
	}
	return err
}

// Texts returns a value that is a list of texts, or one text.
func Texts(file string, p yamlfile.Pair) ([]string, error) {
	if p.Value.Kind == yamlfile.Null && p.Value.Text == "" {
		return nil, yamlfile.Errorf(file, p.Line, "%s has no value; give one, or [] for none", p.Key)
	}
	return p.Value.AsTexts(file, "this value of "+p.Key)
}

// unknown is the error for a word that is not among the known keys or stages.
func unknown(file string, line int, what, word string, known []string) error {
	if near := usage.Nearest(strings.ToLower(word), known); near != "" {
		return yamlfile.Errorf(file, line, "there is no %s %q; did you mean %s?", what, word, near)
	}
	const few = 12
	if len(known) > few {
		return yamlfile.Errorf(file, line, "there is no %s %q; the first few are %s …", what, word, strings.Join(known[:few], ", "))
	}
	return yamlfile.Errorf(file, line, "there is no %s %q; there is only %s", what, word, strings.Join(known, ", "))
}

// checkNeeds refuses a stage that is missing, and stages that wait for each other.
func checkNeeds(file string, stages []*Stage) error {
	byName := map[string]*Stage{}
	var names []string
	for _, s := range stages {
		byName[s.Name], names = s, append(names, s.Name)
	}
	checked := map[string]bool{}
	var visit func(s *Stage, path []string) error
	visit = func(s *Stage, path []string) error {
		path = append(path, s.Name)
		for _, need := range s.Needs {
			switch at := slices.Index(path, need); {
			case byName[need] == nil:
				return unknown(file, s.needsLine, "stage", need, names)
			case at >= 0:
				return yamlfile.Errorf(file, s.needsLine, "the stages wait for each other: %s needs %s; "+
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
	for _, s := range stages {
		if err := visit(s, nil); err != nil {
			return err
		}
	}
	return nil
}

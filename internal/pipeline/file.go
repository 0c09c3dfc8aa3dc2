// Package pipeline reads a pipeline file with [Load], and makes stages of it that a
// coordinator can run. Every mistake in the file is a usage error with its line.
package pipeline

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// A File is a pipeline.
type File struct {
	Name string
	// Version is 1 if the file has none.
	Version int
	Stages  []*Stage
	params  map[string]string
}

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

	Config executor.Config
	// Settings are the flags that its own keys set.
	Settings []options.Setting

	// plan is set in a file of version 2.
	plan                       *graph.Stage
	from                       string
	reads                      []string
	writes                     []input.Output
	gather, scatter, temporary bool
	// keys holds its other keys, in order: its inputs, and flags.
	keys []yamlfile.Pair
	// needsLine and fromLine are where those were given. The first is otherwise where the stage starts.
	needsLine, fromLine int

	what TaskFlags
	gang roster.Gang
	// globs holds the patterns of those sources that are globs, by their index.
	globs map[int][]string
	// names are those of the inputs, once the tasks of a stage with no plan have been listed.
	names []string
}

const (
	inputsKey = "inputs"
	globKey   = "glob"
)

var (
	// ownKeys are no flags.
	ownKeys = []string{"name", "needs", "command", "shell", "allow-failures", inputsKey, globKey, "reads", "writes", "from", "gather", "scatter", "temporary"}
	// newerKeys need version 2.
	newerKeys = append(strings.Fields("reads writes from gather scatter temporary group-by container"), strings.Fields(GangGroup.Names)...)
	plainName = lazyregexp.New(`^[\pL_][\pL\pM\pN_-]*$`)
)

// foreignKeys are those of Snakemake and Nextflow that people bring along.
var foreignKeys = map[string]string{
	"output": "writes", "outputs": "writes", "temp": "temporary: true", "script": "shell", "threads": "job-resources: {cpus-per-task: N}",
	"resources": "job-resources", "conda": "setup, or container", "singularity": "container",
}

const needsVersion = "%s needs version 2 of the format: add the line version: 2 above stages"

// parse returns what a file's text says, once set has changed its parameters. flags are the other keys that a stage may have.
func parse(name string, text []byte, flags []string, set []record.Text) (*File, error) {
	root, err := yamlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	f := &File{Name: name, Version: 1}
	list, err := f.readTop(root, flags)
	if err != nil {
		return nil, err
	}
	if err := f.setParams(set); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, yamlfile.Errorf(name, max(1, list.Line), `a pipeline is "stages:" and a list under it, whose items each start with "- name: NAME"`)
	}
	keys := slices.Concat(ownKeys, flags)
	for _, item := range list.Items {
		s := &Stage{Line: item.Line, needsLine: item.Line}
		if err := s.read(f, item, keys); err != nil {
			return nil, err
		}
		if n := len(f.Stages); n > 0 && !slices.ContainsFunc(item.Pairs, func(p yamlfile.Pair) bool { return p.Key == "needs" || p.Key == "from" || p.Key == "reads" }) {
			s.Needs = []string{f.Stages[n-1].Name}
		}
		if other := f.stage(s.Name); other != nil {
			return nil, yamlfile.Errorf(name, s.Line, "the stage on line %d is named %q too; rename one", other.Line, s.Name)
		}
		f.Stages = append(f.Stages, s)
	}
	return f, f.checkNeeds()
}

// stage returns nil if there is no such stage.
func (f *File) stage(name string) *Stage {
	if i := slices.IndexFunc(f.Stages, func(s *Stage) bool { return s.Name == name }); i >= 0 {
		return f.Stages[i]
	}
	return nil
}

// readTop reads the keys that belong to no stage, and returns the list of stages.
func (f *File) readTop(root *yamlfile.Node, flags []string) (list *yamlfile.Node, err error) {
	list = &yamlfile.Node{Line: root.Line}
	var params *yamlfile.Pair
	for _, p := range root.Pairs {
		switch {
		case p.Key == "stages":
			list = p.Value
		case p.Key == "params":
			params = &p
		case p.Key == "version":
			if f.Version = slices.Index([]string{"", "1", "2"}, p.Value.Text); f.Version < 1 {
				return nil, yamlfile.Errorf(f.Name, p.Line, "version is 1 or 2 for this jobfan, and not %q: correct it, or use a newer jobfan", p.Value.Text)
			}
		case strings.HasPrefix(p.Key, "x-"): // a place for anchors
		case slices.Contains(flags, p.Key) || slices.Contains(ownKeys, p.Key):
			return nil, yamlfile.Errorf(f.Name, p.Line, "%s belongs to a stage; indent it under one", p.Key)
		default:
			return nil, unknown(f.Name, p.Line, "key", p.Key, []string{"stages", "version", "params"})
		}
	}
	if params == nil {
		return list, nil
	}
	return list, f.readParams(*params)
}

func (f *File) readParams(params yamlfile.Pair) (err error) {
	switch {
	case f.Version == 1:
		return yamlfile.Errorf(f.Name, params.Line, needsVersion, params.Key)
	case params.Value.Kind != yamlfile.Map && params.Value.Kind != yamlfile.Null:
		return yamlfile.Errorf(f.Name, params.Line, "params is a map, such as {minq: 20, ref: genome.fa}")
	}
	f.params = map[string]string{}
	for _, p := range params.Value.Pairs {
		if !plainName().MatchString(p.Key) || p.Key == "out" || p.Key == "from" {
			return yamlfile.Errorf(f.Name, p.Line, "%q cannot name a parameter: start with a letter, go on with letters, digits, _ and -, and avoid out and from", p.Key)
		}
		if f.params[p.Key], err = p.Value.AsText(f.Name, "the parameter "+p.Key); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) read(f *File, item *yamlfile.Node, keys []string) (err error) {
	file := f.Name
	if item.Kind != yamlfile.Map {
		return yamlfile.Errorf(file, item.Line, `a stage is a set of keys, such as "- name: convert" and "command: [gzip]" under it`)
	}
	switches := map[string]*bool{"allow-failures": &s.AllowFailures, "gather": &s.gather, "scatter": &s.scatter, "temporary": &s.temporary}
	var shell *yamlfile.Pair
	for _, p := range item.Pairs {
		key := strings.ReplaceAll(p.Key, "_", "-")
		if f.Version == 1 && slices.Contains(newerKeys, key) {
			return yamlfile.Errorf(file, p.Line, needsVersion, p.Key)
		}
		switch key {
		case "name":
			s.Name, err = p.Value.AsText(file, "name")
		case "needs":
			s.Needs, err = texts(file, p)
			s.needsLine = p.Line
		case "from":
			if s.from, err = p.Value.AsText(file, "from"); s.from == "" && err == nil {
				err = yamlfile.Errorf(file, p.Line, "from has no value; name a stage")
			}
			s.fromLine = p.Line
		case "command":
			if s.Command, err = texts(file, p); p.Value.Kind == yamlfile.Scalar && strings.ContainsAny(p.Value.Text, " \t\n") {
				err = yamlfile.Errorf(file, p.Line, `command is a list of words, such as [gzip, "{}"]; for a line of bash, use shell`)
			}
		case "shell":
			shell = &p
		case "reads":
			s.reads, err = texts(file, p)
		case "writes":
			err = s.readWrites(file, p)
		case "allow-failures", "gather", "scatter", "temporary":
			*switches[key], err = filled(p.Value, input.Spec{Params: f.params}.Fill).AsSwitch(file, p.Key)
		default:
			if ours := foreignKeys[key]; ours != "" && !slices.Contains(keys, key) {
				err = yamlfile.Errorf(file, p.Line, "there is no key %q; use %s", p.Key, ours)
			} else if s.keys = append(s.keys, p); !slices.Contains(keys, key) {
				err = unknown(file, p.Line, "key", p.Key, keys)
			}
		}
		if err != nil {
			return err
		}
	}
	// Systems differ in how they spell an accent.
	s.Name, s.from = norm.NFC.String(s.Name), norm.NFC.String(s.from)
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

func (s *Stage) readWrites(file string, writes yamlfile.Pair) error {
	if len(writes.Value.Pairs) == 0 {
		list, err := texts(file, writes)
		for _, path := range list {
			s.writes = append(s.writes, input.Output{Path: path})
		}
		return err
	}
	for _, p := range writes.Value.Pairs {
		path, err := p.Value.AsText(file, "the path of "+p.Key)
		if err != nil {
			return err
		}
		if !plainName().MatchString(p.Key) {
			return yamlfile.Errorf(file, p.Line, "%q cannot name a written file: start with a letter, and go on with letters, digits, _ and -", p.Key)
		}
		s.writes = append(s.writes, input.Output{Name: p.Key, Path: path})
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

// texts returns a value that is a list of texts, or one text.
func texts(file string, p yamlfile.Pair) ([]string, error) {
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

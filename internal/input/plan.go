package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A plan is the parsed templates of a Spec. It makes a task from values.
type plan struct {
	// width is the number of values in one input.
	width int
	// command holds arguments, or if shell is set, the parts of its text.
	command   []template
	shell     *shell
	env       []variable
	dir       template
	container template
	label     template
	resources map[string]template
}

type variable struct {
	name  string
	value template
}

// newPlan returns a plan whose command takes the input and quotes it.
func newPlan(s Spec, sources *scope) (*plan, error) {
	p, err := parsePlan(s, sources)
	if err != nil {
		return nil, err
	}
	if s.Warm {
		if err := p.checkWorker(); err != nil {
			return nil, err
		}
	}
	if s.Snapshot != nil {
		p.freeze(s.Snapshot)
	}
	several := s.PerTask > 1
	if sources.grouped {
		p.askOneValue()
	} else if several && (p.dir.varies() || p.container.varies() || p.resourcesVary()) {
		return nil, usage.Errorf("a task has one directory and one set of resources, so with -n they cannot depend on its inputs")
	}
	// Shell text that follows another stage mostly names its files itself.
	hasInput := (s.From == nil && len(sources.product) > 0) || (s.From != nil && !s.Shell && len(s.From.spec.Writes) > 0)
	appended := !s.Warm && hasInput && !p.placesInput() && !slices.ContainsFunc(p.command, template.namesFiles)
	inputs := oneInput
	if sources.grouped {
		inputs = aGroup
	} else if several {
		inputs = severalInputs
	}
	switch {
	case !s.Shell:
		err = checkNoShell(s, p.command[0])
		if appended {
			p.command = append(p.command, sources.allValues())
		}
	case len(s.Command) == 0:
		if inputs != oneInput || sources.width() > 1 {
			return nil, usage.Errorf("with no command each input is a whole shell command, so there can be only one list and no -n")
		}
		p.command = []template{sources.allValues()}
	case appended:
		p.command, err = p.shell.compileAppended(p.command[0], sources.allValues(), inputs)
	default:
		p.command, err = p.shell.compile(p.command[0], inputs)
	}
	return p, err
}

// parsePlan returns a plan of the templates as they are written.
func parsePlan(s Spec, sources *scope) (p *plan, err error) {
	p = &plan{width: sources.size, resources: map[string]template{}}
	words := s.Command
	if s.Shell {
		p.shell, words = shellFor(s.Dialect), []string{strings.Join(words, " ")}
	}
	p.command = make([]template, len(words))
	for i, word := range words {
		if p.command[i], err = sources.parse(word); err != nil {
			return nil, err
		}
	}
	if s.Shell {
		p.command[0] = p.shell.dropCommentedHoles(p.command[0])
	}
	p.env = make([]variable, len(s.Env))
	for i, pair := range s.Env {
		name, value, _ := strings.Cut(pair, "=")
		p.env[i].name = name
		if p.env[i].value, err = sources.parse(value); err != nil {
			return nil, err
		}
	}
	if p.dir, err = sources.parse(s.Dir); err != nil {
		return nil, err
	}
	if p.container, err = sources.parse(s.Container); err != nil {
		return nil, err
	}
	if p.label, err = sources.parseLabel(s.Label); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(s.Resources)) {
		text := s.Resources[key]
		value, err := sources.parse(text)
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(value, piece.isMark):
			return nil, usage.Errorf("resource %s=%s: {#} and {%%} are known only when a task starts, which is after it is submitted", key, text)
		case value.takesInput() || value.String() != text:
			p.resources[key] = value
		case HasPlaceholder(text):
			return nil, usage.Errorf("resource %s=%s names no input: a column needs --table", key, text)
		}
	}
	return p, nil
}

// placesInput reports whether the templates say where the input goes. A slot's
// number in a variable does not, and nor does a resource: the task never sees it.
func (p *plan) placesInput() bool {
	return slices.ContainsFunc(p.command, template.placesInput) || p.dir.varies() ||
		slices.ContainsFunc(p.env, func(v variable) bool { return v.value.varies() })
}

// askOneValue marks the holes in which the inputs of a group must agree.
func (p *plan) askOneValue() {
	for _, piece := range slices.Concat(append(slices.Collect(maps.Values(p.resources)), p.dir, p.container)...) {
		if piece.isInput() {
			piece.hole.single = true
		}
	}
}

func (p *plan) resourcesVary() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.resources)), template.varies)
}

// task returns the task for the values of its inputs, and keeps the slice.
func (p *plan) task(values []string) (executor.Task, error) {
	task := executor.Task{Labels: values, Dir: p.dir.text(values, p.width), Container: p.container.text(values, p.width)}
	if p.label != nil {
		task.Label = strings.TrimSpace(p.label.text(values, p.width))
	}
	if task.Dir == "" && p.dir.takesInput() {
		return executor.Task{}, usage.Errorf("--chdir %s is empty for the input %q: write . for the current directory", p.dir, values)
	}
	if task.Container == "" && p.container.takesInput() {
		return executor.Task{}, usage.Errorf("the container %s is empty for the input %q: name an image, or give a default as in {image:-base.sif}", p.container, values)
	}
	if p.shell != nil {
		var text strings.Builder
		for _, part := range p.command {
			text.WriteString(part.text(values, p.width))
		}
		task.Args = p.shell.args(text.String())
	} else {
		task.Args = make([]string, 0, len(p.command)+min(len(values), 4))
		for _, word := range p.command {
			task.Args = word.appendArgs(task.Args, values, p.width)
		}
	}
	for _, v := range p.env {
		task.Env = append(task.Env, v.name+"="+v.value.text(values, p.width))
	}
	if len(p.resources) > 0 {
		task.Resources = make(map[string]string, len(p.resources))
		for key, value := range p.resources {
			task.Resources[key] = value.text(values, p.width)
		}
	}
	return task, nil
}

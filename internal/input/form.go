package input

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// An Output is a path that each task writes. Its Name may be empty.
type Output struct{ Name, Path string }

// A Form is a Spec whose tasks can be made one by one, in any order, from rows
// that the caller keeps. That is how a task can take the files of another.
type Form struct {
	spec  Spec
	scope *scope
	plan  *plan
	// own are the sources after those of Spec.From.
	own product
	// grouping holds the cells in which the inputs of one task agree.
	grouping []int
	names    []string // of the cells
	reads    []template
	writes   []template
	// patterns says which of the writes match files, and name none.
	patterns []bool
	// blank is an input that holds only the parameters.
	blank   []string
	params  []string
	workDir string
}

// A Row is one input of a task.
type Row struct {
	Cells []string
	// Files holds, for each output of the Spec.From, its paths.
	Files [][]string
}

// A Target is a path that a task writes.
type Target struct {
	// Output is its index in Spec.Writes.
	Output int
	// Path is a pattern if Pattern is set. The inputs in it then match only themselves.
	Path    string
	Pattern bool
}

// Form opens the sources, and checks all that it can. Range over its Cells, or Close it.
func (s Spec) Form() (_ *Form, err error) {
	f := &Form{}
	if f.own, err = s.openSources(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	var all product
	if s.From != nil {
		all = slices.Clone(s.From.scope.product)
	}
	for _, l := range f.own {
		l.offset = all.width()
		all = append(all, l)
	}
	f.spec, f.scope, f.names = s, s.scope(all), all.cellNames()
	if err := f.parse(); err != nil {
		return nil, err
	}
	if f.workDir, err = os.Getwd(); err != nil {
		return nil, err
	}
	return f, f.own.check(func() error { return s.admit(f.own) })
}

func (f *Form) parse() (err error) {
	s, sc := f.spec, f.scope
	if err := sc.checkParams(); err != nil {
		return err
	}
	if err := f.parseGrouping(); err != nil {
		return err
	}
	for _, w := range s.Writes {
		t, err := f.parsePath("writes", w.Path)
		if err != nil {
			return err
		}
		for _, p := range t {
			if out := sc.names["out"]; p.isInput() && p.hole.list && p.hole.from >= out.from {
				return usage.Errorf("writes says what %s is, so it cannot use it", p.text)
			} else if p.isInput() {
				p.hole.single = sc.grouped
			}
		}
		f.writes = append(f.writes, t)
		f.patterns = append(f.patterns, slices.ContainsFunc(t, func(p piece) bool { return p.hole == nil && strings.ContainsAny(p.text, "*?[") }))
	}
	for _, text := range s.Reads {
		t, err := f.parsePath("reads", text)
		if err != nil {
			return err
		}
		f.reads = append(f.reads, t)
	}
	for i, l := range f.own {
		if s.Sources != nil && s.Sources[i].read {
			f.reads = append(f.reads, template{sc.use("{}", &hole{from: l.offset, to: l.offset + 1, cut: unchanged})})
		}
	}
	if f.plan, err = newPlan(s, sc); err != nil {
		return err
	}
	for _, p := range sc.holes {
		if p.hole.list && p.hole.from == p.hole.to {
			return usage.Errorf("%s stands for the files of the stage in from, which declares none: give that stage writes, or use its columns or {1}", p.text)
		}
	}
	f.blank = make([]string, sc.size)
	for _, p := range sc.holes {
		if value, ok := s.Params[p.hole.param]; ok {
			if f.blank[p.hole.from] = value; !p.hole.inLabel {
				f.params = append(f.params, p.hole.param+"="+value)
			}
		}
	}
	f.params = slices.Compact(slices.Sorted(slices.Values(f.params)))
	return nil
}

func (f *Form) parsePath(key, text string) (template, error) {
	t, err := f.scope.parse(text)
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, usage.Errorf("%s has an empty path", key)
	case slices.ContainsFunc(t, piece.isMark):
		return nil, usage.Errorf("%s %s: a file must be known before its task starts, so it cannot depend on {#}, {%%}, {%%cpus} or {%%mem}", key, text)
	}
	return t, nil
}

func (f *Form) parseGrouping() error {
	s, sc := f.spec, f.scope
	sc.grouped, sc.shared = s.Gather || len(s.GroupBy) > 0, map[int]bool{}
	if sc.grouped && s.PerTask > 0 {
		return usage.Errorf("max-args would cut the groups of group-by or gather: leave one out")
	}
	for _, name := range s.GroupBy {
		h, err := sc.column(name, unchanged)
		if h == nil && sourceNumber().MatchString(name) {
			h, err = sc.resolve(name)
		}
		if err != nil {
			return err
		} else if h == nil {
			if sc.hasEmptyTable() {
				continue
			}
			return usage.Errorf("group-by %s names no column: %s", name, cmp.Or(sc.columnsText(), "there is no table"))
		}
		for cell := h.from; cell < h.to; cell++ {
			f.grouping, sc.shared[cell] = append(f.grouping, cell), true
		}
	}
	return nil
}

// Close closes the sources.
func (f *Form) Close() { f.own.close() }

func (f *Form) outputs() (names []string) {
	for _, w := range f.spec.Writes {
		names = append(names, w.Name)
	}
	return names
}

// Params returns NAME=VALUE for each parameter that goes into the tasks.
func (f *Form) Params() []string { return f.params }

// Cells yields the inputs that the form's own sources make, once. With no source that is one with no cells.
// Under Spec.From, each follows the cells that a task of that form passes on.
func (f *Form) Cells() iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		defer f.Close()
		_, err := f.own.each(func(values []string) bool {
			if f.spec.Warm && len(f.own) > 0 { // its request comes last
				labels, inputs := splitRequest(f.own, values)
				return yield(append(labels, inputs[0]), nil)
			}
			return yield(slices.Clone(values), nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// differs stands for a cell in which the inputs of a task do not agree.
const differs = "\x00"

// PassOn returns the cells that the tasks of a later form get from the task with these rows.
func (f *Form) PassOn(rows iter.Seq[[]string]) (cells []string) {
	first, copied := true, false
	for row := range rows {
		if first {
			cells, first = row[:f.scope.width():f.scope.width()], false
		}
		for i, cell := range cells {
			if cell == row[i] || cell == differs {
				continue
			}
			if !copied {
				cells, copied = slices.Clone(cells), true
			}
			cells[i] = differs
		}
	}
	return cells
}

// Grouped reports whether a task may have several inputs.
func (f *Form) Grouped() bool { return f.scope.grouped || f.spec.PerTask > 1 }

// Group returns the inputs of each task, in the order in which the first of them came.
func Group[T any](f *Form, inputs []T, cells func(T) []string) iter.Seq[[]T] {
	if line := newFiller(f.spec, f.plan); line != nil {
		return func(yield func([]T) bool) {
			first := 0
			for i, input := range inputs {
				values := f.values([]Row{{Cells: cells(input)}})
				_, _ = f.targets(values) // a fault shows when the task is made
				if line.overflows(values) {
					if !yield(inputs[first:i:i]) {
						return
					}
					first = i
				}
			}
			if first < len(inputs) {
				yield(inputs[first:])
			}
		}
	}
	if !f.scope.grouped {
		return slices.Chunk(inputs, max(1, f.spec.PerTask))
	}
	var groups [][]T
	index := map[string]int{}
	for _, input := range inputs {
		key := strings.Join(f.key(cells(input)), "\x00")
		at, known := index[key]
		if !known {
			at, index[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], input)
	}
	return slices.Values(groups)
}

func (f *Form) key(cells []string) (key []string) {
	for _, cell := range f.grouping {
		key = append(key, cells[cell])
	}
	return key
}

// Labels returns the cells that tell a task from the others.
func (f *Form) Labels(rows []Row) (labels []string) {
	if f.scope.grouped {
		return f.key(rows[0].Cells)
	} else if cells := rows[0].Cells[:f.scope.width()]; len(rows) == 1 && !slices.Contains(cells, differs) {
		return slices.Clip(cells)
	}
	for _, row := range rows {
		labels = append(labels, row.Cells[:f.scope.width()]...)
	}
	return slices.DeleteFunc(labels, func(cell string) bool { return cell == differs })
}

// Selector returns a test of whether an input has a value in a column, or in the source of a number.
func (f *Form) Selector(column, value string) (func(cells []string) bool, error) {
	h, err := f.scope.resolve(column)
	if err != nil || h == nil || h.mark != "" || h.to > f.scope.width() {
		return nil, usage.Errorf("there is no column %q: %s", column, cmp.Or(f.scope.columnsText(), "with no table, 1 names the first list of inputs"))
	}
	return func(cells []string) bool { return slices.Contains(cells[h.from:h.to], value) }, nil
}

// Shapes returns, for each output, a pattern that matches whatever it comes to name. In these, * matches a slash too.
func (s Spec) Shapes() (shapes []string) {
	for _, w := range s.Writes {
		shapes = append(shapes, s.shape(w.Path))
	}
	return shapes
}

// ReadShapes is Shapes for Reads.
func (s Spec) ReadShapes() (shapes []string) {
	for _, path := range s.Reads {
		shapes = append(shapes, s.shape(path))
	}
	return shapes
}

func (s Spec) shape(path string) string {
	return filepath.Clean(innermostBraces().ReplaceAllString(s.Fill(path), "*"))
}

// Fill returns text with the parameters put in, and all else as it is.
func (s Spec) Fill(text string) string {
	var filled strings.Builder
	done := 0
	for b := range bracesIn(text) {
		name, cut := cutEnding(b.inside)
		if value, ok := s.Params[name]; ok && !b.doubled {
			filled.WriteString(text[done:b.start] + cut(value))
			done = b.end
		}
	}
	return filled.String() + text[done:]
}

// Task returns the task for the rows, with its Reads, and what it writes.
func (f *Form) Task(rows []Row) (task executor.Task, targets []Target, err error) {
	values, size := f.values(rows), f.scope.size
	if targets, err = f.targets(values); err != nil {
		return task, nil, err
	}
	if err := f.checkValues(values); err != nil {
		return task, nil, err
	}
	if task, err = f.plan.task(values); err != nil {
		return task, nil, err
	}
	task.Labels = f.Labels(rows)
	for _, row := range rows {
		for _, paths := range row.Files {
			task.Reads = append(task.Reads, paths...)
		}
	}
	for _, t := range f.reads {
		task.Reads = t.appendArgs(task.Reads, values, size)
	}
	task.Reads = slices.DeleteFunc(task.Reads, func(path string) bool { return path == "" }) // such as the second FASTQ of single reads
	if f.spec.Warm {
		task.Input = f.request(rows)
	}
	return task, targets, nil
}

// values lays the rows out as the scope has it, but for the task's own files.
func (f *Form) values(rows []Row) []string {
	sc := f.scope
	values := make([]string, 0, len(rows)*sc.size)
	for _, row := range rows {
		input := append(values[len(values):], f.blank...)
		values = values[:len(values)+sc.size]
		copy(input, row.Cells[:sc.width()])
		for i, paths := range row.Files {
			input[sc.width()+i] = f.fileList(paths)
		}
	}
	return values
}

// fileList returns paths as one value, and such that the task finds them from its directory.
func (f *Form) fileList(paths []string) string {
	if f.spec.Dir != "" {
		paths = slices.Clone(paths)
		for i, path := range paths {
			if !filepath.IsAbs(path) {
				paths[i] = f.workDir + "/" + path
			}
		}
	}
	return strings.Join(paths, listSeparator)
}

// targets works out what a task writes, and adds that to its values.
func (f *Form) targets(values []string) (targets []Target, err error) {
	size, out := f.scope.size, f.scope.names["out"]
	inputs := values
	if f.scope.grouped {
		inputs = values[:size] // checkValues sees that they agree
	}
	for i, t := range f.writes {
		var shown []string
		for input := range slices.Chunk(inputs, size) {
			if empty := slices.IndexFunc(t, func(p piece) bool { return p.isInput() && p.hole.empty(input) }); empty >= 0 {
				return nil, usage.Errorf("writes %s: %s is empty for the input %q, which would name another path", t, t[empty].text, input[:f.scope.width()])
			}
			for _, path := range t.appendArgs(nil, input, size) {
				if len(shown) > 0 && shown[0] == path {
					continue
				}
				shown = append(shown, path)
				if f.patterns[i] {
					path = t.pattern(input)
				}
				targets = append(targets, Target{i, f.fromWorkDir(path), f.patterns[i]})
			}
		}
		for at := out.from + i; at < len(values); at += size {
			values[at] = f.fileList(shown)
		}
	}
	return targets, nil
}

func (f *Form) fromWorkDir(path string) string {
	if f.spec.Dir != "" { // it may be made from the files of Spec.From
		return strings.TrimPrefix(path, f.workDir+"/")
	}
	return path
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// pattern is fill for a template whose own text is a pattern.
func (t template) pattern(input []string) string {
	var b strings.Builder
	for _, p := range t {
		if p.hole == nil {
			b.WriteString(p.text)
		} else {
			b.WriteString(patternEscaper.Replace(template{p}.fill(input)))
		}
	}
	return b.String()
}

// checkValues refuses a placeholder that has several values where there is room for one.
func (f *Form) checkValues(values []string) error {
	size := f.scope.size
	for _, p := range f.scope.holes {
		h := p.hole
		for at := 0; at < len(values) && p.isInput(); at += size {
			input := values[at:][:size]
			switch own := input[h.from:h.to]; {
			case !h.list && slices.Contains(own, differs):
				return usage.Errorf("%s has no one value, as an earlier stage has grouped inputs that differ in it: add it to that group-by", p.text)
			case h.single && !slices.Equal(own, values[h.from:h.to]):
				return usage.Errorf("there is room for one value of %s, and the inputs of a task have both %q and %q: add it to group-by, or use it as an argument",
					p.text, strings.Join(h.values(values), " "), strings.Join(h.values(input), " "))
			case h.single && h.list && len(h.values(input)) > 1:
				return usage.Errorf("there is room for one file where %s stands for %d: name one, as in {out.NAME} or {from.NAME}", p.text, len(h.values(input)))
			}
		}
	}
	return nil
}

// request returns what a warm worker is asked: each input as it is, or else its files.
func (f *Form) request(rows []Row) json.RawMessage {
	inputs := make([]string, len(rows))
	for i, row := range rows {
		if f.spec.From == nil {
			inputs[i] = row.Cells[len(row.Cells)-1]
			continue
		}
		var paths []string
		for _, path := range slices.Concat(row.Files...) {
			paths = append(paths, jsonString(f.fileList([]string{path})))
		}
		inputs[i] = jsonList(paths, len(paths) != 1)
	}
	return json.RawMessage(jsonList(inputs, f.scope.grouped || f.spec.PerTask > 0))
}

// groupedTasks is Spec.Open for inputs that are grouped, which are all read first.
func (s Spec) groupedTasks() (iter.Seq2[executor.Task, error], error) {
	f, err := s.Form()
	if err != nil {
		return nil, err
	}
	var rows []Row
	for cells, err := range f.Cells() {
		if err != nil {
			return nil, err
		}
		rows = append(rows, Row{Cells: cells})
	}
	if s.Named != nil {
		s.Named(f.Names(nil))
	}
	groups := slices.Collect(Group(f, rows, func(r Row) []string { return r.Cells }))
	for _, group := range groups {
		if _, _, err := f.Task(group); err != nil {
			return nil, err
		}
	}
	return func(yield func(executor.Task, error) bool) {
		if s.Snapshot != nil { // only now is it known where its copy lies
			if f.plan, err = newPlan(f.spec, f.scope); err != nil {
				yield(executor.Task{}, err)
				return
			}
		}
		for _, group := range groups {
			if task, _, err := f.Task(group); !yield(task, err) || err != nil {
				return
			}
		}
	}, nil
}

// columnNames returns the names in the templates that a table of the Spec's own may have to explain.
func (s Spec) columnNames() []string {
	sc := s.scope(nil)
	if s.From != nil {
		sc.product = s.From.scope.product
	}
	names := slices.Concat(namesIn(s.templates()), s.GroupBy)
	return slices.DeleteFunc(names, func(name string) bool {
		h, _ := sc.column(name, unchanged)
		return h != nil || slices.Contains(slices.Collect(maps.Keys(sc.names)), name) || strings.Contains(name, defaultSign)
	})
}

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	rerunFirst = flag.Int("rerun.first", 1, "the first seed of TestRandomPipelines")
	rerunSeeds = flag.Int("rerun.seeds", 3, "the number of its seeds")
)

// Each seed makes a pipeline, and then changes its project again and again, with
// failures and crashes between. The tasks keep a log of their own, by which jobfan is judged.
func TestRandomPipelines(t *testing.T) {
	t.Parallel()
	for seed := *rerunFirst; seed < *rerunFirst+*rerunSeeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, rand.New(rand.NewPCG(uint64(seed), 0)))
			for range 6 {
				p.disturb()
				p.runAndCheck()
				for range 1 + p.rand.IntN(2) {
					p.edit()
				}
			}
		})
	}
}

// A randomStage is a stage of a project, whose files all lie in a directory of its name.
type randomStage struct {
	name, kind string
	// keys say where its inputs come from, args are what its command gets, and unit tells its tasks apart.
	keys, args, unit string
	// columns are those that it passes on.
	columns         []string
	temporary, late bool
	recipe          int
}

type project struct {
	*testing.T
	rand          *rand.Rand
	home, witness string
	box           sandbox
	stages        []*randomStage
	// sources holds the user's files, and samples the rows of the sheet.
	sources map[string]string
	samples []string
	param   int

	// made holds, by target, what its last finished task began with, while that still stands.
	made    map[string]string
	logRead int
}

func newProject(t *testing.T, r *rand.Rand) *project {
	p := &project{T: t, rand: r, home: t.TempDir(), witness: t.TempDir(), box: newSandbox(t), made: map[string]string{}}
	p.sources = map[string]string{"step.sh": readText(t, "testdata/pipeline/step.sh"), "ref": "r\n", "s0/bystander": "mine\n"}
	for range 2 + r.IntN(2) {
		p.addSample()
	}
	for range 2 + r.IntN(4) {
		p.addStage()
	}
	p.save(p.box.dir, slices.Collect(maps.Keys(p.sources))...)
	return p
}

func pick[T any](r *rand.Rand, among []T) T { return among[r.IntN(len(among))] }

func (p *project) addSample() {
	name := "x" + strconv.Itoa(len(p.sources))
	p.samples = append(p.samples, name+","+pick(p.rand, []string{"g", "h"}))
	p.sources["in/"+name] = name + "\n"
}

func (p *project) addStage() {
	s := &randomStage{name: "s" + strconv.Itoa(len(p.stages)), kind: pick(p.rand, []string{"file", "file", "coarse", "dir", "split"})}
	s.keys, s.args, s.unit, s.columns = `table: samples.csv, reads: ["in/{sample}"]`, `"in/{sample}"`, "{sample}", []string{"sample", "group"}
	if len(p.stages) > 0 {
		from := pick(p.rand, p.stages)
		whole := from.kind != "split" && !from.late
		switch way := p.rand.IntN(8); {
		case way == 0 && whole && from.unit == "{sample}": // by its path alone
			path := fmt.Sprintf(`"%s/{sample}.out"`, from.name)
			s.keys, s.args = "table: samples.csv, reads: ["+path+"]", path
		case way == 1 && from.kind != "dir":
			s.keys, s.args, s.unit, s.columns = fmt.Sprintf(`glob: "%s/*.out*", gather: true, needs: []`, from.name), `"{}"`, "all", nil
		case way == 2:
			s.keys, s.args, s.unit, s.columns = "gather: true, from: "+from.name, `"{}"`, "all", nil
		case way == 3 && len(from.columns) > 0:
			column := pick(p.rand, from.columns)
			s.keys, s.args, s.unit = fmt.Sprintf("group-by: %s, from: %s", column, from.name), `"{}"`, "{"+column+"}"
			s.columns = from.columns[slices.Index(from.columns, column):]
		case from.kind == "split" || from.late:
			s.keys, s.args, s.unit, s.columns, s.late = "scatter: true, from: "+from.name, `"{}"`, "{/}", from.columns, true
			if from.kind == "dir" {
				s.keys = "from: " + from.name
			}
		default:
			s.keys, s.args, s.unit, s.columns = "reads: [ref], from: "+from.name, `ref, "{}"`, from.unit, from.columns
		}
		s.late = s.late || (from.late && s.unit != "all")
		if s.late && s.unit != "{/}" { // a group is one file again
			s.kind = "file"
		}
	}
	if s.unit == "{/}" {
		s.kind = pick(p.rand, []string{"file", "coarse"})
	}
	s.temporary = p.rand.IntN(3) == 0
	p.stages = append(p.stages, s)
}

// save writes the sheet, the pipeline file and the named sources.
func (p *project) save(dir string, sources ...string) {
	var text strings.Builder
	text.WriteString("version: 2\nparams: {level: 0}\nstages:\n")
	for i, s := range p.stages {
		target, recipe := s.name+"/"+s.unit+".out", strconv.Itoa(s.recipe)
		if i%2 == 1 {
			recipe += ".{level}"
		}
		writes := target + map[string]string{"dir": "/", "split": ".*"}[s.kind]
		fmt.Fprintf(&text, "- {name: %s, %s, writes: %q, temporary: %t, command: [sh, step.sh, %s, %q, %q, %s]}\n",
			s.name, s.keys, writes, s.temporary, s.kind, recipe, target, s.args)
	}
	p.sources["p.yaml"], p.sources["samples.csv"] = text.String(), "sample,group\n"+strings.Join(p.samples, "\n")+"\n"
	for _, name := range append(sources, "p.yaml", "samples.csv") {
		must(p.T, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(p.T, os.WriteFile(filepath.Join(dir, name), []byte(p.sources[name]), 0o644))
	}
}

func (p *project) edit() {
	sample, _, _ := strings.Cut(pick(p.rand, p.samples), ",")
	source, made := pick(p.rand, []string{"in/" + sample, "in/" + sample, "ref"}), slices.Sorted(maps.Keys(p.made))
	var changed []string
	switch kind := p.rand.IntN(9); {
	case kind < 2:
		p.Log("replace", source)
		p.sources[source], changed = pick(p.rand, []string{"a\n", "b\n", "longer\n"}), []string{source}
	case kind == 2:
		path := pick(p.rand, slices.Sorted(maps.Keys(filesIn(p.T, p.box.dir))))
		p.Log("touch", path)
		must(p.T, os.Chtimes(filepath.Join(p.box.dir, path), time.Time{}, time.Now().Add(-time.Duration(p.rand.IntN(1e9)))))
	case kind == 3 && len(made) > 0:
		target := pick(p.rand, made)
		p.Log("delete", target)
		for _, path := range []string{target, target + ".1"} {
			if _, err := os.Stat(filepath.Join(p.box.dir, path)); err == nil {
				must(p.T, os.RemoveAll(filepath.Join(p.box.dir, path)))
				delete(p.made, target)
			}
		}
	case kind == 4:
		p.addSample()
		p.Log("add", p.samples[len(p.samples)-1])
		changed = []string{"in/" + strings.Split(p.samples[len(p.samples)-1], ",")[0]}
	case kind == 5 && len(p.samples) > 1:
		p.Log("remove", sample)
		p.samples = slices.DeleteFunc(p.samples, func(row string) bool { return strings.HasPrefix(row, sample+",") })
	case kind == 6:
		p.Log("set the parameter")
		p.param = 1 - p.param
	default:
		s := pick(p.rand, p.stages)
		p.Log("change the command of", s.name)
		s.recipe = 1 - s.recipe
	}
	p.save(p.box.dir, changed...)
}

// jobfan runs the pipeline in a directory, and returns its stdout, all that it said, and whether it succeeded.
func (p *project) jobfan(box sandbox, witness string, flags ...string) (stdout, stderr string, ok bool) {
	cmd := box.command(slices.Concat([]string{"pipeline", "--dir", p.home, "--set", "level=" + strconv.Itoa(p.param)}, flags, []string{"p.yaml"})...)
	var said strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, "WITNESS="+witness), &said
	out, err := cmd.Output()
	return string(out), said.String(), err == nil
}

// foretold returns the targets that --explain names, and the stages of which it cannot tell.
func (p *project) foretold() map[string]bool {
	stdout, stderr, ok := p.jobfan(p.box, p.witness, "--explain", "--json")
	if !ok {
		p.Fatalf("--explain failed:\n%s\n%s", stderr, p.sources["p.yaml"])
	}
	all := map[string]bool{}
	for line := range strings.Lines(stdout) {
		var task struct {
			Stage   string
			Command []string
		}
		if must(p.T, json.Unmarshal([]byte(line), &task)); len(task.Command) == 0 {
			all[task.Stage] = true
		} else {
			all[task.Command[4]] = true
		}
	}
	return all
}

// disturb has a run fail or crash, now and then, at a task that has to run.
func (p *project) disturb() {
	foretold := p.foretold()
	targets := slices.DeleteFunc(slices.Sorted(maps.Keys(foretold)), func(name string) bool { return !strings.Contains(name, "/") })
	fault := pick(p.rand, []string{"fail", "crash", ""})
	if fault == "" || len(targets) == 0 {
		return
	}
	mark := filepath.Join(p.witness, fault+"."+strings.ReplaceAll(pick(p.rand, targets), "/", "_"))
	p.Log(filepath.Base(mark))
	must(p.T, os.WriteFile(mark, nil, 0o644))
	_, stderr, _ := p.jobfan(p.box, p.witness)
	p.Log(stderr)
	must(p.T, os.RemoveAll(mark))
	if fault == "crash" {
		p.box.output("cancel", "--dir", p.home, "p.yaml") // which returns once the tasks are gone
	}
	p.readLog(nil)
	if fault == "crash" { // a task may have begun before its log says so, or ended before the record does
		maps.DeleteFunc(p.made, func(target, _ string) bool { return foretold[target] || foretold[filepath.Dir(target)] })
	}
	if p.rand.IntN(2) == 0 {
		p.edit()
	}
}

// readLog returns the targets of the tasks that have started since the last call. It checks each against what was foretold, unless that is nil.
func (p *project) readLog(foretold map[string]bool) (ran []string) {
	log, _ := os.ReadFile(filepath.Join(p.witness, "log"))
	began, remade, needed := map[string]string{}, []string(nil), false
	for line := range strings.Lines(string(log[p.logRead:])) {
		words := strings.Fields(line)
		target := words[1]
		name, _, _ := strings.Cut(target, "/")
		switch words[0] {
		case "read-half":
			p.Errorf("%s has read a half-written file", target)
		case "done":
			p.made[target] = began[target]
		default:
			stage := p.stages[slices.IndexFunc(p.stages, func(s *randomStage) bool { return s.name == name })]
			switch same := p.made[target] == words[2]; {
			case began[target] != "":
				p.Errorf("%s has run twice", target)
			case foretold != nil && !foretold[target] && !foretold[name]:
				p.Errorf("%s has run, and --explain had only %v", target, foretold)
			case same && stage.temporary:
				remade = append(remade, target)
			case same:
				p.Errorf("%s has run, though it was up to date", target)
			default:
				needed = true
			}
			began[target], ran = words[2], append(ran, target)
			delete(p.made, target)
		}
	}
	if len(remade) > 0 && !needed && foretold != nil {
		p.Errorf("%v were made again for no reader", remade)
	}
	p.logRead = len(log)
	return ran
}

func (p *project) runAndCheck() {
	before := stampsIn(p.T, p.box.dir)
	foretold := p.foretold()
	if !maps.Equal(before, stampsIn(p.T, p.box.dir)) {
		p.Error("--explain has changed files")
	}
	_, stderr, ok := p.jobfan(p.box, p.witness)
	if p.Log(stderr); !ok {
		p.Error("the run has failed")
	}
	ran := p.readLog(foretold)

	fresh := newSandbox(p.T)
	p.save(fresh.dir, slices.Collect(maps.Keys(p.sources))...)
	if _, stderr, ok := p.jobfan(fresh, p.TempDir()); !ok {
		p.Error("the run from nothing has failed:", stderr)
	}
	got, want, after := filesIn(p.T, p.box.dir), filesIn(p.T, fresh.dir), stampsIn(p.T, p.box.dir)
	for path, content := range want {
		if got[path] != content {
			p.Errorf("%s holds %q, and after a run from nothing %q", path, got[path], content)
		}
	}
	for path := range got {
		if _, wanted := want[path]; !wanted && (before[path] != after[path] || !strings.Contains(stderr, "no task writes")) {
			p.Errorf("%s is there, and nothing is said of it", path)
		}
	}
	for path := range p.sources {
		if before[path] != after[path] {
			p.Errorf("the user's %s has been touched", path)
		}
	}
	if again := p.foretold(); len(again) > 0 {
		p.Errorf("after a success, %v would run", again)
	}
	if p.Failed() {
		p.Fatalf("these have run: %v\n%s", ran, p.sources["p.yaml"])
	}
}

// filesIn returns the content of each file below dir.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	for path := range stampsIn(t, dir) {
		files[path] = readText(t, filepath.Join(dir, path))
	}
	return files
}

// stampsIn returns the size and time of each file below dir.
func stampsIn(t *testing.T, dir string) map[string]string {
	stamps := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			stamps[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
		return err
	}))
	return stamps
}

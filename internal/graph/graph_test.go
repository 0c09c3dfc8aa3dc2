package graph_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/graph"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
	_ "github.com/jobfan/jobfan/local"
)

// foretell returns the commands of a pipeline that has never run. It has one stage to a line, from line 4.
func foretell(t *testing.T, wishes record.Wishes, stages ...string) (string, error) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"s.csv": "sample,lane,mem,note\na,1,,it's\nb,1,2G,x\na,2,,y\n", "in/a": "", "in/b": "", "bad.csv": "p\n1\n",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	text := "version: 2\nparams: {p: 'x y'}\nstages:\n- {" + strings.Join(stages, "}\n- {") + "}\n"
	file, err := pipeline.Load("f", []byte(text), pipeline.Options{Wishes: wishes})
	if err != nil {
		return "", err
	}
	var plans []graph.Stage
	for _, s := range file.Stages {
		plans = append(plans, *s.ForCoordinator().Plan)
	}
	opts := graph.Options{Until: string(wishes.Until)}
	for _, text := range wishes.Redo {
		opts.Redo = append(opts.Redo, string(text))
	}
	g, err := graph.Explain(t.Context(), plans, func() (*graph.Past, error) { return graph.ReadPast(nil) }, opts)
	if err != nil {
		return "", err
	}
	var lines []string
	for f := range g.Forecasts {
		if task := f.Task(); len(task.Args) > 0 {
			lines = append(lines, input.CommandLine(task.Args))
		} else {
			lines = append(lines, f.Stage+"? "+strings.Join(task.Labels, " "))
		}
	}
	return strings.Join(lines, "; "), nil
}

const lanes = `name: l, table: s.csv, writes: {bam: "{sample}.{lane}", bai: "{sample}.{lane}.i"}, command: [l, "{out.bam}"]`

func TestTasks(t *testing.T) {
	for want, stages := range map[string][]string{
		`e a 'x y' --l=1 --l=2; e b 'x y' --l=1`:               {`name: a, table: s.csv, group-by: sample, command: [e, "{sample}", "{p}", "--l={lane}"]`},
		`e 4G; e 2G; e 4G`:                                     {`name: a, table: s.csv, command: [e, "{mem:-4G}"]`},
		`e 'it'\''s' y > a.o; e x > b.o`:                       {`name: a, table: s.csv, group-by: [sample], writes: "{sample}.o", shell: "e {note} > {out}"`},
		`e '-x y' 1; e '-x y' 2`:                               {`name: a, range: 1-2, command: [e, "-{p}"]`},
		`l a.1; l b.1; l a.2; e a.1 a.1.i b.1 b.1.i a.2 a.2.i`: {lanes, `name: a, from: l, gather: true, command: [e]`},
		`l a.1; l b.1; l a.2; e a a.1.i a.2.i; e b b.1.i`:      {lanes, `name: a, from: l, group-by: sample, command: [e, "{sample}", "{from.bai}"]`},
		`t 1; e 1.x 1; e 1.y 1`:                                {`name: t, range: 1, writes: ["{}.x", "{}.y"], command: [t, "{}"]`, `name: a, from: t, scatter: true, command: [e, "{}", "{1}"]`},
		`t; e o q; e o r`:                                      {`name: t, writes: o, command: [t]`, `name: a, from: t, inputs: [q, r], command: [e, "{}", "{1}"]`},
		`t in/c; e in/a in/b in/c`:                             {`name: t, writes: in/c, command: [t, "{out}"]`, `name: a, glob: "in/*", needs: [], gather: true, command: [e]`},
		`t 1; t 2; a? 1; a? 2; b? `:                            {`name: t, range: 1-2, writes: "{}.*", command: [t, "{}"]`, `name: a, from: t, scatter: true, writes: "o/{}", command: [e]`, `name: b, from: a, gather: true, command: [e]`},
		`t; a? `:                                               {`name: t, writes: new.csv, command: [t]`, `name: a, table: new.csv, needs: [], command: [e, "{x}"]`},
		`e 1 2 1.o 2.o; e 3 3.o`:                               {`name: a, range: 1-3, max-args: 2, writes: "{}.o", command: [e, "{}", "{out}"]`},
		`t; awk '{print}' d/x`:                                 {`name: t, writes: d/, command: [t]`, `name: a, reads: d/x, command: [awk, "{{print}}", d/x]`},
	} {
		if got, err := foretell(t, record.Wishes{}, stages...); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", stages, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for want, stages := range map[string][]string{
		`f:4: in the stage a: the tasks for the inputs ["a" "1" "" "it's"] and ["a" "2" "" "y"] both write a.o`: {`name: a, table: s.csv, writes: "{sample}.o", command: [e]`},
		"f:5: in the stage b: a task of it and one of the stage a (f:4) both write o":                           {`name: a, writes: o, command: [e]`, `name: b, writes: ./x/../o, command: [e]`},
		"write d, and d/x inside it":                             {`name: a, writes: d/, command: [e]`, `name: b, writes: d/x, command: [e]`},
		"write e, and e/x/y inside it":                           {`name: a, writes: e/x/y, command: [e]`, `name: b, writes: e/, command: [e]`},
		"cycle: b reads x, which a writes, and a reads y":        {`name: a, reads: y, writes: x, command: [e]`, `name: b, reads: x, writes: y, command: [e]`},
		"b waits for a, and a reads y, which b writes; a stage":  {`name: a, reads: y, command: [e]`, `name: b, writes: y, command: [e]`},
		"f:5: in the stage b: it reads in/c, which is missing":   {`name: a, command: [e]`, `name: b, inputs: [a, c], reads: "in/{}", command: [e]`},
		"{} stands for an input, and there is none":              {`name: a, reads: s.csv, shell: "e {}"`},
		"which declares none":                                    {`name: a, command: [e]`, `name: b, from: a, shell: "e {}"`},
		`no key "output"; use writes`:                            {`name: a, output: x, command: [e]`},
		"reads takes no pattern":                                 {`name: a, reads: "in/*", command: [e]`},
		"it reads the directory in and writes in/c into it":      {`name: a, reads: in/, writes: in/c, command: [e]`},
		"f:5: in the stage b: {smaple} names no column":          {`name: a, command: [e]`, `name: b, table: s.csv, command: [e, "{smaple}"]`},
		"{q} names no parameter":                                 {`name: a, command: [e, "{q}"]`},
		"p is both a parameter and a column":                     {`name: a, table: bad.csv, command: [e]`},
		"{out} is what the task writes":                          {`name: a, command: [e, "{out}"]`},
		"{from.sam} names no written file; there is {from}":      {lanes, `name: a, from: l, command: [e, "{from.sam}"]`},
		"there is room for one file where {} stands for 2":       {lanes, `name: a, from: l, shell: "e < {}"`},
		`room for one value of {lane}, and the inputs of a task`: {`name: a, table: s.csv, group-by: sample, writes: "{sample}{lane}", command: [e]`},
		"room for one value of {note}":                           {`name: a, table: s.csv, group-by: sample, shell: "e > {note}"`},
		"{lane} has no one value":                                {lanes, `name: a, from: l, group-by: sample, command: [e]`, `name: b, from: a, command: [e, "{lane}"]`},
		"group-by smaple names no column":                        {`name: a, table: s.csv, group-by: smaple, command: [e]`},
		"{mem} is empty for the input":                           {`name: a, table: s.csv, writes: "d/{mem}", command: [e]`},
		"must be known before its task starts":                   {`name: a, writes: "o{#}", command: [e]`},
		`for the input ["a" "1" "" "it's"]`:                      {`name: a, table: s.csv, job-resources: {mem: "{note}"}, command: [e]`},
		"no file matches x*":                                     {`name: a, glob: "x*", command: [e]`},
		"move this stage above that one":                         {`name: a, table: s.csv, command: [e]`, `name: b, needs: [], writes: s.csv, command: [e]`},
		`f:4: there is no stage "z"`:                             {`name: a, from: z, command: [e]`},
		"name that stage with from":                              {`name: a, scatter: true, command: [e]`},
		"temporary is about the files":                           {`name: a, temporary: true, command: [e]`},
		"put text that holds them in quotes":                     {`name: a, reads: {p}, command: [e]`},
	} {
		if _, err := foretell(t, record.Wishes{}, stages...); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", stages, err, want)
		}
	}
}

func TestMistakenWishes(t *testing.T) {
	for want, wishes := range map[string]record.Wishes{
		`no parameter "pp"`:             {Set: []record.Text{"pp=1"}},
		"write NAME=VALUE":              {Set: []record.Text{"p"}},
		`--until: there is no stage "z`: {Until: "z"},
		`--redo: there is no stage "z`:  {Redo: []record.Text{"z:sample=a"}},
		`there is no column "x"`:        {Redo: []record.Text{"l:x=a"}},
		`no input has "z" in sample`:    {Redo: []record.Text{"l:sample=z"}},
		"STAGE:column=value":            {Redo: []record.Text{"l:a"}},
	} {
		if _, err := foretell(t, wishes, lanes); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v\n got %v\nwant %s", wishes, err, want)
		}
	}
}

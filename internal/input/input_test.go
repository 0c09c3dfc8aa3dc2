package input

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

func collect(spec Spec) (tasks []executor.Task, err error) {
	seq, err := spec.Open()
	if err != nil {
		return nil, err
	}
	for task, err := range seq {
		if err != nil {
			return tasks, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func mustTasks(t rapid.TB, spec Spec) []executor.Task {
	t.Helper()
	tasks, err := collect(spec)
	if err != nil {
		t.Fatal(err)
	}
	return tasks
}

// show writes the arguments after the program, with | between them and ; between tasks.
func show(tasks []executor.Task) string {
	var lines []string
	for _, task := range tasks {
		lines = append(lines, strings.Join(latebound.FillAll(task.Args[1:], 7, 3), "|"))
	}
	return strings.Join(lines, ";")
}

func wantUsageError(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a usage error with %q", err, want)
	}
}

// wantRefusal checks that the fault is found before any task is made.
func wantRefusal(t *testing.T, spec Spec, want string) {
	t.Helper()
	_, err := spec.Open()
	wantUsageError(t, err, want)
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// openPipe returns a pipe that holds a short content and has not ended.
func openPipe(t *testing.T, content string) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	if _, err := w.WriteString(content); err != nil {
		t.Fatal(err)
	}
	return r, w
}

func endedPipe(t *testing.T, content string) *os.File {
	t.Helper()
	r, w := openPipe(t, content)
	w.Close()
	return r
}

// line makes the spec for a command line whose words are separated by spaces.
func line(t *testing.T, text string) Spec {
	t.Helper()
	command, sources, err := Split(strings.Fields(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return Spec{Command: command, Sources: sources}
}

func TestPlaceholders(t *testing.T) {
	for text, want := range map[string]string{
		"e ::: a b":                                  "a;b",
		"e {} ::: a{} b{#}":                          "a{};b{#}",
		"e {.} {/} {//} {/.} ::: d.x/a.tar.gz":       "d.x/a.tar|a.tar.gz|d.x|a.tar",
		"e {.} {/} {//} ::: d.x/a /a a/../b/ a /":    "d.x/a|a|d.x;/a|a|/;a/../b/||a/..;a|a|.;/||/",
		"e {#} {%} ::: a":                            "7|3",
		"e A{12} {0} {} ::: f":                       "A{12}|{0}|f",
		"e {{1}} {{}} {{#}} {{12}} {{{.}}} {} ::: f": "{1}|{}|{#}|{{12}}|{{.}}|f",
		"e ${} ${1} {print} {a,b} {{.Name}} ::: f":   "${}|${1}|{print}|{a,b}|{{.Name}}|f",
		"e {{1}} {#}":                                "{1}|7",
		"e ::: a b ::: c d":                          "a|c;a|d;b|c;b|d",
		"e {2.}-{1} x{}y ::: a ::: b.c":              "b-a|xa b.cy",
		"e ::: a b :::+ c d :::+ e f ::: 1 2":        "a|c|e|1;a|c|e|2;b|d|f|1;b|d|f|2",
		"e ::: 1 2 ::: a b :::+ c d":                 "1|a|c;1|b|d;2|a|c;2|b|d",
		"e ::: a b :::":                              "",
	} {
		if got := show(mustTasks(t, line(t, text))); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestSeveralInputsToATask(t *testing.T) {
	for text, want := range map[string]string{
		"e ::: a b c":                     "a|b;c",
		"e -i{} . {} {#} ::: a b":         "-ia|-ib|.|a|b|7",
		"e {1}={2} {} ::: a b :::+ c d":   "a=c|b=d|a|c|b|d",
		"e {/.} ::: x/a.c x/b.c x/c.c y/": "a|b;c|",
	} {
		spec := line(t, text)
		spec.PerTask = 2
		if got := show(mustTasks(t, spec)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestEnvDirAndResources(t *testing.T) {
	table := Table(writeFile(t, "t.csv", "name,mem\na,4G\n"))
	for _, c := range []struct {
		spec Spec
		want executor.Task
	}{
		{
			Spec{Env: []string{"N={name}", "K=v"}, Dir: "out/{name}", Resources: map[string]string{"mem": "{mem}", "time": "5"}, Sources: []Source{table}},
			executor.Task{Args: []string{"e"}, Env: []string{"N=a", "K=v"}, Dir: "out/a", Resources: map[string]string{"mem": "4G"}, Labels: []string{"a", "4G"}},
		}, {
			Spec{Env: []string{"GPU={%}"}, Resources: map[string]string{"mem": "{}G"}, Sources: []Source{Words("2")}},
			executor.Task{Args: []string{"e", "2"}, Env: []string{"GPU=" + latebound.Slot}, Resources: map[string]string{"mem": "2G"}, Labels: []string{"2"}},
		}, {
			Spec{Env: []string{"F=in/{}"}, PerTask: 2, Sources: []Source{Words("a", "b")}},
			executor.Task{Args: []string{"e"}, Env: []string{"F=in/a in/b"}, Labels: []string{"a", "b"}},
		},
	} {
		c.spec.Command = []string{"e"}
		if got := mustTasks(t, c.spec); !reflect.DeepEqual(got, []executor.Task{c.want}) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	_, err := collect(Spec{Command: []string{"e"}, Dir: "{}", Sources: []Source{Words("")}})
	wantUsageError(t, err, "is empty")
}

func TestHasPlaceholder(t *testing.T) {
	for text, want := range map[string]bool{
		"{}": true, "{2.}G": true, "{mem}": true, "{Peak Memory}": true, "{#}": true, "{{}}": true,
		"4G": false, "${mem}": false, "{a,b}": false, "{": false,
	} {
		if HasPlaceholder(text) != want {
			t.Errorf("HasPlaceholder(%q) is not %v", text, want)
		}
	}
}

func TestSlips(t *testing.T) {
	e, a := []string{"e"}, []Source{Words("a")}
	for want, spec := range map[string]Spec{
		"holds |":                        line(t, "cat {} | wc ::: a"),
		"holds >":                        line(t, "cat > x ::: a"),
		"holds &&":                       line(t, "a && b"),
		"Perl":                           line(t, "echo {= s/a/b/ =} ::: a"),
		"it has 1 and the ::: list befo": line(t, "e ::: a b :::+ c"),
		"there is none":                  line(t, "e :::+ c"),
		"there is no command":            {Sources: a},
		`no program is named "gzip {}"`:  {Command: []string{"gzip {}"}, Sources: a},
		"KEY=VALUE":                      {Command: e, Env: []string{"K"}},
		"holds a NUL":                    {Command: e, Sources: []Source{Words("a\x00#")}},
		`"missing": no such file`:        {Command: e, Sources: []Source{Lines("missing", false)}},
		"it is a directory":              {Command: e, Sources: []Source{Table(".")}},
		"there is no stdin":              {Command: e, Sources: []Source{Lines("-", false)}},
		"only one of the sources":        {Command: e, Sources: []Source{Lines("-", false), Table("-")}},
		"one directory":                  {Command: e, Dir: "{}", PerTask: 2, Sources: a},
		"needs --table":                  {Command: e, Resources: map[string]string{"mem": "{mem}"}, Sources: a},
		"only when a task starts":        {Command: e, Resources: map[string]string{"mem": "{#}G"}, Sources: a},
	} {
		t.Run(want, func(t *testing.T) { wantRefusal(t, spec, want) })
	}
	program := writeFile(t, "my program", "")
	mustTasks(t, Spec{Command: []string{program}})
	mustTasks(t, Spec{Command: []string{"./my program"}, Dir: filepath.Dir(program)})
}

func TestSplit(t *testing.T) {
	isFlag := func(name string) bool { return name == "jobs" }
	for text, want := range map[string]string{"e :::: f": "--input FILE", "e ::: a --jobs=2": "--jobs comes after :::"} {
		_, _, err := Split(strings.Fields(text), isFlag)
		wantUsageError(t, err, want)
	}
	command, sources, err := Split(strings.Fields("e --jobs ::: --other -j"), isFlag)
	if got := show(mustTasks(t, Spec{Command: command, Sources: sources})); err != nil || got != "--jobs|--other;--jobs|-j" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRange(t *testing.T) {
	for text, want := range map[string]string{
		"1-3": "1;2;3", "5": "5", "0-25:10": "0;10;20", "098-100": "098;099;100", "9-10": "9;10", "1,5-6": "1;5;6",
	} {
		source, err := Range(text)
		if got := show(mustTasks(t, Spec{Command: []string{"e"}, Sources: []Source{source}})); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a range", "1..3": "not a range", "1-99999999999999999999": "15 digits", "3-1": "backwards", "1-3:0": "step of 0",
	} {
		_, err := Range(text)
		wantUsageError(t, err, want)
	}
}

func TestDefaultSource(t *testing.T) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	terminal, err := os.Open("/dev/ptmx")
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	for _, c := range []struct {
		text  string
		stdin *os.File
		want  []string
	}{
		{"e x", nil, []string{"e x"}},
		{"e {}", nil, []string{"e {}"}},
		{"e x {2} {{}}", null, []string{"e x {2} {}"}},
		{"e x", terminal, []string{"e x"}},
		{"e {}", null, nil},
		{"e x", endedPipe(t, ""), nil},
		{"e x", endedPipe(t, "a\nb\n"), []string{"e x a", "e x b"}},
	} {
		spec := line(t, c.text)
		spec.Stdin = c.stdin
		var got []string
		for _, task := range mustTasks(t, spec) {
			got = append(got, strings.Join(task.Args, " "))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestLists(t *testing.T) {
	for _, c := range []struct {
		content string
		nul     bool
		want    string
		warns   bool
	}{
		{content: "a\n\n \t\n b\nc", want: "a; b;c"},
		{content: "\xef\xbb\xbfa\r\nb\r\n", want: "a;b"},
		{content: "a\rb\r", want: "a;b"},
		{content: "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", want: "é;b"},
		{content: "\xfe\xff\x00\xe9\x00\n\x00b", want: "é;b"},
		{content: "caf\xe9\n\xff\n", want: "caf\xe9;\xff"},
		{content: "a\rb\nc \n", want: "a\rb;c ", warns: true},
		{content: "\xef\xbb\xbfa\r\n\x00\x00b", nul: true, want: "\xef\xbb\xbfa\r\n;;b"},
	} {
		for _, spec := range []Spec{
			{Sources: []Source{Lines(writeFile(t, "list", c.content), c.nul)}},
			{Stdin: endedPipe(t, c.content), Nul: c.nul},
		} {
			var warnings []string
			spec.Command, spec.Warn = []string{"e"}, func(m string) { warnings = append(warnings, m) }
			if got := show(mustTasks(t, spec)); got != c.want || (len(warnings) == 1) != c.warns {
				t.Errorf("%q: got %q and the warnings %q, want %q", c.content, got, warnings, c.want)
			}
		}
	}
	for want, content := range map[string]string{
		"line 2 holds a NUL: if NULs separate the inputs, as from find -print0, add -0": "a\nb\x00c\x00",
		"line 2 is longer than the limit of 1 MiB":                                      "a\n" + strings.Repeat("x", maxLine+1),
	} {
		wantRefusal(t, Spec{Command: []string{"e"}, Sources: []Source{Lines(writeFile(t, "list", content), false)}}, want)
	}
	long := writeFile(t, "list", strings.Repeat(strings.Repeat("x", 999)+"\r", 3000))
	if n := len(mustTasks(t, Spec{Command: []string{"e"}, Sources: []Source{Lines(long, false)}})); n != 3000 {
		t.Errorf("a long list with CR line ends made %d tasks, want 3000", n)
	}
}

func TestAnyInputSurvivesAList(t *testing.T) {
	path := writeFile(t, "list", "")
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(anyInput, 1, 5).Draw(t, "values")
		if err := os.WriteFile(path, []byte(strings.Join(values, "\x00")+"\x00"), 0o600); err != nil {
			t.Fatal(err)
		}
		task := mustTasks(t, Spec{Command: []string{"e"}, Sources: []Source{Lines(path, true)}, PerTask: 5})[0]
		if !slices.Equal(task.Args[1:], values) || !slices.Equal(task.Labels, values) {
			t.Fatalf("got %q", task)
		}
	})
}

// Each of these would hang, or use up the memory, if it read ahead.
func TestTasksComeBeforeTheInputEnds(t *testing.T) {
	huge, err := Range("1-999999999999999")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		word, content string
		sources       []Source
		want          string
	}{
		{"{}", "a\n", nil, "a"},
		{"{}", "a\x00", []Source{Lines("-", true), huge}, "a|1"},
		{"{}", "", []Source{huge, huge}, "1|1"},
		{"{y}", "Title\nx,y\r1,2\r", []Source{Table("-")}, "2"},
		{"{}", "x,y\n1,2\n", []Source{Table("-")}, "1|2"},
		{"{x}", "x\n1\n", []Source{Table("-")}, "1"},
		{"{x}", "{\"x\":1}\n", []Source{Table("-")}, "1"},
	} {
		stdin, _ := openPipe(t, c.content)
		tasks, err := Spec{Command: []string{"e", c.word}, Sources: c.sources, Stdin: stdin}.Open()
		if err != nil {
			t.Fatal(err)
		}
		next, stop := iter.Pull2(tasks)
		task, err, _ := next()
		stop()
		if err != nil || show([]executor.Task{task}) != c.want {
			t.Errorf("%q: got %q, %v, want %q", c.content, task.Args, err, c.want)
		}
	}
}

func TestPipeOfAnotherLengthThanItsPair(t *testing.T) {
	for content, want := range map[string]string{"a\n": "stdin before it has 1", "a\nb\nc\n": "stdin before it has more"} {
		spec := line(t, "e :::+ x y")
		spec.Stdin, spec.Sources = endedPipe(t, content), append([]Source{Lines("-", false)}, spec.Sources...)
		_, err := collect(spec)
		wantUsageError(t, err, want)
	}
}

func TestLaterSourceIsHeldUpToALimit(t *testing.T) {
	spec := Spec{Command: []string{"e"}, Sources: []Source{Words("1", "2"), Lines("-", false)}, Stdin: endedPipe(t, "a\nb\n")}
	if got := show(mustTasks(t, spec)); got != "1|a;1|b;2|a;2|b" {
		t.Errorf("got %q", got)
	}
	r, w := openPipe(t, "")
	go func() {
		for err := error(nil); err == nil; { // until the pipe is closed
			_, err = fmt.Fprintf(w, "%060000d\n", 0)
		}
	}()
	spec.Stdin = r
	wantRefusal(t, spec, "64 MiB at most")
}

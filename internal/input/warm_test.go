package input

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

func TestWarmData(t *testing.T) {
	csv := Table(writeFile(t, "t.csv", "id,name\n007,\"a \"\"<b>\"\n8,\n"))
	jsonl := Table(writeFile(t, "t.jsonl", `{"n":1.50,"s":"1"}`+"\n"+`{"n":null,"more":[true]}`+"\n"))
	for want, spec := range map[string]Spec{
		`"a" "1"`:               {Sources: []Source{Words("a", "1")}},
		`"a" "b"`:               {Sources: []Source{Lines(writeFile(t, "l", "a\r\nb\n"), false)}},
		`["a","b"] ["c"]`:       {Sources: []Source{Words("a", "b", "c")}, PerTask: 2},
		`["a"]`:                 {Sources: []Source{Words("a")}, PerTask: 1},
		`["a","x"] ["b","x"]`:   {Sources: []Source{Words("a", "b"), Words("x")}},
		`[["a","x"],["b","x"]]`: {Sources: []Source{Words("a", "b"), Words("x")}, PerTask: 2},
		`{"id":"007","name":"a \"<b>"} {"id":"8","name":""}`:      {Sources: []Source{csv}},
		`["x",{"n":1.50,"s":"1"}] ["x",{"n":null,"more":[true]}]`: {Sources: []Source{Words("x"), jsonl}},
		`[{"n":1.50,"s":"1"},"x"] [{"n":null,"more":[true]},"x"]`: {Sources: []Source{jsonl, Words("x")}},
	} {
		spec.Command, spec.Warm = []string{"worker", "{%}", "{{}}"}, true
		var got []string
		for _, task := range mustTasks(t, spec) {
			got = append(got, string(task.Input.(json.RawMessage)))
			if !slices.Equal(task.Args, []string{"worker", latebound.Slot, "{}"}) {
				t.Errorf("%s: the worker is %q", want, task.Args)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := mustTasks(t, Spec{Command: []string{"w"}, Warm: true, Sources: []Source{csv}})[1].Labels; !slices.Equal(got, []string{"8", ""}) {
		t.Errorf("the labels of a row are %q", got)
	}
}

func TestWarmDataIsUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := strings.ReplaceAll(rapid.String().Draw(t, "input"), "\x00", "")
		var got string
		task := mustTasks(t, Spec{Command: []string{"w"}, Warm: true, Sources: []Source{Words(want)}})[0]
		if err := json.Unmarshal(task.Input.(json.RawMessage), &got); err != nil || got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestWarmRefusals(t *testing.T) {
	w, one := []string{"w"}, []Source{Words("a")}
	for want, spec := range map[string]Spec{
		"so {} has no value":    {Command: []string{"w", "{}"}, Sources: one},
		"so {#} has no value":   {Command: []string{"w >{#}"}, Shell: true, Sources: one},
		"so {/} has no value":   {Command: w, Env: []string{"A={/}"}, Sources: one},
		"so {id} has no value":  {Command: w, Dir: "{id}", Sources: []Source{Table(writeFile(t, "t.csv", "id,b\n1,2\n"))}},
		`"a\xff", which is not`: {Command: w, Sources: []Source{Words("a\xff")}},
		`"b\xff", which is not`: {Command: w, Sources: []Source{Lines(writeFile(t, "l", "a\nb\xff\n"), false)}},
		"there is no command":   {Shell: true, Sources: one},
		"there is no input":     {Command: w},
	} {
		spec.Warm = true
		wantRefusal(t, spec, want)
	}
}

func TestTaskLineCutsAnInputBetweenCharacters(t *testing.T) {
	task := executor.Task{Func: "f", Input: json.RawMessage(`"` + strings.Repeat("é", 600) + `"`)}
	if got, want := TaskLine(task), `f("`+strings.Repeat("é", 499)+"...)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

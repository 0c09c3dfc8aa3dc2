package pipeline

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/text/usage"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, can still ask for another seed.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func stagesIn(text string) ([]*Stage, error) {
	f, err := parse("f", []byte(text), []string{"jobs", "job-resources"}, nil)
	if err != nil {
		return nil, err
	}
	return f.Stages, nil
}

// file returns a pipeline whose stages have these keys, one stage to a line from line 2.
func file(stages ...string) string {
	return "stages:\n- {" + strings.Join(stages, "}\n- {") + "}\n"
}

// show writes stages on one line.
func show(stages []*Stage) string {
	var shown []string
	for _, s := range stages {
		words := []string{fmt.Sprintf("%d:%s %v %q", s.Line, s.Name, s.Needs, s.Command)}
		if s.Shell {
			words = append(words, "shell")
		}
		if s.AllowFailures {
			words = append(words, "allow-failures")
		}
		for _, p := range s.keys {
			words = append(words, p.Key)
		}
		shown = append(shown, strings.Join(words, " "))
	}
	return strings.Join(shown, "; ")
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"words stay as typed", "stages:\n- name: a\n  command: [x, 007, 1:30:00, '{}']", `2:a [] ["x" "007" "1:30:00" "{}"]`},
		{"a stage follows the one before", file("name: a, command: x", "name: b, command: y"), `2:a [] ["x"]; 3:b [a] ["y"]`},
		{"needs may point down", file("name: a, command: x, needs: b", "name: b, command: y, needs: []"), `2:a [b] ["x"]; 3:b [] ["y"]`},
		{"accents", file("name: e\u0301, command: x", "name: b, command: y, needs: [\u00e9]"), `2:é [] ["x"]; 3:b [é] ["y"]`},
		{"other keys keep their order", file("name: a, jobs: 2, command: x, glob: y, job_resources: z, inputs: [1]"), `2:a [] ["x"] jobs glob job_resources inputs`},
		{"a switch", file("name: a, command: x, allow_failures: yes"), `2:a [] ["x"] allow-failures`},
		{"an anchor", "x-all: &all {command: x, jobs: 1}\n" + file("name: a, <<: *all"), `3:a [] ["x"] jobs`},
		{"a script", "stages:\n- name: a\n  shell: |\n    cat <<E\n    x\n    E\n\n", `2:a [] ["cat <<E\nx\nE"] shell`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if stages, err := stagesIn(c.text); err != nil || show(stages) != c.want {
				t.Errorf("got %s, %v, want %s", show(stages), err, c.want)
			}
		})
	}
}

func TestParseNamesEachMistakeAndItsLine(t *testing.T) {
	const a = "name: a, command: x"
	for _, c := range []struct{ text, want string }{
		{"", `f:1: a pipeline is "stages:"`},
		{"x-a: 1\nstages: []", `f:2: a pipeline is "stages:"`},
		{"stage: []", `f:1: there is no key "stage"; did you mean stages?`},
		{file(a) + "jobs: 2", "f:3: jobs belongs to a stage"},
		{"stages:\n- a", "f:2: a stage is a set of keys"},
		{file("command: x"), "f:2: this stage has no name"},
		{file("name: [a], command: x"), "f:2: name is a list"},
		{file(a, a), `f:3: the stage on line 2 is named "a" too`},
		{file("name: a, shell: ' '"), "f:2: the stage a has nothing to run"},
		{file(a + ", shell: y"), "f:2: the stage a has both command and shell"},
		{file("name: a, command: x y"), "f:2: command is a list of words"},
		{file("name: a, command: [[x]]"), "f:2: this value of command is a list"},
		{file(a + ", jbos: 1"), `f:2: there is no key "jbos"; did you mean jobs?`},
		{file(a + ", allow-failures: maybe"), `f:2: allow-failures "maybe": want true or false`},
		{"stages:\n- name: a\n  needs:\n  command: x", "f:3: needs has no value"},
		{"stages:\n- name: a\n  command: x\n  needs: other", `f:4: there is no stage "other"; there is only a`},
		{file(a + ", needs: a"), "f:2: the stages wait for each other: a needs a;"},
		{file(a+", needs: b", "name: b, command: x"), "f:3: the stages wait for each other: a needs b needs a;"},
	} {
		if _, err := stagesIn(c.text); !errors.Is(err, usage.Err) || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

// canAllRun reports whether some order runs each stage after all that it needs.
func canAllRun(stages []*Stage) bool {
	done := map[string]bool{}
	for range stages {
		for _, s := range stages {
			if !slices.ContainsFunc(s.Needs, func(need string) bool { return !done[need] }) {
				done[s.Name] = true
			}
		}
	}
	return len(done) == len(stages)
}

func TestNeedsAreAcceptedExactlyIfTheyHaveNoCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e"}[:rapid.IntRange(1, 5).Draw(t, "stages")]
		var keys []string
		var want []*Stage
		for i, name := range names {
			needs, written := names[max(i-1, 0):i], ""
			if rapid.Bool().Draw(t, "has needs") {
				needs = rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, "needs")
				written = ", needs: [" + strings.Join(needs, ", ") + "]"
			}
			keys = append(keys, "command: x, name: "+name+written)
			want = append(want, &Stage{Name: name, Line: i + 2, Needs: needs, Command: []string{"x"}})
		}
		got, err := stagesIn(file(keys...))
		if (err == nil) != canAllRun(want) || err == nil && show(got) != show(want) {
			t.Fatalf("%s gave %s, %v", file(keys...), show(got), err)
		}
	})
}

func TestAnyEditGivesStagesThatCanRunOrALine(t *testing.T) {
	const whole = "x-a: &x {jobs: 1}\nstages:\n- name: a\n  command: [x, y]\n- name: b\n  <<: *x\n  needs: [a]\n  shell: |\n    cat <<E\n    x\t\n    E\n"
	pieces := rapid.SampledFrom([]string{"", "a", "b", " ", "\t", "\n", "- ", ": ", "[", "]", "{}", `"`, "~", "*x", "$(", "needs: b\n  ", "\xff"})
	form := regexp.MustCompile(`^f:[1-9]\d*: `)
	rapid.Check(t, func(t *rapid.T) {
		text := whole
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			from := rapid.IntRange(0, len(text)).Draw(t, "from")
			to := min(from+rapid.IntRange(0, 6).Draw(t, "length"), len(text))
			text = text[:from] + pieces.Draw(t, "piece") + text[to:]
		}
		stages, err := stagesIn(text)
		if err == nil && !canAllRun(stages) || err != nil && (!errors.Is(err, usage.Err) || !form.MatchString(err.Error())) {
			t.Fatalf("%q gave %s, %v", text, show(stages), err)
		}
	})
}

package pipeline

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
)

func TestTwinsAreFoundLateInALongList(t *testing.T) {
	const count = 2*twinWindow + 10
	var warnings []string
	tasks := new(Stage).warnOfTwins(func(yield func(executor.Task, error) bool) {
		for i := 1; i <= count; i++ {
			yield(executor.Command(strconv.Itoa(i)), nil)
		}
		yield(executor.Command(strconv.Itoa(count-twinWindow)), nil)
	}, func(text string) { warnings = append(warnings, text) })
	yielded := 0
	for range tasks {
		yielded++
	}
	if yielded != count+1 || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "inputs 100010 and 200011 ") {
		t.Errorf("got %d tasks and the warnings %q", yielded, warnings)
	}
}

func TestSpacesAtTheEndOfALineCountFromVersion2(t *testing.T) {
	const stages = "stages:\n- name: a\n  shell: |\n    b \\ \n    c\t \n- name: d\n  shell: >\n    e \n    f\n"
	for version, want := range map[string][]string{
		"":             {"b \\\nc\t", "e f"},
		"version: 2\n": {"b \\ \nc\t ", "e  f"},
	} {
		file, err := Load("p.yaml", []byte(version+stages), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Concat(file.Stages[0].Command, file.Stages[1].Command); !slices.Equal(got, want) {
			t.Errorf("with %q: got %q, want %q", version, got, want)
		}
	}
}

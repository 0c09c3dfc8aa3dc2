package input

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

func TestFilledLinesStartAndAreFull(t *testing.T) {
	words := make([]string, 12_000)
	for i := range words {
		words[i] = fmt.Sprintf("it's %d%s", i, strings.Repeat("x", i%400))
	}
	all, one := process.CommandRoom(false)
	for name, spec := range map[string]Spec{
		"arguments": {Command: []string{"true", "{}", "--out={#}/{.}"}},
		"shell":     {Command: []string{`: "a {}" {}`}, Shell: true},
		"variable":  {Command: []string{"true"}, Env: []string{"LIST=in/{}"}},
	} {
		spec.PerTask, spec.Sources = FillLine, []Source{Words(words...)}
		tasks := mustTasks(t, spec)
		var inputs []string
		for _, task := range tasks {
			inputs = append(inputs, task.Labels...)
		}
		if !slices.Equal(inputs, words) {
			t.Errorf("%s: the tasks have other inputs", name)
		}
		args, room := latebound.FillAll(tasks[0].Args, 99_999_999, 1), one
		if name == "arguments" {
			room = all
		}
		if size := len(strings.Join(slices.Concat(args, tasks[0].Env), " ")); size < room*8/10 {
			t.Errorf("%s: the first task has %d bytes of %d", name, size, room)
		}
		// A job's environment is larger.
		first := exec.Command(args[0], args[1:]...)
		first.Env = slices.Concat(os.Environ(), tasks[0].Env, []string{"JOB=" + strings.Repeat("j", 60_000)})
		if err := first.Run(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	t.Setenv("MORE", strings.Repeat("m", 20_000))
	if nowAll, nowOne := process.CommandRoom(false); nowAll != all || nowOne != one {
		t.Errorf("a variable has changed the room from %d and %d to %d and %d", all, one, nowAll, nowOne)
	}
}

func TestShellWords(t *testing.T) {
	for command, want := range map[string]string{
		"echo {}; echo again": "{};", "zcat {} >{.}": ">{.}", "a {} 2>&1 || b": "2>&1 ||", "a < {} >> log &": "< >> &", "a {}|wc {.}>out": "{}|wc {.}>out",
		"cd {} ; ls": "cd ;", "A=1 a": "A=1", "echo $HOME/x $(date) `date`": "$HOME/x $(date) `date`", "grep x {} > out": ">", "grep -e x > out": ">", "ls -t | head": "|",

		"grep -c > {}": "", "zgrep -A 1 >chr1": "", "find {} -exec ls {} ;": "", "cut -d | -f 2": "", "awk -F ; {print;}": "", "sed s/a/b/;": "",
		"tr > <": "", "sh -c $CMD": "", "a <html> >=2 a|b ?x=1&y=2 $1 5$": "",
	} {
		if got := strings.Join(shellWords(strings.Fields(command)), " "); got != want {
			t.Errorf("%s: found %q, want %q", command, got, want)
		}
	}
}

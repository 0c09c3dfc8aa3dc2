package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// anyInput is any bytes but NUL, rich in those that mean something to a shell,
// to a template or to JSON.
var anyInput = rapid.Custom(func(t *rapid.T) string {
	syntax := rapid.SampledFrom([]string{
		"'", `"`, `\`, "`", "$", "$(touch made)", "${x}", "{}", "{#}", "{{}}", "{1}", " ", "\t", "\n", "\r", ">made", ";", "&",
		"|", "*", "~", "#", "!", "-n", "--json", ":::", "%s", "é", "\u2028", "\ufeff", "\x01", "\x7f", "\xff", "\xc3",
	})
	raw := rapid.Map(rapid.SliceOfN(rapid.ByteRange(1, 255), 1, 4), func(b []byte) string { return string(b) })
	return strings.Join(rapid.SliceOfN(rapid.OneOf(syntax, raw), 0, 8).Draw(t, "pieces"), "")
})

func TestAnyBytesReachTheTask(t *testing.T) {
	// A run is too dear to make for each case, so each takes many seeded inputs.
	var inputs []string
	for seed := range 150 {
		inputs = append(inputs, anyInput.Example(seed))
	}
	var every []byte
	for b := range 255 {
		every = append(every, byte(b+1))
	}
	inputs = append(inputs, "", string(every))

	for _, strategy := range []string{"local", "slurm"} {
		for name, command := range map[string][]string{
			"no shell":      {"--", "printf", "<%s>", "{}"},
			"bare":          {"--shell", "--", `printf '<%s>' {}`},
			"appended":      {"--shell", "--", `printf '<%s>'`},
			"single quotes": {"--shell", "--", `printf %s '<{}>'`},
			"double quotes": {"--shell", "--", `printf %s "<{}>"`},
		} {
			t.Run(strategy+"/"+name, func(t *testing.T) {
				t.Parallel()
				args := []string{"run", "-s", strategy, "--job-resources", "mem=200M", "--pack", "1", "-0", "-k", "--json"}
				cmd := exec.CommandContext(t.Context(), "jobfan", slices.Concat(args, command)...)
				cmd.Dir, cmd.Stdin, cmd.Stderr = t.TempDir(), strings.NewReader(strings.Join(inputs, "\x00")), t.Output()
				cmd.Env = append(os.Environ(), "JOBFAN_DIR="+t.TempDir(), raceOptions)
				if strategy == "slurm" {
					cmd.Env = append(cmd.Env, slurmtest.Shared(t).Env()...)
				}
				out, err := cmd.Output()
				if err != nil {
					t.Fatal(err)
				}
				checkEchoes(t, string(out), inputs)
				if made, _ := os.ReadDir(cmd.Dir); len(made) > 0 {
					t.Errorf("an input was read as shell syntax, and made %v", made)
				}
			})
		}
	}
}

// checkEchoes checks that the JSON lines hold each input, and what its task made of it.
func checkEchoes(t *testing.T, out string, inputs []string) {
	t.Helper()
	lines := slices.Collect(strings.Lines(out))
	if len(lines) != len(inputs) {
		t.Fatalf("got %d results for %d inputs", len(lines), len(inputs))
	}
	for i, line := range lines {
		var task struct {
			Input     []string
			RawInput  [][]byte `json:"input_base64"`
			Stdout    string
			RawStdout []byte `json:"stdout_base64"`
		}
		if err := json.Unmarshal([]byte(line), &task); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		if task.RawInput != nil {
			task.Input[0], task.Stdout = string(task.RawInput[0]), string(task.RawStdout)
		}
		if task.Input[0] != inputs[i] || task.Stdout != fmt.Sprintf("<%s>", inputs[i]) {
			t.Errorf("the input %q was recorded as %q and printed as %q", inputs[i], task.Input[0], task.Stdout)
		}
	}
}

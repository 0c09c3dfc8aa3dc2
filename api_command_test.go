package main

import (
	"bufio"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
)

// A sandbox runs jobfan in a directory of its own, away from the user's runs and settings.
type sandbox struct {
	t            *testing.T
	dir, program string
}

func newSandbox(t *testing.T) sandbox { return sandbox{t, t.TempDir(), "jobfan"} }

// newQuickSandbox is for hundreds of small questions: the race detector makes each start much slower.
func newQuickSandbox(t *testing.T) sandbox {
	bin := t.TempDir()
	must(t, buildJobfan(bin))
	return sandbox{t, t.TempDir(), filepath.Join(bin, "jobfan")}
}

func (s sandbox) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends its tasks
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "JOBFAN_SITE_CONFIG=" + os.DevNull, raceOptions}
	return cmd
}

// output returns the stdout of a command that must succeed.
func (s sandbox) output(args ...string) string {
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("jobfan %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

// says returns all that a command prints, whether or not it succeeds.
func (s sandbox) says(env []string, args ...string) string {
	cmd := s.command(args...)
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(out)
}

// start leaves a command running until the test ends, and returns the groups of
// pattern in the first line of its output that has them.
func (s sandbox) start(pattern string, args ...string) []string {
	cmd := s.command(args...)
	out, err := cmd.StdoutPipe()
	must(s.t, err)
	cmd.Stderr = cmd.Stdout
	must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context stops it
	var seen []string
	for lines := bufio.NewScanner(out); lines.Scan(); seen = append(seen, lines.Text()) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); match != nil {
			return match[1:]
		}
	}
	s.t.Fatalf("jobfan %q never printed %s, only %q", args, pattern, seen)
	return nil
}

func (s sandbox) read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	must(s.t, err)
	return string(text)
}

// commandFlags returns each command that help shows, with its flags.
func commandFlags(t *testing.T) map[string][]string {
	s, commands := newSandbox(t), map[string][]string{}
	top := strings.Split(s.output("--help"), "\n")
	for _, row := range top[slices.Index(top, "Commands:")+1:] {
		if row == "" {
			break
		}
		command := strings.Fields(row)[0]
		commands[command] = nil
		for _, row := range splitLines(s.output(command, "--help")) {
			spellings, _, _ := strings.Cut(strings.TrimSpace(row), "  ")
			if !strings.HasPrefix(row, "  ") || !strings.HasPrefix(spellings, "-") || len(strings.Fields(spellings)) > 4 {
				continue
			}
			for word := range strings.FieldsSeq(spellings) {
				if strings.HasPrefix(word, "-") {
					commands[command] = append(commands[command], strings.TrimSuffix(word, ","))
				}
			}
		}
	}
	return commands
}

// configFlags returns every spelling of the flags that a Go program gets too.
func configFlags() (names []string) {
	var shared flag.FlagSet
	new(executor.Config).RegisterFlags(&shared)
	shared.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	return names
}

func commandAPI(t *testing.T, commands map[string][]string) []string {
	lines := prefixed("flag of executor.Config: ", configFlags())
	for command, flags := range commands {
		lines = append(lines, "jobfan "+command)
		lines = append(lines, prefixed("jobfan "+command+" ", flags)...)
	}
	for row := range strings.Lines(newSandbox(t).output("complete", "--", "kv", "")) {
		if verb, _, ok := strings.Cut(row, "\t"); ok {
			lines = append(lines, "jobfan kv "+verb)
		}
	}
	return lines
}

// variableAPI asks the command as well as the code, since the name of a flag's
// variable is not spelled out, and one that is read may no longer be set.
func variableAPI(t *testing.T, src source, commands map[string][]string) []string {
	s := newQuickSandbox(t)
	lines := prefixed("variable in the code: ", src.literals("", `^(JOBFAN_\w+)=?$`))
	// These pass between jobfan's own processes, and no task or user is meant to read them.
	lines = without(lines, prefixed("variable in the code: ", []string{"JOBFAN_CARRIED_", "JOBFAN_PARALLEL_BLOCK", "JOBFAN_PARALLEL_RESULTS", "JOBFAN_PARALLEL_TAG", "JOBFAN_USER_VARIABLES"}))

	// A variable sets a flag if a bad value in it changes what the command says.
	// These arguments get a command as far as its flags of free text, yet start nothing.
	arguments := map[string][]string{"run": {"--dry-run", "true"}, "serve": {"-j", "0", "true"}}
	for command, flags := range commands {
		args := append([]string{command}, arguments[command]...)
		usual := s.says(nil, args...)
		for _, name := range flags {
			name, long := strings.CutPrefix(name, "--")
			variable := "JOBFAN_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			line := "variable for a flag: " + variable
			if long && !slices.Contains(lines, line) && s.says([]string{variable + "=? ?"}, args...) != usual {
				lines = append(lines, line)
			}
		}
	}

	for who, args := range map[string][]string{"task": {"run"}, "gang member": {"gang", "--role", "worker=1"}} {
		env := s.output(append(args, "--checkpoint-signal", "USR1", "env")...)
		for _, match := range regexp.MustCompile(`\b(JOBFAN_\w+)=`).FindAllStringSubmatch(env, -1) {
			if match[1] != "JOBFAN_SITE_CONFIG" { // the sandbox's own
				lines = append(lines, "variable that a "+who+" gets: "+match[1])
			}
		}
	}
	return lines
}

// pipelineAPI offers the command every word that might be a key, and lists those that it takes.
func pipelineAPI(t *testing.T, src source, commands map[string][]string) (lines []string) {
	s := newQuickSandbox(t)
	refusal := regexp.MustCompile(`there is no key|belongs to a stage`)
	takes := func(text string) bool {
		must(t, os.WriteFile(filepath.Join(s.dir, "steps.yaml"), []byte(text), 0o644))
		return !refusal.MatchString(s.says(nil, "pipeline", "--dry-run", "steps.yaml"))
	}
	words := slices.Concat(src.literals("pipeline", `^([a-z][a-z_-]*)$`), configFlags())
	for _, name := range commands["run"] {
		words = append(words, strings.TrimLeft(name, "-"))
	}
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		if takes(word + ": x") {
			lines = append(lines, "pipeline key at the top: "+word)
		}
		if takes("stages: [{" + word + ": x}]") {
			lines = append(lines, "pipeline key of a stage: "+word)
		}
	}
	return lines
}

func prefixed(prefix string, names []string) (lines []string) {
	for _, name := range names {
		lines = append(lines, prefix+name)
	}
	return lines
}

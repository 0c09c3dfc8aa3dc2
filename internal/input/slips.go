package input

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

var perlExpression = lazyregexp.New(`(?s)(?:^|[^$])(\{\d*=.+?=\})`)

// check finds the mistakes that show without opening a source.
func (s Spec) check() error {
	if len(s.Command) == 0 && s.Warm {
		return usage.Errorf("there is no command: give the one that starts a worker, as in: -- python3 worker.py")
	}
	if len(s.Command) == 0 && !s.Shell {
		return usage.Errorf("there is no command: give one, or add --shell to run each input as a shell command")
	}
	if s.PerTask < 0 {
		return usage.Errorf("-n is %d: a task takes at least 1 input", s.PerTask)
	}
	if s.PerTask == FillLine && s.Warm {
		return usage.Errorf("max-args max fills a command line, and a warm worker's inputs are not on one: give a number")
	}
	if s.PerTask == FillLine && s.From != nil {
		return usage.Errorf("max-args max must know the inputs in advance, and those from another stage come later: give a number")
	}
	for _, pair := range s.Env {
		if strings.Index(pair, "=") < 1 {
			return usage.Errorf("--env %q is not of the form KEY=VALUE", pair)
		}
	}
	for _, text := range append(s.templates(), strings.Join(s.Command, " ")) {
		if strings.Contains(text, "\x00") {
			return usage.Errorf("%q holds a NUL, which no command can be given", text)
		}
		if !strings.Contains(text, "=}") { // so that most runs never compile the expression
			continue
		}
		if match := perlExpression().FindStringSubmatch(text); match != nil {
			return usage.Errorf("%s is a Perl expression, which is not supported: use {.}, {/}, {//} or {/.}, or --shell with $(…)", match[1])
		}
	}
	return nil
}

func isSureSyntax(word string) bool { return word == "|" || word == ">" || word == "&&" }

// BackgroundWarning returns a warning for shell text that ends in &, and otherwise "". Its task would succeed with its work killed.
func BackgroundWarning(text string) string {
	before, ends := strings.CutSuffix(strings.TrimSpace(text), "&")
	if !ends || strings.HasSuffix(before, `\`) || strings.Contains(before, "setsid") {
		return ""
	}
	return "a command ends in &, and what a task leaves in the background is killed: remove the &, as tasks run side by side anyway"
}

// warnOfShellWords is for those that checkNoShell lets pass, since a program may want them.
func (s Spec) warnOfShellWords() {
	if s.Shell {
		if warning := BackgroundWarning(strings.Join(s.Command, " ")); warning != "" {
			s.Warn(warning)
		}
		return
	}
	if words := shellWords(s.Command); len(words) > 0 && !slices.ContainsFunc(words, isSureSyntax) {
		s.Warn(fmt.Sprintf("no shell runs, so %.60q is passed on as it is: if it is meant for one, add --shell, or use jobfan parallel", words[0]))
	}
}

// checkNoShell finds a command that was written for a shell and gets none.
func checkNoShell(s Spec, program template) error {
	for _, word := range shellWords(s.Command) {
		if isSureSyntax(word) {
			return usage.Errorf("the command holds %s, which only a shell understands: add --shell (and there, quote it if it is an argument), or use jobfan parallel", word)
		}
	}
	if !slices.ContainsFunc(program, func(p piece) bool { return p.hole == nil && strings.ContainsAny(p.text, " \t\n") }) {
		return nil
	}
	path := s.Command[0]
	if strings.Contains(path, "/") && !filepath.IsAbs(path) && s.Dir != "" {
		path = filepath.Join(s.Dir, path)
	}
	if _, err := exec.LookPath(path); err != nil {
		return usage.Errorf("no program is named %q: add --shell, or give the program and each argument as a word of its own", s.Command[0])
	}
	return nil
}

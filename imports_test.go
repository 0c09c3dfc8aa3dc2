package main

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// TestImports keeps the layers of docs/architecture.md apart.
func TestImports(t *testing.T) {
	t.Parallel()
	forbidden := map[string][]string{
		"local": {"slurm", "slurmcmd", "cli"}, "slurm": {"local", "cli"},
		// What a task imports stays small.
		"executor": {"engine", "record", "process", "slurmcmd"}, "timing": {"executor"},
		"preempt": {"executor"}, "gang": {"engine", "record", "launch"},
		"record": {"engine", "runner", "slurmcmd"}, "runner": {"engine", "slurmcmd"}, "engine": {"runner", "slurmcmd"},
	}
	for name, deps := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...") {
		banned := forbidden[path.Base(name)]
		if strings.Contains(name, "/internal/") {
			banned = append(banned, "local", "slurm")
		}
		for _, dep := range deps {
			if strings.HasPrefix(dep, module) && slices.Contains(banned, path.Base(dep)) {
				t.Errorf("%s depends on %s", name, dep)
			}
		}
	}
}

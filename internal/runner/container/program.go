package container

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A Program is the path of apptainer or singularity, or "" if there is neither.
type Program string

// Find returns the program in a list of directories such as $PATH.
func Find(path string) Program {
	for _, name := range []string{"apptainer", "singularity"} {
		for _, dir := range filepath.SplitList(path) {
			if file, err := exec.LookPath(filepath.Join(absolute(dir), name)); err == nil {
				return Program(file)
			}
		}
	}
	return ""
}

// String returns what to run. A missing program has its usual name.
func (p Program) String() string { return cmp.Or(string(p), "apptainer") }

var (
	// forApptainer matches the keys that steer Apptainer itself.
	forApptainer = lazyregexp.New(`^(APPTAINER|SINGULARITY)(ENV)?_`)
	// shellName matches the keys that Apptainer can export, which it does with a shell.
	shellName = lazyregexp.New(`^[A-Za-z_]\w*$`)
)

// Pass returns the variables to start the program with, so that the command
// gets these KEY=VALUE pairs even if its image sets others.
func (p Program) Pass(pairs ...string) (vars []string) {
	for _, pair := range pairs {
		key, _, _ := strings.Cut(pair, "=")
		// These name directories of the image, and would mislead the program on the host.
		if key != "PATH" && !strings.HasPrefix(key, "LD_") {
			vars = append(vars, pair)
		}
		if key == "PWD" || !shellName().MatchString(key) || forApptainer().MatchString(key) {
			continue
		}
		vars = append(vars, "APPTAINERENV_"+pair)
		if filepath.Base(string(p)) == "singularity" { // often Apptainer's other name, which complains unless it has both
			vars = append(vars, "SINGULARITYENV_"+pair)
		}
	}
	return vars
}

// Key returns the name of the variable that a KEY=VALUE pair sets, be it one of [Program.Pass].
func Key(pair string) string {
	key, _, _ := strings.Cut(pair, "=")
	return strings.TrimPrefix(strings.TrimPrefix(key, "APPTAINERENV_"), "SINGULARITYENV_")
}

// Package reexec lets a program start copies of itself in a role, such as the
// worker of a Slurm job. A strategy declares its role in init, and
// executor.Main dispatches to it.
//
// The role is named by the first argument. A variable would be inherited by
// tasks that are jobfan programs themselves.
package reexec

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const prefix = "-jobfan.worker="

var (
	roles   = map[string]func(args []string) error{}
	mainRan atomic.Bool
)

// Role declares a role, and returns the first argument that selects it. Call
// it while the package is initialised.
func Role(name string, run func(args []string) error) (argument string) {
	roles[name] = run
	return Argument(name)
}

// Argument returns the first argument that selects a role.
func Argument(name string) string { return prefix + name }

// Main runs the role that the arguments select, if any, and exits.
func Main() {
	mainRan.Store(true)
	if len(os.Args) < 2 {
		return
	}
	name, selected := strings.CutPrefix(os.Args[1], prefix)
	if !selected {
		return
	}
	err := fmt.Errorf("this program has no worker role %q", name)
	if run, ok := roles[name]; ok {
		err = run(os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "jobfan:", err)
		if chosen, ok := errors.AsType[*StatusError](err); ok {
			os.Exit(chosen.Status)
		}
		os.Exit(3)
	}
	os.Exit(0)
}

// A StatusError ends a role with another exit status than 3.
type StatusError struct {
	Status int
	Err    error
}

func (e *StatusError) Error() string { return e.Err.Error() }

// Require fails unless Main has run. Without it a worker would run the user's
// program from the top, and start workers of its own.
func Require(strategy string) error {
	if !mainRan.Load() {
		return usage.Errorf("the %s strategy may start copies of this program: call executor.Main() first in main", strategy)
	}
	return nil
}

// Self returns a path that starts this program, also after its file was replaced.
func Self() string {
	const linux = "/proc/self/exe"
	if _, err := os.Stat(linux); err == nil {
		return linux
	}
	path, _ := os.Executable() // if it is not known, the start says so
	return path
}

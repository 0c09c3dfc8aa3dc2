// Package input turns a command template and input sources into tasks.
package input

import (
	"errors"
	"iter"
	"os"
	"strings"

	"github.com/jobfan/jobfan/executor"
)

// A Source is one list of inputs.
type Source struct{}

// Words is a ::: list.
func Words(values ...string) Source { return Source{} }

// Lines is the lines of a file; "-" is stdin.
func Lines(path string, nul bool) Source { return Source{} }

// Range is numbers, such as 1-100.
func Range(text string) (Source, error) { return Source{}, errors.ErrUnsupported }

// Table is the rows of a CSV, TSV or JSON Lines file; "-" is stdin.
func Table(path string) Source { return Source{} }

// Split cuts `COMMAND… ::: a b :::+ c d` into the command and its sources.
func Split(args []string, isFlag func(name string) bool) (command []string, sources []Source, err error) {
	return nil, nil, errors.ErrUnsupported
}

// A Spec describes a set of tasks.
type Spec struct {
	Command   []string
	Shell     bool
	Env       []string
	Dir       string
	Resources map[string]string
	Sources   []Source
	Nul       bool
	PerTask   int
	Stdin     *os.File
	Warn      func(message string)
}

// Open checks the spec and returns its tasks.
func (s Spec) Open() (iter.Seq2[executor.Task, error], error) { return nil, errors.ErrUnsupported }

// HasPlaceholder reports whether text holds a placeholder.
func HasPlaceholder(text string) bool { return strings.Contains(text, "{") }

// CommandLine writes args as one line of bash.
func CommandLine(args []string) string { return strings.Join(args, " ") }

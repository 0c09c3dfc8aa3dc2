package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// maxString is the length of the longest argument or variable on Linux.
const maxString = 128<<10 - 1

// A startError replaces an errno's words, which often blame the wrong thing.
type startError struct {
	text  string
	errno error
}

func (e *startError) Error() string { return e.text }
func (e *startError) Unwrap() error { return e.errno }

func refusal(errno error, format string, args ...any) error {
	return &startError{fmt.Sprintf(format, args...), errno}
}

// explain finds out why file could not be started.
func explain(c Command, file string, errno error) error {
	hasNUL := func(s string) bool { return strings.Contains(s, "\x00") }
	switch {
	case errors.Is(errno, syscall.E2BIG):
		return explainSize(c)
	case slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL):
		return refusal(errno, "an argument or variable holds a NUL byte: pass such data in a file")
	case errors.Is(errno, syscall.EMFILE), errors.Is(errno, syscall.ENFILE):
		return refusal(errno, "too many open files to start %q: run fewer tasks at once, or raise ulimit -n", file)
	case errors.Is(errno, syscall.EAGAIN):
		return tooManyProcesses(file)
	case errors.Is(errno, syscall.ENOMEM):
		return refusal(errno, "too little memory to start %q: run fewer tasks at once", file)
	case errors.Is(errno, syscall.ETXTBSY):
		return refusal(errno, "%q is open for writing: wait until it is complete", file)
	}
	if err := checkDir(c.Dir); err != nil {
		return err
	}
	if err := explainFile(c.Dir, file, errno); err != nil {
		return err
	}
	return fmt.Errorf("cannot start %.200q: %w", file, errno)
}

func tooManyProcesses(file string) error {
	_, limit := machine.FreeProcesses(ampleProcesses)
	return refusal(syscall.EAGAIN, "too many processes to start %q: end some, or raise %s", file, cmp.Or(limit, "the system's limit on processes"))
}

func explainSize(c Command) error {
	total := 0
	for i, s := range slices.Concat(c.Args, c.Env) {
		total += len(s) + 1
		if len(s) <= maxString {
			continue
		}
		what := fmt.Sprintf("argument %d", i)
		if i >= len(c.Args) {
			key, _, _ := strings.Cut(s, "=")
			what = fmt.Sprintf("variable %.200s", key)
		}
		return refusal(syscall.E2BIG, "%s is too long (%d bytes; the limit is %d): pass the data in a file", what, len(s), maxString)
	}
	return refusal(syscall.E2BIG, "the arguments and variables are too long together (%d bytes): pass fewer, or pass them in a file", total)
}

// checkDir returns why a task cannot work in dir, or nil.
func checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return refusal(syscall.ENOENT, "the task's directory %q does not exist: create it, or choose another", dir)
	case err != nil:
		return fmt.Errorf("cannot enter the task's directory: %w", err)
	case !info.IsDir():
		return refusal(syscall.ENOTDIR, "the task's directory %q is a file: choose a directory", dir)
	case !isExecutable(dir):
		return refusal(syscall.EACCES, "the task's directory %q may not be entered: change its permissions, or choose another", dir)
	}
	return nil
}

// explainFile returns what is wrong with the program's file, or nil.
func explainFile(dir, file string, errno error) error {
	ours := within(dir, file)
	switch info, err := os.Stat(ours); {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(ours); err == nil {
			return refusal(errno, "%q is a link to %q, which does not exist: mend the link", file, target)
		}
		if ours != file {
			return refusal(errno, "%q does not exist in the task's directory %q: give its full path", file, dir)
		}
		return refusal(errno, "%q does not exist: check the path", file)
	case err != nil:
		return nil
	case info.IsDir():
		return refusal(errno, "%q is a directory: name a program", file)
	case info.Mode()&0o111 == 0:
		return refusal(errno, "%q is not executable: run chmod +x on it", file)
	case !isExecutable(ours):
		return refusal(errno, "%q is not executable: check its permissions, and that its file system is not mounted noexec", file)
	}

	line := firstLine(ours)
	interpreter := interpreterOf(line)
	binary := strings.HasPrefix(line, "\x7fELF")
	switch {
	case strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r"):
		return carriageReturn(file)
	case len(interpreter) > 0 && errors.Is(errno, syscall.ENOENT):
		return refusal(errno, "the interpreter %q of %q is missing: install it, or correct the #! line", interpreter[0], file)
	case len(interpreter) > 0:
		return refusal(errno, "the interpreter %q of %q cannot be run (%v): correct the #! line", interpreter[0], file, errno)
	case binary && errors.Is(errno, syscall.ENOENT):
		return refusal(errno, "the dynamic loader of %q is missing: build it for this system", file)
	case !errors.Is(errno, syscall.ENOEXEC):
		return nil
	case binary || strings.Contains(line, "\x00"):
		return refusal(errno, "%q is not a program for this kind of machine: build it for this system", file)
	case strings.HasPrefix(line, "\uFEFF#!"):
		return refusal(errno, "%q has a byte order mark before its #! line: save it as UTF-8 without one", file)
	}
	return refusal(errno, "%q has no #! line: begin it with one, such as #!/bin/sh", file)
}

// checkEnvLine refuses a script that begins "#!/usr/bin/env name\r". That one
// would start, only for env to say that name does not exist.
func checkEnvLine(dir, file string) error {
	words := interpreterOf(firstLine(within(dir, file)))
	if len(words) == 2 && filepath.Base(words[0]) == "env" && strings.HasSuffix(words[1], "\r") {
		return carriageReturn(file)
	}
	return nil
}

func carriageReturn(file string) error {
	return refusal(syscall.ENOEXEC, "the #! line of %q ends in a carriage return: convert its Windows line ends, as dos2unix does", file)
}

// firstLine returns as much of a file's first line as the kernel reads, or "".
func firstLine(file string) string {
	if !isRegular(file) { // opening a named pipe would block
		return ""
	}
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := bytes.Cut(head, []byte("\n"))
	return string(line)
}

// interpreterOf returns the words of a #! line, or none for another line.
func interpreterOf(line string) []string {
	rest, ok := strings.CutPrefix(line, "#!")
	if !ok {
		return nil
	}
	return strings.FieldsFunc(rest, func(r rune) bool { return r == ' ' || r == '\t' })
}

package process

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	defaultPath = "/usr/local/bin:/usr/bin:/bin" // for a task without PATH
	maxResolved = 1024                           // each task may name another program
)

// A program is a command's first word, with all that decides which file it is.
type program struct{ name, path, dir string }

// resolved remembers the programs that were found, as a shell does.
var resolved = struct {
	sync.Mutex
	files map[program]string
}{files: map[program]string{}}

func programOf(c Command) program {
	p := program{name: c.Args[0], path: defaultPath, dir: c.Dir}
	for _, pair := range c.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			p.path = path
			break
		}
	}
	return p
}

// resolve returns the file to execute, which may be relative to the task's
// directory.
func (p program) resolve() (file string, cached bool, err error) {
	resolved.Lock()
	file, cached = resolved.files[p]
	resolved.Unlock()
	if cached {
		return file, true, nil
	}
	if file, err = p.search(); err != nil {
		return "", false, err
	}
	if err := checkEnvLine(p.dir, file); err != nil {
		return "", false, err
	}
	resolved.Lock()
	defer resolved.Unlock()
	if len(resolved.files) >= maxResolved {
		clear(resolved.files)
	}
	resolved.files[p] = file
	return file, false, nil
}

func (p program) forget() {
	resolved.Lock()
	defer resolved.Unlock()
	delete(resolved.files, p)
}

// search returns the first executable match on the PATH, or else the first
// that is not, so that the error can say what is wrong with it.
func (p program) search() (string, error) {
	if strings.Contains(p.name, "/") {
		return p.name, nil
	}
	var unusable string
	for dir := range strings.SplitSeq(p.path, ":") {
		file := cmp.Or(dir, ".") + "/" + p.name
		if !isRegular(within(p.dir, file)) {
			continue
		}
		if isExecutable(within(p.dir, file)) {
			return file, nil
		}
		unusable = cmp.Or(unusable, file)
	}
	if unusable != "" {
		return unusable, nil
	}
	if err := checkDir(p.dir); err != nil {
		return "", err
	}
	cure := "check its spelling, install it, or give its full path"
	if isRegular(within(p.dir, p.name)) {
		cure = "to run the file in its directory, write ./" + p.name
	} else if strings.ContainsAny(p.name, " |;") {
		cure = "give the program and each argument as separate words, or run the line with a shell"
	}
	return "", refusal(syscall.ENOENT, "%.200q is not on the task's PATH: %s", p.name, cure)
}

// within returns our name for a file that a task in dir names.
func within(dir, file string) string {
	if dir == "" || filepath.IsAbs(file) {
		return file
	}
	return dir + "/" + file // Join would resolve .. without regard to symbolic links
}

func isRegular(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular()
}

func isExecutable(file string) bool { return unix.Access(file, unix.X_OK) == nil }

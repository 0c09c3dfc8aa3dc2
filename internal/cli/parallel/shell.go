package parallel

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A shell turns a job's text into the arguments of a process.
type shell struct {
	path string
	// plain says of each first word whether its program can be started directly. It is nil if none can.
	plain map[string]bool
}

// findShell returns $PARALLEL_SHELL, the shell that started this process, or else $SHELL.
// With direct, it may be left out where it would only start a program.
func findShell(direct bool) (shell, error) {
	s := shell{path: os.Getenv("PARALLEL_SHELL")}
	if s.path == "" {
		s.path = cmp.Or(parentShell(), os.Getenv("SHELL"), "/bin/sh")
	}
	name := filepath.Base(s.path)
	if _, err := exec.LookPath(s.path); err != nil {
		return s, usage.Errorf("cannot run the jobs' shell: %w; name one in PARALLEL_SHELL", err)
	} else if slices.Contains([]string{"csh", "tcsh", "rc", "es"}, name) {
		return s, usage.Errorf("inputs cannot be quoted for %s: set PARALLEL_SHELL=bash, and write the command for that", name)
	}
	// These variables make a shell do more than the text says.
	if direct && slices.Contains([]string{"bash", "dash", "sh"}, name) && os.Getenv("BASH_ENV")+os.Getenv("SHELLOPTS")+os.Getenv("BASHOPTS") == "" {
		s.plain = map[string]bool{}
	}
	return s, nil
}

// parentShell returns the nearest ancestor that is a shell, or "".
func parentShell() string {
	const shells = " ash bash csh dash es fish ksh ksh93 lksh mksh pdksh posh rbash rc sh tcsh yash zsh "
	for pid := os.Getppid(); pid > 0; {
		name, parent := processOf(pid)
		if name = strings.TrimPrefix(filepath.Base(name), "-"); strings.Contains(shells, " "+name+" ") {
			if path, err := exec.LookPath(name); err == nil {
				return path
			}
		}
		if parent == pid {
			break
		}
		pid = parent
	}
	return ""
}

// processOf returns a process's first argument and its parent, or 0.
func processOf(pid int) (name string, parent int) {
	dir := "/proc/" + strconv.Itoa(pid)
	var fields []string
	if stat, err := os.ReadFile(dir + "/stat"); err == nil {
		args, _ := os.ReadFile(dir + "/cmdline") // without it, the process counts as no shell
		name, _, _ = strings.Cut(string(args), "\x00")
		fields = strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	} else if out, err := exec.Command("ps", "-o", "state=,ppid=,comm=", "-p", strconv.Itoa(pid)).Output(); err == nil {
		if fields = strings.Fields(string(out)); len(fields) > 2 {
			name = fields[2]
		}
	}
	if len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return name, parent
}

// args returns the process for a text. textOf undoes it.
func (s shell) args(text string) []string {
	if s.plain != nil && !strings.ContainsFunc(text, isSpecial) {
		words := strings.Split(text, " ")
		plain, known := s.plain[words[0]]
		if !known && len(s.plain) < 1000 {
			plain = isProgram(words[0])
			s.plain[words[0]] = plain
		}
		if plain && !slices.Contains(words, "") && !viaShell(words) && !isBuiltinWithOption(words) {
			return words
		}
	}
	return []string{s.path, "-c", text}
}

// wrapper returns the shell for lines of our own that go on to start a job. dash would drop bash's exported functions.
func (s shell) wrapper() string {
	if filepath.Base(s.path) == "bash" {
		return s.path
	}
	return "sh"
}

// isBuiltinWithOption finds the uses in which these builtins differ from the programs of their names, as in "echo --help".
func isBuiltinWithOption(words []string) bool {
	return slices.Contains([]string{"echo", "false", "true"}, words[0]) && len(words) > 1 && words[1][0] == '-'
}

func viaShell(args []string) bool { return len(args) > 2 && args[len(args)-2] == "-c" }

func textOf(args []string) string {
	if viaShell(args) {
		return args[len(args)-1]
	}
	return strings.Join(args, " ")
}

func isSpecial(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(" _-+./:,=@%", r)
}

// isProgram reports whether a shell would take the word for a compiled program, and just replace itself by that.
// A script is left to the shell, which has its own ways with a missing or bad #! line.
func isProgram(word string) bool {
	const shellsOwn = " . : alias bg bind break builtin caller case cd chdir command compgen complete compopt continue coproc declare dirs " +
		"disown do done elif else enable esac eval exec exit export fc fg fi for function getopts hash help history if in jobs " +
		"kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source suspend test then " +
		"time times trap type typeset ulimit umask unalias unset until wait while " +
		"env printenv " // which would show that $_ is not set
	if _, function := os.LookupEnv("BASH_FUNC_" + word + "%%"); function || os.Getenv("BASH_FUNC_"+word+"()") != "" ||
		strings.Contains(shellsOwn, " "+word+" ") || strings.ContainsAny(word, "=%") || strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") {
		return false
	}
	path, err := exec.LookPath(word)
	if err != nil {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [4]byte
	_, err = io.ReadFull(f, magic[:])
	return err == nil && slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(magic[:]))
}

package snapshot

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

const pythonPath = "PYTHONPATH"

// runModule does what python -m does, but looks in the directory of its first argument
// first. PYTHONPATH cannot do that, as -m puts the working directory before it.
const runModule = `import runpy,sys;sys.path.insert(0,sys.argv.pop(1));runpy.run_module(sys.argv.pop(1),{},"__main__",True)`

var (
	python = lazyregexp.New(`(^|/)(python|pypy)[0-9.]*$`)
	// output matches the flags and variables that commonly name a result, which may exist from an earlier run.
	output = lazyregexp.New(`(?i)^(-o|of|-*(\w+[-_.])*(out|output|log|save|dest)([-_]?(file|path|dir|to))?)$`)
)

// A Place is the directory that the relative paths of a command start in, or "" if that is not known.
type Place struct {
	dir string
	*task
}

// A task holds what the commands of one task share.
type task struct {
	// written are the paths that stay as they are from here on: the copy would be their old content.
	written []string
	used    bool
}

// Start returns the place of a new task, in the directory of the run.
func (s *Snapshot) Start() Place { return Place{s.workDir, &task{}} }

// After returns the place that a cd to dir leads to. A dir of "" is one that is not known.
func (p Place) After(dir string) Place {
	if p.dir = p.locate(dir); p.dir != "" {
		p.dir = resolved(p.dir)
	}
	return p
}

func (p Place) locate(word string) string {
	if word == "" || (p.dir == "" && !filepath.IsAbs(word)) {
		return ""
	}
	return absolute(p.dir, word)
}

// Writes notes that the task writes the path in a word.
func (p Place) Writes(word string) { p.written = append(p.written, p.locate(word)) }

// UsesCopy reports whether anything of the task has been pointed to the copy.
func (p Place) UsesCopy() bool { return p.used }

// find returns the entry that a path names. It asks the file system only about a
// spelling that it does not know, so that a stored run does not depend on the originals.
func (s *Snapshot) find(at Place, word string) (path string, ok bool) {
	if path = at.locate(word); path == "" || slices.Contains(at.written, path) {
		return "", false
	} else if !s.has(path) {
		path = resolved(path)
	}
	return path, s.has(path)
}

func (s *Snapshot) use(at Place, path string) string {
	at.used = true
	return s.inCopy(s.dir, path)
}

// Path returns the copy of a file or directory that a word names, or else the word.
func (s *Snapshot) Path(at Place, word string) string {
	path, ok := s.find(at, word)
	end := path
	for range 40 { // links may form a ring
		if target := s.entries[end].target; target != "" {
			end = target
		}
	}
	if !ok || !s.has(end) || !s.holds(end) {
		return word
	}
	// Below the working directory, any directory may be meant for results, unless it was named as code.
	isCode := func(frozen string) bool { return within(end, frozen) && !within(s.workDir, frozen) }
	if s.entries[end].mode.IsDir() && !slices.ContainsFunc(s.paths, isCode) {
		return word
	}
	return s.use(at, path) + slashOf(word)
}

// slashOf returns the slashes that end a word, which more text may follow.
func slashOf(word string) string { return word[len(strings.TrimRight(word, "/")):] }

// Setting returns the value of a variable, or of a flag with an equals sign, pointed to the copy.
func (s *Snapshot) Setting(at Place, name, value string) string {
	switch {
	case output().MatchString(name):
		at.Writes(value)
		return value
	case name != pythonPath && name != "PATH":
		return s.Path(at, value)
	}
	var list []string
	for dir := range strings.SplitSeq(value, ":") {
		path, ok := s.find(at, dir)
		if ok && (s.holds(path) || slices.ContainsFunc(s.paths, func(frozen string) bool { return filepath.Dir(frozen) == path })) {
			list = append(list, s.use(at, path)+slashOf(dir))
		}
		if !ok || !s.holds(path) { // the copy has only a part of it
			list = append(list, dir)
		}
	}
	return strings.Join(list, ":")
}

// Words returns, for each word of a command, the words that take its place, or nil
// if it stays. Of a word that differs from task to task, the caller gives the [Head].
func (s *Snapshot) Words(at Place, words []string) [][]string {
	changes := make([][]string, len(words))
	isModule := false
	for i, word := range words {
		var changed string
		switch name, value, isPair := strings.Cut(word, "="); {
		case isModule, i == 0 && !strings.Contains(word, "/"): // a module and a bare program are looked up by name
			isModule = false
			continue
		case i > 0 && (words[0] == "tee" || (strings.HasPrefix(words[i-1], "-") && output().MatchString(words[i-1]))):
			at.Writes(word)
			continue
		case word == "-m" && i+1 < len(words) && endsInPython(words[:i]):
			if isModule = true; s.hasModule(at, words[i+1]) {
				changes[i] = []string{"-c", runModule, s.inCopy(s.dir, at.dir)}
			}
			continue
		case endsInPython(words[:i]) && word != "" && s.hasFile(at, word+"/__main__.py"):
			changed = filepath.Dir(s.Path(at, word+"/__main__.py")) + slashOf(word)
		default:
			if changed = s.Path(at, word); changed == word && isPair {
				changed = name + "=" + s.Setting(at, name, value)
			}
		}
		if changed != word {
			changes[i] = []string{changed}
		}
	}
	return changes
}

// Head returns the directory that a word starts with, given the text before its first unknown part. It may be "".
func Head(start string) string { return start[:strings.LastIndex(start, "/")+1] }

// endsInPython reports whether the next word is the script or the module of a Python.
func endsInPython(words []string) bool {
	for i, word := range slices.Backward(words) {
		if python().MatchString(word) {
			return true
		}
		isValue := i > 0 && (words[i-1] == "-X" || words[i-1] == "-W")
		if !isValue && (!strings.HasPrefix(word, "-") || word == "-m" || word == "-c") {
			break
		}
	}
	return false
}

func (s *Snapshot) hasFile(at Place, word string) bool { return s.Path(at, word) != word }

func (s *Snapshot) hasModule(at Place, name string) bool {
	path := strings.ReplaceAll(name, ".", "/")
	return name != "" && s.has(at.dir) && (s.hasFile(at, path+".py") || s.hasFile(at, path+"/__main__.py"))
}

// Env returns the KEY=VALUE pairs that each task gets before its own.
func (s *Snapshot) Env(at Place) []string {
	env := []string{s.Pair()}
	if list := s.Setting(at, pythonPath, s.pythonPath); list != s.pythonPath {
		env = append(env, pythonPath+"="+list)
	}
	return env
}

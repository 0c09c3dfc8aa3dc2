package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// The scripts in testdata/docs run the commands of the manual, as its pages
// have them. A script is named for its page: cli.txtar, or cli.ANY.txtar. The
// page "help" holds the examples in --help. A script has these besides:
//
//	example 'TEXT'          a program that runs the page's one command with TEXT in it
//	example 'TEXT' 'LAST'   the commands from that one to the one with LAST, in one shell
//	blocks/1.yaml           the page's first yaml block, and so on for each language
//	$PAGE, $clone           the page's file, and the root of the repository
//
// and the stand-ins in testdata/docs/bin for the programs that a user would have.
const docScripts = "testdata/docs"

func TestDocs(t *testing.T) {
	t.Parallel()
	runDocScripts(t, docScripts, nil)
}

func TestDocsOnSlurm(t *testing.T) {
	t.Parallel()
	runDocScripts(t, docScripts+"/slurm", slurmtest.Shared(t).Env())
}

func runDocScripts(t *testing.T, dir string, env []string) {
	pages := readManual(t)
	clone, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	// Scripts have no home, and would build everything anew without these.
	goVars := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS", "GOTOOLCHAIN"}
	for i, value := range strings.Split(output(t, "go", append([]string{"env"}, goVars...)...), "\n")[:len(goVars)] {
		env = append(env, goVars[i]+"="+value)
	}
	runScripts(t, dir, func(e *testscript.Env) error {
		t := e.T().(testing.TB)
		script := filepath.Join(dir, filepath.Base(t.Name())+".txtar")
		p, calls := callsOf(t, pages, script)
		e.Vars = append(e.Vars, env...)
		e.Vars = append(e.Vars, "clone="+clone, "PAGE="+filepath.Join(clone, p.path),
			"PATH="+filepath.Join(clone, docScripts, "bin")+string(os.PathListSeparator)+e.Getenv("PATH"))
		return p.lay(e.WorkDir, calls)
	})
}

func TestEveryCommandOfTheDocsIsRun(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	run := map[*example]bool{}
	for _, script := range glob(t, docScripts+"/*.txtar", docScripts+"/slurm/*.txtar") {
		_, calls := callsOf(t, pages, script)
		for _, c := range calls {
			for _, e := range c.examples {
				run[e] = true
			}
		}
	}
	const list = docScripts + "/elsewhere"
	for line := range strings.Lines(readText(t, list)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		cells := regexp.MustCompile(` +\| +`).Split(line, -1)
		if len(cells) != 3 || pages[cells[0]] == nil {
			t.Fatalf("%s: want PAGE | TEXT | FILE, got %s", list, line)
		}
		p := pages[cells[0]]
		run[p.examples[p.find(t, cells[1])]] = true
		if _, err := os.Stat(cells[2]); err != nil {
			t.Errorf("%s: %v", list, err)
		}
	}
	for name, p := range pages {
		for _, e := range p.examples {
			if !run[e] {
				t.Errorf("nothing runs this command of %s; add it to %s/%s.txtar, or list it in %s:\n%s", p.path, docScripts, name, list, e.text)
			}
		}
	}
}

func TestLinksOfTheDocs(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	inREADME := map[string]bool{"README.md": true}
	for _, path := range pagePaths(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, path), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			inREADME[target] = inREADME[target] || path == "README.md"
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
		if !inREADME[path] {
			t.Errorf("README.md has no link to %s", path)
		}
	}
}

func TestHelpHasGroupedFlagsAndTwoExamples(t *testing.T) {
	t.Parallel()
	title := regexp.MustCompile(`^[A-Z][A-Za-z ]+:\n`)
	flag := regexp.MustCompile(`(?m)^  (-\w,|   ) --\w`)
	for name, help := range readHelp(t) {
		if examples := split(t, section(help, "Examples")); len(examples) != 2 {
			t.Errorf("the help of %q has %d examples, want 2", name, len(examples))
		}
		if name != "" && !flag.MatchString(help) {
			t.Errorf("the help of %q lists no flag", name)
		}
		for paragraph := range strings.SplitSeq(help, "\n\n") {
			if flag.MatchString(paragraph) && !title.MatchString(paragraph) {
				t.Errorf("the help of %q has flags in no group:\n%s", name, paragraph)
			}
		}
	}
}

// A page is a file of the manual, or all of --help.
type page struct {
	path     string
	examples []*example
	blocks   map[string][]string // by language
}

// An example is one command. In a console block, the lines after it are shown as its output.
type example struct{ text, shown string }

// A call is a script's use of the program named example.
type call struct {
	args     []string
	examples []*example
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// pagePaths begins with the README.
func pagePaths(t testing.TB) []string { return glob(t, "README.md", "CONTRIBUTING.md", "docs/*.md") }

// readManual returns the pages by name.
func readManual(t testing.TB) map[string]*page {
	help := &page{path: "--help"}
	for _, text := range readHelp(t) {
		help.add(split(t, section(text, "Examples")))
	}
	pages := map[string]*page{"help": help}
	for _, path := range pagePaths(t) {
		p := &page{path: path, blocks: map[string][]string{}}
		for _, match := range fence.FindAllStringSubmatch(readText(t, path), -1) {
			switch language, block := match[1], match[2]; language {
			case "sh", "bash", "shell":
				p.add(split(t, block))
			case "console":
				for _, exchange := range strings.Split("\n"+block, "\n$ ")[1:] {
					text, shown := cutCommand(t, strings.TrimSuffix(exchange, "\n")+"\n")
					p.add([]*example{{text, shown}})
				}
			default:
				p.blocks[language] = append(p.blocks[language], block)
			}
		}
		pages[strings.TrimSuffix(filepath.Base(path), ".md")] = p
	}
	return pages
}

// readHelp returns the help of each command, and under "" that of jobfan itself.
func readHelp(t testing.TB) map[string]string {
	help := map[string]string{"": output(t, "jobfan", "--help")}
	for line := range strings.Lines(section(help[""], "Commands")) {
		name := strings.Fields(line)[0]
		help[name] = output(t, "jobfan", name, "--help")
	}
	return help
}

// section returns the lines of a help text between a title and the next blank line.
func section(help, title string) string {
	_, rest, _ := strings.Cut(help, "\n"+title+":\n")
	lines, _, _ := strings.Cut(rest, "\n\n")
	return lines
}

// split returns the commands of a block, without blank lines and comments between them.
func split(t testing.TB, block string) (examples []*example) {
	for block != "" {
		var text string
		if text, block = cutCommand(t, block); text != "" && text[0] != '#' {
			examples = append(examples, &example{text: text})
		}
	}
	return examples
}

// cutCommand cuts text after the first line at which bash would not ask for more.
func cutCommand(t testing.TB, text string) (command, rest string) {
	for line := range strings.Lines(text) {
		command += line
		if _, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err == nil && !strings.HasSuffix(line, "\\\n") {
			return strings.TrimSpace(command), text[len(command):]
		}
	}
	t.Fatalf("this is no whole command:\n%s", text)
	return "", ""
}

// add leaves out examples that the page already has.
func (p *page) add(examples []*example) {
	for _, e := range examples {
		if !slices.ContainsFunc(p.examples, func(old *example) bool { return *old == *e }) {
			p.examples = append(p.examples, e)
		}
	}
}

// find returns the index of the example that is text, or else of the only one that holds it.
func (p *page) find(t testing.TB, text string) int {
	var found []int
	for i, e := range p.examples {
		if e.text == text {
			return i
		}
		if strings.Contains(e.text, text) {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d commands of %s hold %q, want 1", len(found), p.path, text)
	}
	return found[0]
}

// callsOf reads a script without running it, so that one that needs Slurm counts everywhere.
func callsOf(t testing.TB, pages map[string]*page, script string) (p *page, calls []call) {
	name, _, _ := strings.Cut(filepath.Base(script), ".")
	if p = pages[name]; p == nil {
		t.Fatalf("%s is named for no page", script)
	}
	use := regexp.MustCompile(`(?m)^[^#\n]*\bexample ['"]([^'"]+)['"](?: ['"]([^'"]+)['"])?`)
	for _, match := range use.FindAllStringSubmatch(readText(t, script), -1) {
		args := slices.DeleteFunc(match[1:], func(arg string) bool { return arg == "" })
		calls = append(calls, call{args, p.examples[p.find(t, args[0]) : p.find(t, args[len(args)-1])+1]})
	}
	return p, calls
}

// lay writes the page's blocks into dir, and the file from which the program example takes its commands.
func (p *page) lay(dir string, calls []call) error {
	var cases strings.Builder
	for _, c := range calls {
		var texts, shown []string
		for _, e := range c.examples {
			texts, shown = append(texts, e.text), append(shown, e.shown)
		}
		fmt.Fprintf(&cases, "%s) text=%s shown=%s ;;\n", escape.ShellWord(strings.Join(c.args, " ")),
			escape.ShellWord(strings.Join(texts, "\n")), escape.ShellWord(strings.Join(shown, "")))
	}
	files := map[string]string{"examples.sh": "case $* in\n" + cases.String() + "esac\n"}
	for language, blocks := range p.blocks {
		for i, block := range blocks {
			files[fmt.Sprintf("%d.%s", i+1, language)] = block
		}
	}
	if err := os.Mkdir(filepath.Join(dir, "blocks"), 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, "blocks", name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t testing.TB, path string) (names []string) {
	dropped := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, match := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// prose returns a page without its fenced blocks.
func prose(t testing.TB, path string) string { return fence.ReplaceAllString(readText(t, path), "") }

func readText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func glob(t testing.TB, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if len(matches) == 0 {
			t.Fatalf("nothing matches %s (%v)", pattern, err)
		}
		paths = append(paths, matches...)
	}
	return paths
}

func output(t testing.TB, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), raceOptions)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}

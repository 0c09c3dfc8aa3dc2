package page

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// These tests show the pages of real runs, and paste the commands that they offer.

// A shell runs scripts in a directory of its own, with jobfan on the PATH.
type shell struct {
	testing.TB
	dir string
}

func newShell(t *testing.T) shell {
	findBrowser(t)
	if shared.binary == "" {
		dir, err := os.MkdirTemp("", "jobfan") //nolint:usetesting // it outlives this test
		if err != nil {
			t.Fatal(err)
		}
		shared.cleanups = append(shared.cleanups, func() { os.RemoveAll(dir) })
		if out, err := exec.Command("go", "build", "-race=false", "-o", dir, "../../..").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		shared.binary = dir
	}
	return shell{t, t.TempDir()}
}

// run returns all that a script prints, however it exits.
func (s shell) run(script string) string {
	cmd := exec.CommandContext(s.Context(), "bash", "-c", script)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + shared.binary + ":" + os.Getenv("PATH"), "HOME=" + s.dir}
	out, _ := cmd.CombinedOutput()
	return string(out)
}

// paste runs a line of the page far from the run's directory.
func (s shell) paste(line, want string) {
	s.Helper()
	if out := s.run("cd / && " + line + "; echo status $?"); !regexp.MustCompile(want).MatchString(out) {
		s.Errorf("%s does not print %q:\n%s", line, want, out)
	}
}

func (s shell) page(name string) string { return filepath.Join(s.dir, name) }

const troubledPipeline = `
for sample in A B C D E F; do mkdir -p data/$sample; touch data/$sample/reads.fq; done
cat > align.sh <<'END'
ulimit -c 0
test -e mended || case $1 in
*/A/*) kill -SEGV $$ ;;
*/B/*) kill -KILL $$ ;;
*/C/*) kill -ABRT $$ ;;
*/D/*) seq 500 >&2; echo the index is cut >&2; exit 3 ;;
esac
echo aligned $1 >&2
END
cat > rna.yaml <<'END'
stages:
  - {name: index, label: genome, shell: "if mkdir tried; then sleep 0.3; exit 1; fi", retries: 1}
  - {name: align's reads, glob: data/*/reads.fq, command: [sh, align.sh], retries: 1}
  - {name: annotate, needs: [index], glob: "*.gtf", command: [cat]}
  - {name: summary, needs: [index, align's reads, annotate], command: ["true"]}
END
jobfan pipeline --dir 'my runs' rna.yaml >/dev/null 2>&1
jobfan report --dir 'my runs' --html page.html && jobfan report --dir 'my runs'`

func TestFailuresLeadToTheCure(t *testing.T) {
	sh := newShell(t)
	terminal := sh.run(troubledPipeline)
	recovered := regexp.MustCompile(`(?s)FAILED .*SIGSEGV.*RECOVERED .* exit 1 +genome\n.* 1 +([\d.]+)(m?s) +\(2 attempts\) genome`).FindStringSubmatch(terminal)
	if recovered == nil {
		t.Fatalf("the terminal lacks the failures, or the recovered task apart from them:\n%s", terminal)
	}
	var ofGroup, ofTask []string
	atEachWidth(t, sh.page("page.html"), func(tab *tab) {
		if !eval[bool](tab, `document.querySelector("header").nextElementSibling.id === "problems"`) {
			tab.Error("failures do not come first")
		}
		tab.shows("failures", "stage annotate: no file matches *.gtf", "data/A/reads.fq", "KILL mostly comes from the system")
		tab.lists("#failures summary b", "SIGSEGV", "SIGKILL", "SIGABRT", "exit 3")
		tab.lists("#recovered summary b", "exit 1")
		tab.shows("slowest", "recovered", recovered[1]+" "+recovered[2])
		tab.lists("#graph .name", "index", "align's reads", "annotate", "summary")
		tab.shows("graph", "2/6", "4 failed", "blocked")
		if n := len(tab.all("#graph path")); n != 6 { // one link skips a layer, in two pieces
			tab.Errorf("the graph has %d links", n)
		}

		tab.click("#failures details:last-child summary")
		tab.await(`!!document.querySelector("#failures details:last-child pre")`)
		showsItsEnd(tab, "#failures details:last-child .output")
		ofGroup = tab.all("#failures details:last-child .paste")

		tab.click(`#graph .node[data-state="failed"]`)
		tab.lists("#tasks tbody button", "A", "B", "C", "D", "E", "F")
		tab.click("#tasks tbody tr:nth-child(4) td")
		tab.shows("task", "data/D/reads.fq", "Attempt 1 failed (exit 3)", "the index is cut")
		showsItsEnd(tab, "#task .output")
		ofTask = tab.all("#task .paste")
		tab.click("#task tbody button")
		tab.shows("task", "stderr of attempt 1", "--task 4 --attempt 1")
		tab.do(chromedp.KeyEvent(kb.Escape))
		tab.click("#tasks tbody tr:nth-child(6) button")
		tab.shows("task", "succeeded", "aligned data/F/reads.fq")
	})
	if len(ofGroup) != 2 || len(ofTask) != 2 {
		t.Fatalf("the commands are %q and %q", ofGroup, ofTask)
	}
	sh.paste(ofGroup[0], `(?s)the index is cut\n.*status 0`)
	sh.paste(ofTask[0], `(?s)the index is cut\n.*status 0`)
	sh.run("touch mended some.gtf")
	sh.paste(ofTask[1], `aligned data/D/reads.fq`)
	sh.paste(ofGroup[1], `(?s)aligned data/A/reads.fq.*status 0`)
}

func showsItsEnd(tab *tab, selector string) {
	tab.Helper()
	outer := tab.box(selector)
	inner := eval[[]float64](tab, `(b => [b.top, b.bottom])(document.querySelector("`+selector+` pre").getBoundingClientRect())`)
	if inner[0] >= outer[1] || inner[1] > outer[1]+outer[3]+1 {
		tab.Errorf("%s at %v shows the text at %v, and so not just its end", selector, outer, inner)
	}
}

func TestLiveAndAbandonedRuns(t *testing.T) {
	sh := newShell(t)
	terminal := sh.run(`
jobfan run -j 1 --shell -- 'touch began; until test -e go; do sleep 0.05; done; echo did {}' ::: liver lung skin >/dev/null 2>&1 &
until test -e began && jobfan status --json | grep -q '"input_complete":true'; do kill -0 $! || exit; sleep 0.05; done
jobfan report --html live.html; jobfan report
kill -KILL $!; wait
jobfan report --html abandoned.html; jobfan report`)
	if !regexp.MustCompile(`(?s)state +running\n.*PENDING.* 2 +lung, skin +\w.*state +abandoned.* abandoned +0/3`).MatchString(terminal) {
		t.Errorf("the terminal has:\n%s", terminal)
	}
	atEachWidth(t, sh.page("live.html"), func(tab *tab) {
		tab.shows("name", "running")
		tab.shows("about", "page written")
		tab.lists("#pending li button", "lung", "skin")
	})
	var commands []string
	atEachWidth(t, sh.page("abandoned.html"), func(tab *tab) {
		tab.shows("name", "abandoned")
		tab.shows("stages", "abandoned")
		tab.shows("problems", "it has no coordinator")
		tab.lists("#pending li button", "liver", "lung", "skin")
		commands = tab.all("#problems .paste")
	})
	sh.run("touch go")
	sh.paste(strings.Join(commands, " && "), `(?s)did liver\ndid lung\ndid skin\n.*status 0`)
}

func TestSweep(t *testing.T) {
	sh := newShell(t)
	sh.run(`
printf 'rate,model,loss\n0.001,big,10\n0.1,big,9.5\n1,small,nan\n0.01,small,-2e-1\n' > trials.csv
jobfan run --table trials.csv -- jobfan metric final {loss}
jobfan report --html page.html`)
	atEachWidth(t, sh.page("page.html"), func(tab *tab) {
		const column = `#results td[data-label="final"]`
		tab.click(`#results th[data-label="final"] button`)
		tab.lists(column, "-2e-1", "9.5", "10", "nan")
		tab.click(`#results th[data-label="final"] button`)
		tab.lists(column, "10", "9.5", "-2e-1", "nan")
		tab.shows("plot-area", "model = big", "model = small", "3 of 4 tasks")

		// The least rate has the greatest loss, so its point is at the top left.
		box := tab.box("#plot")
		x, y := box[0]+64+(box[2]-88)/22, box[1]+24+212.0/22
		tab.do(chromedp.MouseEvent("mouseMoved", x, y))
		tab.shows("tip", "0.001", "big", "10")
		tab.do(chromedp.MouseClickXY(x, y))
		tab.shows("task", "task 1", "jobfan metric final 10")
		tab.do(chromedp.KeyEvent(kb.Escape))

		const picture = `document.getElementById("plot").toDataURL()`
		before := eval[string](tab, picture)
		if tab.enter("plot-x", "1"); eval[string](tab, picture) == before {
			tab.Error("another input gives the same plot")
		}
	})
}

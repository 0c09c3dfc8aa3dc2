package page

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// retried is a run of 20 s in one slot: a wait of 4 s, a failure of 6 s, and a
// retry of 10 s. Every string in it is text.
func retried(text string) *report.Report {
	const s = time.Second
	stage := &report.Stage{
		Name: text, Needs: []string{text}, State: record.Succeeded, Slurm: true, Counts: record.Counts{Succeeded: 1},
		Wall: 20 * s, QueueWait: 4 * s, MaxQueueWait: 4 * s, Busy: 16 * s, CPU: 12 * s, Efficiency: 0.75,
		PeakMemory: 300 << 20, AskedMemory: 1 << 30, Suggested: "mem=400M time=1", Slowest: []int{0},
		Waits: []report.Wait{{Job: "41_2", Host: text, Elapsed: 4 * s}},
		Tasks: []report.Task{{Number: 7, Label: text, Command: text, Inputs: text, State: record.Succeeded, Attempts: []report.Attempt{
			{Number: 1, At: 4 * s, Elapsed: 6 * s, Host: text, State: record.Failed, Cause: executor.CauseExit, ExitCode: 3, Detail: text},
			{
				Number: 2, At: 10 * s, Elapsed: 10 * s, Host: text, State: record.Succeeded, MaxRSS: 300 << 20,
				Spans: []report.Span{{Name: text, At: 11 * s, Elapsed: 2500 * time.Millisecond}},
			},
		}}},
	}
	stage.Failures = []report.Failure{{Outcome: stage.Tasks[0].Attempts[0].Outcome(), Prospect: report.Recovered, Tasks: []int{0}}}
	return &report.Report{
		Run: "d74e7154", Error: text, Name: text, Title: text, Wall: 20 * s, Stages: []*report.Stage{stage},
		Timers: []report.Timer{{Name: text, Count: 1, Total: 2500 * time.Millisecond}},
	}
}

// generated is a pipeline of three stages whose tasks fill some slots, sixteen to a node.
func generated(tasks, slots int) *report.Report {
	random := rand.New(rand.NewPCG(1, 2))
	r := &report.Report{Run: "d74e7154", Name: "genomes", Title: "pipeline.yaml", Began: time.Unix(1_800_000_000, 0)}
	for i, name := range []string{"trim", "align", "count"} {
		s := &report.Stage{Name: name, State: record.Succeeded, Slurm: true, At: r.Wall, Suggested: "cpus=1,mem=2G,time=20"}
		free := make([]time.Duration, slots)
		for slot := range free {
			wait := time.Duration(random.Float64() * float64(time.Minute))
			free[slot] = s.At + wait
			s.Waits = append(s.Waits, report.Wait{Job: fmt.Sprint(40+i, "_", slot), At: s.At, Elapsed: wait})
		}
		for n := range (tasks + i) / 3 {
			file, slot := fmt.Sprintf("reads/sample-%06d.fastq.gz", n), n%slots
			task := report.Task{Number: n + 1, Label: file[6:19], Command: name + " --threads 1 " + file, Inputs: file, State: record.Succeeded}
			for try, again := 1, true; again; try++ {
				a := report.Attempt{
					Number: try, At: free[slot], Elapsed: time.Duration(math.Exp(random.NormFloat64()/2) * float64(i+1) * 2e10),
					MaxRSS: int64(math.Exp(random.NormFloat64()/4) * float64(i+1) * 3e8), State: record.Succeeded,
					Host: fmt.Sprint("node", slot/16+1), Slot: slot % 16, Job: s.Waits[slot].Job,
				}
				a.Spans = []report.Span{{Name: "load", At: a.At, Elapsed: a.Elapsed / 3}}
				if again = try == 1 && n%997 == 1; again {
					a.State, a.Cause, a.Detail = record.Failed, executor.CauseOutOfMemory, "reading the index\nKilled\n"
				}
				free[slot] += a.Elapsed
				s.Busy, s.PeakMemory, r.Wall = s.Busy+a.Elapsed, max(s.PeakMemory, a.MaxRSS), max(r.Wall, free[slot])
				task.Attempts = append(task.Attempts, a)
			}
			s.Tasks = append(s.Tasks, task)
		}
		s.Wall, s.Counts.Succeeded, s.Slowest = r.Wall-s.At, len(s.Tasks), []int{0}
		r.Stages = append(r.Stages, s)
	}
	r.CriticalPath = r.Stages
	return r
}

func TestFiguresAndHover(t *testing.T) {
	tab := newTab(t)
	tab.open(save(t, retried("align")))
	tab.shows("figures", "20 s", "300 MiB", "of 2 attempts")
	tab.shows("stages", "20 s", "max 4 s", "75%", "300 MiB of 1 GiB", "--job-resources 'mem=400M time=1'")
	tab.shows("histograms", "median 16 s", "max 300 MiB")
	tab.shows("slowest", "align", "16 s", "2 attempts")
	tab.shows("timers", "align", "2.5 s")
	tab.shows("recovered", "exit 3", "1 task")

	tab.hover(0.2, 0.45)
	tab.shows("tip", "in the queue", "41_2", "4 s")
	tab.hover(0.4, 0.8)
	tab.shows("tip", "task 7", "failed", "1 of 2", "exit 3", "6 s")
	tab.hover(0.8, 0.8)
	tab.shows("tip", "succeeded", "2 of 2", "10 s", "300 MiB", "Timer align", "2.5 s")
	tab.hover(0.8, 0.45)
	if got := tab.text("tip"); got != "" {
		t.Errorf("empty space has the details %q", got)
	}

	tab.do(chromedp.Click(chromedp.CSS("#stages button")))
	if got, want := eval[string](tab, `String(getSelection())`), "--job-resources 'mem=400M time=1'"; got != want {
		t.Errorf("Copy takes %q, want %q", got, want)
	}
}

func TestZoomAndPan(t *testing.T) {
	tab := newTab(t)
	tab.open(save(t, retried("align")))
	whole := tab.picture()
	tab.box("#zoom")
	x, y := tab.point(0.5, 0.45)
	for _, step := range []struct {
		name string
		do   chromedp.Action[chromedp.Void]
	}{
		{"the button", chromedp.Click(chromedp.ID("zoom-in"))},
		{"Ctrl and the wheel", chromedp.MouseEvent("mouseWheel", x, y, func(p *input.DispatchMouseEventParams) { p.DeltaX, p.DeltaY, p.Modifiers = 1, -200, 2 })},
		{"a drag", chromedp.Steps(
			chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft),
			chromedp.MouseEvent("mouseMoved", x-200, y, chromedp.ButtonLeft),
			chromedp.MouseEvent("mouseReleased", x-200, y, chromedp.ButtonLeft))},
		{"the plus key", chromedp.KeyEvent("+")},
		{"an arrow key", chromedp.KeyEvent(kb.ArrowLeft)},
	} {
		view, picture := tab.text("view"), tab.picture()
		tab.do(step.do)
		if tab.text("view") == view || tab.picture() == picture {
			t.Errorf("%s left the view at %q", step.name, view)
		}
	}
	tab.do(chromedp.Click(chromedp.ID("zoom-fit")))
	if tab.picture() != whole {
		t.Error("Fit does not bring back the first view")
	}
}

func TestThemeFollowsTheSystemAndTheButton(t *testing.T) {
	tab := newTab(t)
	tab.open(save(t, retried("align")))
	const scheme = `getComputedStyle(document.body).colorScheme`
	for _, want := range []string{"light", "dark"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: want}}}
		call(tab, emulation.SetEmulatedMedia, media)
		if got := eval[string](tab, scheme); got != want {
			t.Errorf("the page is %s on a %s system", got, want)
		}
	}
	dark := tab.picture()
	tab.do(chromedp.Click(chromedp.ID("theme")))
	if eval[string](tab, scheme) != "light" || tab.picture() == dark {
		t.Error("the button does not make the page and the timeline light")
	}
}

func TestTextStaysText(t *testing.T) {
	tab := newTab(t)
	for text, want := range map[string]string{
		"<script>":                     "<script>",
		"</script><img src=x><!--":     "</script><img src=x><!--",
		`"'&amp;{{.}}é日本`:              `"'&amp;{{.}}é日本`,
		"\x1b[31ma\x00b\xff\u202ec":    "a␀b\ufffd\\u202ec",
		strings.Repeat("long", 50_000): "longlong",
	} {
		tab.open(save(t, retried(text)))
		tab.hover(0.4, 0.8)
		for _, id := range []string{"name", "about", "stages", "legend", "tip", "slowest", "timers", "failures", "tasks"} {
			tab.shows(id, want)
		}
		tab.click("#tasks tbody button")
		tab.shows("task", want)
		if n := eval[int](tab, `document.querySelectorAll("script, img").length`); n != 2 {
			t.Errorf("%.30q: %d scripts and images, want the page's own 2", text, n)
		}
	}
	// The longest text on the narrowest screen.
	tab.do(chromedp.EmulateViewport(360, 800))
	tab.open(save(t, retried(strings.Repeat("long", 50_000))))
	if width := eval[int](tab, `document.documentElement.scrollWidth`); width > 360 {
		t.Errorf("the page is %d pixels wide on a screen of 360", width)
	}
}

func TestSparseRuns(t *testing.T) {
	tab := newTab(t)
	tab.open(save(t, &report.Report{}))
	tab.shows("chart", "No task has started")

	tab.open(save(t, &report.Report{Stages: []*report.Stage{{Tasks: []report.Task{
		{Number: 1, State: record.Pending},
		{Number: 2, Attempts: []report.Attempt{{State: record.Running}}},
	}}}}))
	tab.hover(0.113, 0.7)
	tab.shows("tip", "task 2", "running")
	if text := eval[string](tab, `document.body.innerText`); strings.Contains(text, "NaN") || strings.Contains(text, "undefined") {
		t.Errorf("unknown figures show as:\n%s", text)
	}

	resumed := retried("align")
	resumed.Stages[0].Tasks[0].Attempts[1].At += 72 * time.Hour
	tab.open(save(t, resumed))
	tab.hover(0.4, 0.8)
	tab.shows("tip", "1 of 2")
	tab.hover(0.8, 0.8)
	tab.shows("tip", "2 of 2", "3d 10s")
}

func TestLargeRun(t *testing.T) {
	tab := newTab(t)
	for _, slots := range []int{128, 5000} {
		tab.open(save(t, generated(100_000, slots)))
		tab.shows("figures", "100,000")
		whole := tab.picture()
		tab.hover(0.16, 0.6)
		tab.shows("tip", "trim", "sample-0")
		tab.enter("search", "COUNT 033333")
		tab.lists("#tasks tbody button", "sample-033333")
		tab.click("#tasks tbody button")
		tab.click("#task p button")
		if tab.picture() == whole {
			t.Errorf("%d slots: Show leaves the view as it was", slots)
		}
	}
}

// BenchmarkOpen measures from the request for the file to the first frame that shows the timeline.
// The CPU time of the page's own thread is the figure to compare on a busy machine.
func BenchmarkOpen(b *testing.B) {
	for _, slots := range []int{128, 5000} {
		b.Run(fmt.Sprintf("tasks=100000/slots=%d", slots), func(b *testing.B) {
			tab, path := newTab(b), save(b, generated(100_000, slots))
			call(tab, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
			var busy float64
			for b.Loop() {
				tab.open(path)
				if busy == 0 {
					busy = tab.cpuSeconds()
				}
			}
			b.ReportMetric(busy, "first-cpu-s")
			info, err := os.Stat(path)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(info.Size())/1e6, "file-MB")
		})
	}
}

package page

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// crowded is a stage whose tasks take a second each, in eight slots. Of each thousand, one fails.
func crowded(tasks int) *report.Report {
	s := &report.Stage{Name: "align", State: record.Failed, Wall: time.Duration(tasks/8) * time.Second, Suggested: "cpus-per-task=2,mem=2G,time=0:20:00"}
	failure := report.Failure{Prospect: report.StillFailed}
	for i := range tasks {
		a := report.Attempt{Number: 1, At: time.Duration(i/8) * time.Second, Elapsed: time.Second - time.Duration(i)*time.Microsecond, Slot: i % 8, State: record.Succeeded}
		if i%1000 == 500 {
			a.State, a.Cause, a.ExitCode = record.Failed, executor.CauseExit, 2
			failure.Outcome, failure.Tasks = a.Outcome(), append(failure.Tasks, i)
		}
		name := fmt.Sprint("s", i+1)
		s.Counts.Add(record.Standing{State: a.State})
		s.Tasks = append(s.Tasks, report.Task{Number: i + 1, Label: name, Inputs: name + ".fq", State: a.State, Attempts: []report.Attempt{a}})
	}
	s.Failures = []report.Failure{failure}
	return &report.Report{Run: "d74e7154", State: record.Failed, Wall: s.Wall, Stages: []*report.Stage{s}}
}

// redPixels finds where the timeline is red, as shares of its size: for each patch, the first pixel.
const redPixels = `(canvas => {
	const {width, height} = canvas, {data} = canvas.getContext("2d").getImageData(0, 0, width, height), found = [];
	for (let x = 0; x < width; x++) for (let y = 0; y < height; y++) {
		const i = 4 * (y * width + x);
		if (data[i] > 180 && data[i + 1] < 60) { found.push([(x + 0.5) / width, (y + 0.5) / height]); x += 9; break; }
	}
	return found;
})(document.getElementById("timeline"))`

func TestFewFailuresAmongMany(t *testing.T) {
	var inputs []string
	for i := range 20 {
		inputs = append(inputs, fmt.Sprintf("s%d.fq", 1000*i+501))
	}
	atEachWidth(t, save(t, crowded(20_000)), func(tab *tab) {
		tab.click("#failures .more")
		tab.lists("#failures li > code", inputs...)

		crosses := eval[[][2]float64](tab, redPixels)
		if len(crosses) != 20 {
			tab.Fatalf("%d crosses", len(crosses))
		}
		for _, i := range []int{0, 7, 19} {
			tab.hover(crosses[i][0], crosses[i][1])
			tab.shows("tip", "failed", inputs[i])
		}
		tab.do(chromedp.MouseClickXY(tab.point(crosses[7][0], crosses[7][1])))
		tab.shows("task", "task 7501", "exit 2")
	})
}

func TestTasksAreSearchedFilteredAndSorted(t *testing.T) {
	tab := newTab(t)
	tab.open(save(t, crowded(3000)))
	const names = "#tasks tbody tr:nth-child(-n + 3) button"
	tab.lists(names, "s501", "s1501", "s2501")
	tab.click(`#tasks th[data-label="Task"] button`)
	tab.lists(names, "s1", "s2", "s3")
	tab.click("#tasks .foot button:last-child")
	tab.lists(names, "s21", "s22", "s23")
	tab.shows("tasks", "21 to 40 of 3,000")
	tab.click(`#tasks th[data-label="Took"] button`)
	tab.click(`#tasks th[data-label="Took"] button`)
	tab.lists(names, "s3000", "s2999", "s2998")
	tab.enter("state-filter", "1")
	tab.lists(names, "s2501", "s1501", "s501")
	tab.enter("search", "exit S15")
	tab.lists(names, "s1501")
	tab.enter("state-filter", "0")
	tab.enter("search", "#25")
	tab.lists(names, "s25")
	tab.enter("search", "nothing")
	tab.shows("tasks", "No task matches")
}

func TestKeyboardWheelAndTouch(t *testing.T) {
	r := crowded(1000)
	r.Stages = append(r.Stages, &report.Stage{Name: "a stage with a long name", Needs: []string{"align"}, State: record.Cancelled})
	r.CriticalPath = r.Stages
	atEachWidth(t, save(t, r), func(tab *tab) {
		for i := range 2 {
			if width := tab.box(fmt.Sprintf("#stages tr:nth-child(%d) .name", i+1))[2]; width < 30 {
				tab.Errorf("a stage's name is %v pixels wide", width)
			}
		}
		if height := tab.box("#stages .paste")[3]; height > 50 {
			tab.Errorf("the advice is %v pixels high", height)
		}

		tabTo := func(selector string) {
			for range 40 {
				if err := chromedp.Do(tab.ctx, chromedp.KeyEvent(kb.Tab)); err != nil {
					tab.Fatal(err)
				}
				if eval[bool](tab, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
					return
				}
			}
			tab.Fatalf("Tab does not reach %s", selector)
		}
		tabTo("#timeline")
		tab.do(chromedp.KeyEvent("nn"))
		// KeyEvent would send the character even though the page has taken the key.
		call(tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r"})
		tab.shows("task", "s2.fq")
		tab.do(chromedp.KeyEvent(kb.Escape))
		tabTo("#search")
		tab.do(chromedp.KeyEvent("s777"))
		tabTo("#tasks tbody button")
		tab.do(chromedp.KeyEvent(kb.Enter))
		tab.shows("task", "s777.fq", "jobfan logs --task 777 d74e7154")
		tab.do(chromedp.KeyEvent(kb.Escape))
		tab.lists(":focus", "s777")

		// The timeline is still zoomed in, and the page scrolls all the same.
		scrolls := func(by float64, gesture func(x, y float64)) {
			x, y := tab.point(0.6, 0.5)
			before := eval[float64](tab, `scrollY`)
			gesture(x, y)
			tab.await(fmt.Sprintf(`(scrollY - %v) * %v > 0`, before, by))
		}
		for _, by := range []float64{-50, 50} {
			scrolls(by, func(x, y float64) {
				tab.do(chromedp.MouseEvent("mouseWheel", x, y, func(p *input.DispatchMouseEventParams) { p.DeltaX, p.DeltaY = 1, by }))
			})
		}
		scrolls(1, func(x, y float64) {
			for i, kind := range []input.DispatchTouchEventType{"touchStart", "touchMove", "touchMove", "touchMove", "touchCancel"} {
				points := []*input.TouchPoint{{X: x, Y: y - 25*float64(i)}}
				if kind == "touchCancel" { // the page would glide on after an end
					points = points[:0]
				}
				call(tab, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: points})
			}
		})
	})
}

func TestJobsInTheQueue(t *testing.T) {
	s := &report.Stage{
		Name: "align", State: record.Running, Slurm: true, Counts: record.Counts{Pending: 1}, Wall: time.Minute,
		Waiting: []string{"jobs in Slurm's queue, for the reason Priority"}, Queued: []report.Wait{{Job: "41", Elapsed: time.Minute}},
		Tasks: []report.Task{{Number: 1, Label: "liver", State: record.Pending}},
	}
	atEachWidth(t, save(t, &report.Report{State: record.Running, Stages: []*report.Stage{s}}), func(tab *tab) {
		tab.shows("pending", "Priority", "liver")
		tab.shows("figures", "1m 00s and still waiting")
		tab.hover(0.6, 0.7)
		tab.shows("tip", "in the queue", "41", "Priority")
		tab.click("#pending li button")
		tab.shows("task", "Priority", "It has not started")
	})
}

func TestStderrKeepsToItsRoom(t *testing.T) {
	r := crowded(4000)
	for i := range r.Stages[0].Tasks {
		r.Stages[0].Tasks[i].Attempts[0].Detail = fmt.Sprint(i, strings.Repeat("x", 4000))
	}
	d := newData(r, Guide{})
	if size := len(strings.Join(d.Texts, "")); size > stderrRoom+100 {
		t.Errorf("the page has %d bytes of text", size)
	}
	if d.Attempts.Stderr[3500] == leftOut || d.Attempts.Stderr[3499] != leftOut {
		t.Error("a success has taken the room of a failure")
	}
}

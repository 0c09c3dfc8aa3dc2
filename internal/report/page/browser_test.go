package page

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/jobfan/jobfan/internal/report"
)

// A tab is a page in headless Chromium. Its test fails if the page throws,
// writes to the console, or asks for anything but its own file.
type tab struct {
	testing.TB
	ctx context.Context

	mu         sync.Mutex
	complaints []string
	requests   []string
	opened     int
}

func findBrowser(tb testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("JOBFAN_TEST_REQUIRE") != "" {
		tb.Fatal("chromium is not on the PATH; scripts/test.sh installs it")
	}
	tb.Skip("chromium is not on the PATH")
	return ""
}

// shared holds what all tests use, as each takes seconds to make.
var shared struct {
	browser context.Context
	binary  string
	// cleanups run after the last test.
	cleanups []func()
}

func TestMain(m *testing.M) {
	m.Run()
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
}

func browser(tb testing.TB) context.Context {
	if shared.browser != nil {
		return shared.browser
	}
	// The defaults include the flags against background networking and sync.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findBrowser(tb)), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-smooth-scrolling", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(ctx)
	shared.cleanups = append(shared.cleanups, stopAllocator, stop)
	if err := chromedp.Do(ctx); err != nil {
		tb.Fatal(err)
	}
	shared.browser = ctx
	return ctx
}

func newTab(tb testing.TB) *tab {
	t := &tab{TB: tb}
	var stop func()
	t.ctx, stop = chromedp.NewContext(browser(tb), chromedp.WithListener(t.observe))
	tb.Cleanup(stop)
	t.do(chromedp.EmulateViewport(1280, 1000))
	tb.Cleanup(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if len(t.complaints) > 0 {
			tb.Errorf("the console has:\n%s", strings.Join(t.complaints, "\n"))
		}
		if len(t.requests) != t.opened {
			tb.Errorf("%d pages made the requests %q", t.opened, t.requests)
		}
	})
	return t
}

func (t *tab) observe(event any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		t.complaints = append(t.complaints, e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		t.complaints = append(t.complaints, fmt.Sprint("a call of console.", e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			t.complaints = append(t.complaints, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		t.requests = append(t.requests, e.Request.URL)
	}
}

// save writes r's page to a file, and returns its path.
func save(tb testing.TB, r *report.Report) string {
	file, err := os.Create(filepath.Join(tb.TempDir(), "report.html"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	if err := Write(file, r, Guide{Run: r.Run}); err != nil {
		tb.Fatal(err)
	}
	return file.Name()
}

// open returns once the page is on the screen.
func (t *tab) open(path string) {
	t.Helper()
	t.opened++
	t.do(chromedp.Navigate("file://" + path))
}

// do takes the steps, and waits until their effect is drawn.
func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
	eval[bool](t, `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

// call sends one command to the browser, and waits until its effect is drawn.
func call[P, R any](t *tab, command cdp.Command[P, R], params P) {
	t.Helper()
	if _, err := chromedp.Call(t.ctx, command, params); err != nil {
		t.Fatal(err)
	}
	t.do()
}

func eval[T any](t *tab, script string) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return value
}

// text returns what a reader sees of an element.
func (t *tab) text(id string) string {
	t.Helper()
	return eval[string](t, fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText : "")(document.getElementById(%q))`, id))
}

func (t *tab) shows(id string, wants ...string) {
	t.Helper()
	got := t.text(id)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("#%s lacks %q:\n%s", id, want, got)
		}
	}
}

// point returns the place in the window of a point of the timeline, given as shares of its size.
func (t *tab) point(across, down float64) (x, y float64) {
	t.Helper()
	box := t.box("#timeline")
	return box[0] + across*box[2], box[1] + down*box[3]
}

// box scrolls to an element, and returns its x, y, width and height.
func (t *tab) box(selector string) []float64 {
	t.Helper()
	eval[bool](t, fmt.Sprintf(`!document.querySelector(%q).scrollIntoView({block: "nearest"})`, selector))
	t.do() // the scroll would hide a tip that came before it
	return eval[[]float64](t, fmt.Sprintf(`(b => [b.x, b.y, b.width, b.height])(document.querySelector(%q).getBoundingClientRect())`, selector))
}

// all returns the texts of the elements that a selector matches.
func (t *tab) all(selector string) []string {
	t.Helper()
	return eval[[]string](t, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText)`, selector))
}

func (t *tab) lists(selector string, want ...string) {
	t.Helper()
	if got := t.all(selector); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", selector, got, want)
	}
}

func (t *tab) click(selector string) {
	t.Helper()
	box := t.box(selector)
	t.do(chromedp.MouseClickXY(box[0]+box[2]/2, box[1]+box[3]/2))
}

// enter gives a field a value, as typing or choosing would.
func (t *tab) enter(id, value string) {
	t.Helper()
	eval[bool](t, fmt.Sprintf(`(e => (e.value = %q, ["input", "change"].every(n => e.dispatchEvent(new Event(n)))))(document.getElementById(%q))`, value, id))
}

// await returns once a condition holds in the page.
func (t *tab) await(condition string) {
	t.Helper()
	for began := time.Now(); !eval[bool](t, condition); t.do() {
		if time.Since(began) > time.Minute {
			t.Fatalf("never true: %s", condition)
		}
	}
}

// atEachWidth checks a page on a phone, a tablet and a desktop. None may have to scroll sideways.
func atEachWidth(t *testing.T, path string, check func(*tab)) {
	tab := newTab(t)
	defer func() { tab.TB = t }()
	for _, width := range []int64{390, 820, 1280} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			tab.TB = t
			tab.do(chromedp.EmulateViewport(width, 800, chromedp.EmulateTouch))
			tab.open(path)
			if got := eval[int64](tab, `document.documentElement.scrollWidth`); got > width {
				t.Errorf("the page is %d pixels wide", got)
			}
			check(tab)
		})
	}
}

func (t *tab) hover(across, down float64) {
	t.Helper()
	x, y := t.point(across, down)
	t.do(chromedp.MouseEvent("mouseMoved", x, y))
}

// cpuSeconds returns how long the page's thread has worked.
func (t *tab) cpuSeconds() float64 {
	t.Helper()
	result, err := chromedp.Call(t.ctx, performance.GetMetrics, cdp.Empty{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Metrics[slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
}

func (t *tab) picture() string {
	t.Helper()
	return eval[string](t, `document.getElementById("timeline").toDataURL()`)
}

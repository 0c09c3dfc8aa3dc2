package page

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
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

func newTab(tb testing.TB) *tab {
	// The defaults include the flags against background networking and sync.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findBrowser(tb)), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	t := &tab{TB: tb}
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(tb.Context()), options...)
	tb.Cleanup(stop)
	t.ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(t.observe))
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
	if err := Write(file, r); err != nil {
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
	return eval[string](t, fmt.Sprintf(`(e => e.hidden ? "" : e.innerText)(document.getElementById(%q))`, id))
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
	box := eval[[]float64](t, `(b => [b.x, b.y, b.width, b.height])(document.getElementById("timeline").getBoundingClientRect())`)
	return box[0] + across*box[2], box[1] + down*box[3]
}

func (t *tab) hover(across, down float64) {
	t.Helper()
	x, y := t.point(across, down)
	t.do(chromedp.MouseEvent("mouseMoved", x, y))
}

func (t *tab) picture() string {
	t.Helper()
	return eval[string](t, `document.getElementById("timeline").toDataURL()`)
}

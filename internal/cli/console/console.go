// Package console owns stdout and stderr. Tasks' output, jobfan's messages, the
// log and the status line all pass through one [Console], so none of them tears
// another, and no text of a user's reaches the terminal as a control code
// inside a line of jobfan's own.
package console

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/jobfan/jobfan/internal/text/escape"
)

// A Console is safe for concurrent use.
type Console struct {
	// printing is held for all of a Print, so that two outputs never mix.
	printing sync.Mutex
	givenUp  bool                      // an output has missed its deadline; guarded by printing
	deadline atomic.Pointer[time.Time] // nil until Hurry is called

	stdout, stderr *os.File
	// joined says that both streams end in one place, and piped that stdout
	// goes to a program, which may itself print to the terminal.
	joined, piped bool
	terminal      bool
	log           zerolog.Logger
	json          bool

	mu      sync.Mutex
	status  string
	shown   bool // the status line is on the screen
	busy    bool // the pipe was written to since the last SetStatus
	midLine bool // what stderr shows last is not a whole line

	notices  []string
	released bool
}

// New returns the owner of the two files.
func New(stdout, stderr *os.File) *Console {
	c := &Console{stdout: stdout, stderr: stderr}
	c.terminal = term.IsTerminal(int(stderr.Fd())) && os.Getenv("TERM") != "dumb"
	if out, err := stdout.Stat(); err == nil {
		other, err := stderr.Stat()
		c.joined = err == nil && os.SameFile(out, other)
		c.piped = out.Mode()&fs.ModeNamedPipe != 0
	}
	if c.piped {
		if c.stdout = withDeadlines(stdout); c.joined {
			c.stderr = c.stdout
		}
	}
	c.SetLogging(false, false)
	return c
}

// withDeadlines returns a pipe whose writes can be cut short, or else the given
// one. It is opened anew, as the other processes that share it expect it to block.
// That takes /proc, so on macOS a write is never cut short.
func withDeadlines(pipe *os.File) *os.File {
	own, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(pipe.Fd())), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return pipe
	}
	return own
}

// Print lets fn write to both streams with nothing of jobfan's in between.
func (c *Console) Print(fn func(stdout, stderr io.Writer) error) error {
	c.printing.Lock()
	defer c.printing.Unlock()
	c.renewDeadline(c.stdout)
	if c.givenUp {
		return ErrGivenUp
	}
	t := turn{Console: c}
	defer t.end()
	err := fn(turnWriter{&t, c.stdout}, turnWriter{&t, c.stderr})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.givenUp = true
		return ErrGivenUp
	}
	return err
}

// Text lets fn write to stdout through a buffer, which keeps the first error.
// It is for a command's own report, while no status line is shown.
func (c *Console) Text(fn func(stdout io.Writer) error) error {
	out := bufio.NewWriter(c.stdout)
	if err := fn(out); err != nil {
		_ = out.Flush() // print what came before the error; a failure here may be that same error
		return err
	}
	return out.Flush()
}

// Sayf tells the user something. Lines after the first are indented under it.
func (c *Console) Sayf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if c.json {
		c.log.Log().Msg(text)
	} else {
		c.say(text)
	}
}

// Warn tells the user of something that may not be what they meant.
func (c *Console) Warn(message string) { c.log.Warn().Msg(message) }

// Notice is Warn for flags, which are read before it is known how to log, and
// some of them several times. Each message is given once, and none before ReleaseNotices.
func (c *Console) Notice(message string) {
	c.mu.Lock()
	known, released := slices.Contains(c.notices, message), c.released
	if !known {
		c.notices = append(c.notices, message)
	}
	c.mu.Unlock()
	if !known && released {
		c.Warn(message)
	}
}

// ReleaseNotices gives those that have waited for SetLogging.
func (c *Console) ReleaseNotices() {
	c.mu.Lock()
	held := c.notices
	if c.released {
		held = nil
	}
	c.released = true
	c.mu.Unlock()
	for _, message := range held {
		c.Warn(message)
	}
}

func (c *Console) say(text string) {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = escape.Terminal(strings.ReplaceAll(line, "\t", "    "))
	}
	c.writeLines("jobfan: " + strings.Join(lines, "\n  ") + "\n")
}

// writeLines ignores a failure, as there is nowhere left to report it.
func (c *Console) writeLines(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.joined {
		c.renewDeadline(c.stderr)
	}
	c.erase()
	c.endLine()
	_, _ = c.stderr.WriteString(text)
	c.draw()
}

func (c *Console) endLine() {
	if c.midLine {
		_, _ = c.stderr.WriteString("\n")
		c.midLine = false
	}
}

// SetLogging chooses what is logged, and in which form. With json, jobfan's
// messages are events of the log too. Call it before the console is shared.
func (c *Console) SetLogging(verbose, json bool) {
	if c.json = json; json {
		c.log = zerolog.New(eventWriter(c.writeLines)).With().Timestamp().Logger()
	} else {
		c.log = zerolog.New(zerolog.ConsoleWriter{
			Out: eventWriter(c.say), NoColor: true, FormatLevel: formatLevel,
			PartsOrder: []string{zerolog.LevelFieldName, zerolog.MessageFieldName},
		})
	}
	c.log = c.log.Level(zerolog.WarnLevel)
	if verbose {
		c.log = c.log.Level(zerolog.DebugLevel)
	}
}

// Logger returns the log. An event with no level is always shown.
func (c *Console) Logger() zerolog.Logger { return c.log }

func formatLevel(level any) string {
	if level == zerolog.LevelWarnValue {
		return "warning:"
	}
	return ""
}

// An eventWriter relies on zerolog making one Write of each event.
type eventWriter func(string)

func (w eventWriter) Write(p []byte) (int, error) {
	w(string(p))
	return len(p), nil
}

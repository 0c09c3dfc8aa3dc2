package top

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
)

// The libraries that draw whole screens fill their tables when a program starts, which
// every command and every worker would pay for. Rows of text need only these few codes.
const (
	// These switch to the other screen, and turn off the cursor and the wrapping of lines.
	enterCodes = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveCodes = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	// rowCodes takes the number of a row, goes to its start, and erases it.
	rowCodes = "\x1b[%dH\x1b[K"
)

// HasTerminal reports whether there is one that can show the view, and give keys.
func HasTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// A terminal is that of stdin and stdout.
type terminal struct {
	colour bool
	// saved holds the user's modes while it is entered.
	saved *term.State
	// shown holds the rows as they are on the screen, or is nil if that is not known.
	shown []string
}

// enter may be called again, as a shell resets the modes of a program that was stopped.
func (t *terminal) enter() error {
	modes, err := term.MakeRaw(int(os.Stdin.Fd()))
	if t.shown = nil; err != nil {
		return fmt.Errorf("cannot take keys from the terminal: %w", err)
	}
	if t.saved == nil {
		t.saved = modes
		_, err = os.Stdout.WriteString(enterCodes)
	}
	return err
}

// leave has nobody to tell of errors, which mean that the terminal is gone.
func (t *terminal) leave() {
	if t.saved != nil {
		_, _ = os.Stdout.WriteString(leaveCodes)
		_ = term.Restore(int(os.Stdin.Fd()), t.saved)
		t.saved = nil
	}
}

// suspend does what Ctrl-Z does in the usual modes. Under no shell with job control, nothing stops.
func (t *terminal) suspend(signals chan os.Signal) {
	t.leave()
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(100 * time.Millisecond) // another thread may take the signal
	select {
	case signals <- syscall.SIGCONT:
	default:
	}
}

// paint writes the rows that have changed, which keeps a slow connection free.
func (t *terminal) paint(draw func(width, height int) []line) error {
	if t.saved == nil {
		return nil
	}
	width, height, _ := term.GetSize(int(os.Stdout.Fd()))
	width, height = cmp.Or(max(0, width), 80), cmp.Or(max(0, height), 24) // a serial line has no size
	var out strings.Builder
	rows := make([]string, height)
	for i, l := range draw(width, height) {
		if rows[i] = l.codes(width, t.colour); len(t.shown) != height || t.shown[i] != rows[i] {
			fmt.Fprintf(&out, rowCodes+"%s", i+1, rows[i])
		}
	}
	if t.shown = rows; out.Len() == 0 {
		return nil
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}

package console

import (
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Width returns the columns that a status line may take. It is 0 where none
// belongs: with no terminal, in the background, under a pager, or among JSON.
func (c *Console) Width() int {
	if !c.terminal || c.json {
		return 0
	}
	fd := int(c.stderr.Fd())
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return 0
	}
	if c.piped && takesKeys(fd) { // as a pager that reads stdout does
		return 0
	}
	if width, _, err := term.GetSize(fd); err == nil && width > 0 {
		return width - 1 // the last column would wrap
	}
	return 79
}

// takesKeys reports whether some program reads the terminal a key at a time.
func takesKeys(fd int) bool {
	modes, err := unix.IoctlGetTermios(fd, ioctlGetModes)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

// SetStatus keeps a line below all else on the terminal, or removes it if it is
// empty. The line must fit in [Console.Width].
func (c *Console) SetStatus(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if line == "" {
		c.erase()
	}
	c.shown = c.shown && line == c.status
	c.status = line
	c.draw()
	c.busy = false
}

// Release removes the status line before the process stops or exits. It does
// not wait for a write that is stuck.
func (c *Console) Release() {
	if c.mu.TryLock() {
		defer c.mu.Unlock()
		c.erase()
		c.status = ""
	}
}

const eraseToEnd = "\x1b[K"

func (c *Console) draw() {
	if c.status != "" && !c.shown && !c.busy {
		c.endLine()
		_, _ = c.stderr.WriteString("\r" + c.status + eraseToEnd)
		c.shown = true
	}
}

func (c *Console) erase() {
	if c.shown {
		_, _ = c.stderr.WriteString("\r" + eraseToEnd)
		c.shown = false
	}
}

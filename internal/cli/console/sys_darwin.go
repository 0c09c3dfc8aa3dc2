package console

import (
	"os"

	"golang.org/x/sys/unix"
)

const ioctlGetModes = unix.TIOCGETA

// withDeadlines cannot open a pipe anew here, so a write to it is never cut short.
func withDeadlines(pipe *os.File) *os.File { return pipe }

package warm

import (
	"os"

	"golang.org/x/sys/unix"
)

// unread returns how many bytes lie in a pipe, or 0 if that is not known.
func unread(pipe *os.File) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}

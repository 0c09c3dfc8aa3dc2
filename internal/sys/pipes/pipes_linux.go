package pipes

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Widen makes a pipe hold [Size] bytes, if the user's limit on pipes allows.
func Widen(pipe int) bool {
	if size, err := unix.FcntlInt(uintptr(pipe), unix.F_GETPIPE_SZ, 0); err != nil || size >= Size {
		return err == nil
	}
	_, err := unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, Size)
	return err == nil
}

// Send puts as much of a piece of a file into a pipe as it can without reading it,
// and returns how much that was. Whatever stopped it shows when the rest is copied.
//
// The pipe is only lent the file's pages, so the piece must never change again;
// the file may be removed. A regular file must not stand in for the pipe: unlike
// write, sendfile would overwrite what other processes add to it meanwhile.
func Send(pipe, from *os.File, offset, size int64) (sent int64) {
	out, err := pipe.SyscallConn()
	if err != nil {
		return 0
	}
	_ = out.Control(func(fd uintptr) { Widen(int(fd)) })
	_ = out.Write(func(fd uintptr) (done bool) {
		for sent < size {
			n, err := unix.Sendfile(int(fd), int(from.Fd()), &offset, int(min(size-sent, 1<<30)))
			if n <= 0 && !errors.Is(err, unix.EINTR) {
				return !errors.Is(err, unix.EAGAIN) // a full pipe is waited for
			}
			sent += int64(max(n, 0))
		}
		return true
	})
	return sent
}

// Unread returns how many bytes lie in a pipe, or 0 if that is not known.
func Unread(pipe *os.File) (n int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}

package process

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/sys/pipes"
)

const (
	forever    time.Duration = math.MaxInt64
	bufferSize               = 256 << 10
)

// buffers are taken for one read at a time, so that a silent task holds none.
var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A stream is our end of a pipe, and the place that its bytes go to.
type stream struct {
	fd     int // -1 once closed, which poll skips
	to     io.Writer
	passed int64
	wide   bool
}

// output is a task's stdout and stderr.
type output [2]stream

func (o *output) open() bool { return o[0].fd >= 0 || o[1].fd >= 0 }

func (o *output) close() {
	o[0].close()
	o[1].close()
}

// copySome waits until a pipe or the descriptor also is ready, and reads each
// ready pipe once. It may return early, having done nothing.
func (o *output) copySome(also int, timeout time.Duration) (alsoReady bool, err error) {
	fds := [...]unix.PollFd{
		{Fd: int32(o[0].fd), Events: unix.POLLIN},
		{Fd: int32(o[1].fd), Events: unix.POLLIN},
		{Fd: int32(also), Events: unix.POLLIN},
	}
	millis := -1
	if timeout != forever {
		millis = int(min(max(timeout, 0), time.Hour).Milliseconds()) + 1
	}
	if _, err := unix.Poll(fds[:], millis); errors.Is(err, syscall.EINTR) {
		return false, nil
	} else if err != nil {
		return false, os.NewSyscallError("poll", err)
	}
	for i := range o {
		if fds[i].Revents&unix.POLLIN != 0 {
			if _, err := o[i].copyOnce(); err != nil {
				return false, err
			}
		} else if fds[i].Revents != 0 {
			o[i].close()
		}
	}
	return fds[2].Revents != 0, nil
}

// drain copies what the pipes hold now. It does not read to their end, as a
// descendant that left the session may write for ever.
func (o *output) drain() error {
	for i := range o {
		s := &o[i]
		if s.fd < 0 {
			continue
		}
		left, err := unix.IoctlGetInt(s.fd, ioctlUnread)
		for err == nil && left > 0 && s.fd >= 0 {
			var n int
			n, err = s.copyOnce()
			left -= n
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) copyOnce() (int, error) {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	n, err := uninterrupted(func() (int, error) { return syscall.Read(s.fd, buf[:]) })
	switch {
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		s.close()
	case s.to != nil:
		_, err = s.to.Write(buf[:n])
	}
	if s.passed += int64(n); n > 0 && s.passed >= pipes.Size && s.passed-int64(n) < pipes.Size {
		s.wide = pipes.Widen(s.fd)
	}
	// A task that prints a flood does so in small writes, and waking for each costs more than the copying.
	if s.wide && n > 0 && n < bufferSize/2 {
		time.Sleep(200 * time.Microsecond)
	}
	return n, err
}

func (s *stream) close() {
	closeFDs(s.fd)
	s.fd = -1
}

// tailSize is enough of the end of an output to explain a failure.
const tailSize = 2048

// A Tail keeps the end of what is written to it.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(0, len(p)-tailSize):]...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-tailSize))
	return len(p), nil
}

func (t *Tail) String() string { return string(*t) }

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
	// mu is held from a read to the end of its write, and to close fd.
	mu sync.Mutex
	// flushed says that Flush may have emptied the pipe since it was polled, so a read could block.
	flushed bool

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
			if err := o[i].copyPolled(); err != nil {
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
		o[i].mu.Lock()
		err := o[i].drain()
		o[i].mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// Flush returns once all that the task has written so far has reached its
// writers. It may be called beside Wait, and costs one system call if the pipes are empty.
func (p *Process) Flush() error {
	o := &p.output
	o[0].mu.Lock()
	o[1].mu.Lock()
	fds := [...]unix.PollFd{{Fd: int32(o[0].fd), Events: unix.POLLIN}, {Fd: int32(o[1].fd), Events: unix.POLLIN}}
	ready, err := unix.Poll(fds[:], 0)
	o[1].mu.Unlock()
	o[0].mu.Unlock()
	if ready == 0 && err == nil {
		return nil
	}
	return o.drain()
}

// drain needs the mutex.
func (s *stream) drain() error {
	if s.fd < 0 {
		return nil
	}
	left, err := unix.IoctlGetInt(s.fd, ioctlUnread)
	for err == nil && left > 0 {
		var n int
		if n, err = s.copyOnce(); n == 0 {
			break
		}
		left, s.flushed = left-n, true
	}
	return err
}

// copyPolled reads a pipe that poll has found ready.
func (s *stream) copyPolled() error {
	s.mu.Lock()
	if s.flushed {
		s.flushed = false
		s.mu.Unlock()
		return nil
	}
	n, err := s.copyOnce()
	wide := s.wide
	s.mu.Unlock()
	switch {
	case n == 0 && err == nil:
		s.close()
	case wide && n < bufferSize/2:
		// A task that prints a flood does so in small writes, and waking for each costs more than the copying.
		time.Sleep(200 * time.Microsecond)
	}
	return err
}

// copyOnce needs the mutex.
func (s *stream) copyOnce() (int, error) {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	n, err := uninterrupted(func() (int, error) { return syscall.Read(s.fd, buf[:]) })
	switch {
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n > 0 && s.to != nil:
		_, err = s.to.Write(buf[:n])
	}
	if s.passed += int64(n); n > 0 && s.passed >= pipes.Size && s.passed-int64(n) < pipes.Size {
		s.wide = pipes.Widen(s.fd)
	}
	return n, err
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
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

package console

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const ioctlGetModes = unix.TCGETS

// withDeadlines returns a pipe whose writes can be cut short, or else the given
// one. It is opened anew, as the other processes that share it expect it to block.
func withDeadlines(pipe *os.File) *os.File {
	own, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(pipe.Fd())), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return pipe
	}
	return own
}

package process

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxRSSUnit  = 1024
	ioctlUnread = unix.TIOCINQ
)

func pipe() (fds [2]int, err error) {
	err = syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
	return fds, err
}

// lastingThread runs functions on a thread that lives as long as the process.
// Any other thread ends if some goroutine locks it and returns.
var lastingThread = sync.OnceValue(func() chan<- func() {
	calls := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range calls {
			call()
		}
	}()
	return calls
})

// forkExecTied starts a process that the kernel kills when we die. Linux does
// so when the thread that forked it ends, hence the lasting thread.
func forkExecTied(path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	attr.Sys.Pdeathsig = syscall.SIGKILL
	done := make(chan struct{})
	lastingThread() <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(path, args, attr)
	}
	<-done
	return pid, err
}

// openPidfd returns a descriptor that is readable once pid has exited, or -1
// where there is none to be had, as before Linux 5.3. Tests replace it.
var openPidfd = func(pid int) int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	return fd
}

// hasExited reports whether a child has exited, and leaves it to be reaped.
func hasExited(pid int) bool { return waitid(pid, unix.WNOHANG) }

// awaitExit waits until a child has exited, and leaves it to be reaped.
func awaitExit(pid int) { waitid(pid, 0) }

func waitid(pid, options int) (exited bool) {
	var info unix.Siginfo
	_, err := uninterrupted(func() (int, error) {
		return 0, unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|options, nil)
	})
	return err != nil || info.Signo != 0 // reaping reports the error
}

// allPIDs lists the machine's processes, as far as we may see them.
func allPIDs() []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// pidSpace names this boot and our pid namespace, each "" if unknown.
func pidSpace() (boot, namespace string) {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	link, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(id)), strings.Trim(link, "pid:[]")
}

// memoryFile returns a file that needs no disk, or nil.
func memoryFile() *os.File {
	fd, err := unix.MemfdCreate("tasks", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "table of tasks")
}

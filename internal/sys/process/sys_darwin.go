package process

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// See sys_linux.go for what each of these promises.

const (
	maxRSSUnit  = 1
	ioctlUnread = 0x4004667f // FIONREAD
	stateZombie = 5          // SZOMB
)

func pipe() (fds [2]int, err error) {
	syscall.ForkLock.RLock() // no fork may see the pipe before it is marked
	defer syscall.ForkLock.RUnlock()
	if err = syscall.Pipe(fds[:]); err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

// forkExecTied ties nothing, as macOS has no signal for a parent's death.
func forkExecTied(path string, args []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(path, args, attr)
}

func openPidfd(int) int { return -1 }

func hasExited(pid int) bool { return !Look(pid).Alive }

// awaitExit polls, because wait4 would reap the child.
func awaitExit(pid int) {
	for pause := 100 * time.Microsecond; !hasExited(pid); pause = min(2*pause, tick) {
		time.Sleep(pause)
	}
}

func allPIDs() []int {
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for i := range procs {
		if pid := int(procs[i].Proc.P_pid); pid > 0 { // to getsid, the kernel's 0 means us
			pids = append(pids, pid)
		}
	}
	return pids
}

// Look returns what the system shows of a process.
func Look(pid int) Facts {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Facts{}
	}
	return Facts{uint64(info.Proc.P_starttime.Nano() / 1000), int(info.Eproc.Ppid), info.Proc.P_stat != stateZombie}
}

func pidSpace() (boot, namespace string) {
	boot, _ = unix.Sysctl("kern.bootsessionuuid")
	return boot, ""
}

func memoryFile() *os.File { return nil }

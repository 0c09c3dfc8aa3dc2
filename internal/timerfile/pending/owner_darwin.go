package pending

import "golang.org/x/sys/unix"

// lookUp returns a process and its parent's pid. Birth and parent are 0 if it cannot be seen.
func lookUp(pid int) (o owner, parent int) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return owner{pid: pid}, 0
	}
	return owner{pid, uint64(info.Proc.P_starttime.Nano())}, int(info.Eproc.Ppid)
}

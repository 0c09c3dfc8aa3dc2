package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// See handles_linux.go for what each of these promises.

func handles(pid int, sig syscall.Signal) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_sigcatch>>(sig-1)&1 == 1
}

func commandLine(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}

package process

import "golang.org/x/sys/unix"

// See argv_linux.go for what each of these promises.

func ArgumentLimits() (all, one int) {
	limit, err := unix.SysctlUint32("kern.argmax")
	if err != nil {
		limit = 1 << 20
	}
	return int(limit), int(limit)
}

func shellArguments(pid int) []byte {
	args, _ := unix.SysctlRaw("kern.procargs2", pid)
	return args
}

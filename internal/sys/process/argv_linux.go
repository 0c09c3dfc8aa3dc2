package process

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ArgumentLimits returns the most bytes that a program's arguments and variables
// may take together, with a NUL and a pointer for each, and the most for one.
func ArgumentLimits() (all, one int) {
	const least, most = 128 << 10, 6 << 20 // a quarter of the stack, within these
	var stack unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_STACK, &stack) != nil {
		return most, maxString
	}
	return int(max(least, min(stack.Cur/4, most))), maxString
}

// shellArguments returns the arguments of a live sh, with a NUL after each. It
// leaves other programs alone: to read those of one that is stuck would block.
func shellArguments(pid int) []byte {
	dir := "/proc/" + strconv.Itoa(pid)
	if name, _ := os.ReadFile(dir + "/comm"); string(name) != "sh\n" {
		return nil
	}
	args, _ := os.ReadFile(dir + "/cmdline")
	return args
}

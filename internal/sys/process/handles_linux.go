package process

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// handles reports whether a process has a handler for a signal.
func handles(pid int, sig syscall.Signal) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nSigCgt:\t")
	digits, _, _ := strings.Cut(rest, "\n")
	mask, _ := strconv.ParseUint(digits, 16, 64) // one that cannot be seen has none
	return mask>>(sig-1)&1 == 1
}

// commandLine names a process for a reader.
func commandLine(pid int) string {
	args, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " "))
}

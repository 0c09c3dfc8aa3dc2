package process

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// measurable says that a [Meter] can see anything on this system.
const measurable = true

// delegators have their work done on another node, or by a daemon.
var delegators = []string{"srun", "ssh", "docker", "podman"}

// readProc returns one of a process's small files, or "". It takes half the time of os.ReadFile.
func readProc(pid int, name string) string {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer closeFDs(fd)
	var buf [8 << 10]byte
	n, _ := uninterrupted(func() (int, error) { return syscall.Read(fd, buf[:]) })
	return string(buf[:max(n, 0)])
}

// statOf returns what needs only a process's stat, and whether it could be seen.
func statOf(pid int) (f footprint, ok bool) {
	const state, parent, flags, childrenUser, childrenSystem, start = 0, 1, 6, 13, 14, 19 // after the name, which may hold any byte
	const forkNoExec, clockTick = 0x40, 10 * time.Millisecond
	stat := readProc(pid, "stat")
	end := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if len(fields) <= start {
		return f, false
	}
	number := func(field int) uint64 {
		n, _ := strconv.ParseUint(fields[field], 10, 64)
		return n
	}
	_, name, _ := strings.Cut(stat[:max(end, 0)], "(")
	f.Facts = Facts{Start: number(start), Parent: int(number(parent)), Alive: fields[state] != "Z" && fields[state] != "X"}
	f.forked, f.delegates = number(flags)&forkNoExec != 0, slices.Contains(delegators, name)
	f.cpu = time.Duration(number(childrenUser)+number(childrenSystem)) * clockTick
	return f, true
}

// Look returns what the system shows of a process.
func Look(pid int) Facts {
	f, _ := statOf(pid)
	return f.Facts
}

func footprintOf(pid int) (f footprint, ok bool) {
	if f, ok = statOf(pid); !ok {
		return f, false
	}
	f.cpu += clockTime(int32(^pid<<3 | 2)) // the clock of clock_getcpuclockid, which is finer than stat's ticks
	status := readProc(pid, "status")
	bytes := func(key string) int64 { return machine.Figure(status, key) << 10 }
	f.private, f.shared, f.mapped, f.pageTables = bytes("RssAnon:")+bytes("VmSwap:"), bytes("RssShmem:"), bytes("RssFile:"), bytes("VmPTE:")
	f.resident, f.peak, f.virtual = bytes("VmRSS:"), bytes("VmHWM:"), bytes("VmSize:")
	if f.private+f.shared+f.mapped == 0 { // before Linux 4.5
		f.private = f.resident
	}
	return f, true
}

// sharesOf returns a process's private and shared memory, with each page divided among those that have it.
func sharesOf(pid int) (private, shared int64, ok bool) {
	rollup := readProc(pid, "smaps_rollup")
	bytes := func(key string) int64 { return machine.Figure(rollup, key) << 10 }
	if !strings.Contains(rollup, "\nPss_Anon:") { // an older kernel has only the whole
		private = min(bytes("Pss:"), bytes("Anonymous:"))
		return private + bytes("SwapPss:"), bytes("Pss:") - private, rollup != ""
	}
	return bytes("Pss_Anon:") + bytes("SwapPss:"), bytes("Pss_Shmem:"), true
}

// holdsMemory reports false as soon as a process has begun to exit.
func holdsMemory(pid int) bool {
	statm := readProc(pid, "statm")
	return statm != "" && !strings.HasPrefix(statm, "0 ")
}

// writtenBy returns the most that a process, and the children that it has waited for, can have put into files in memory.
func writtenBy(pid int) int64 {
	io := readProc(pid, "io")
	if io == "" && holdsMemory(pid) {
		return math.MaxInt32 << 10 // the kernel does not say
	}
	return max(0, machine.Figure(io, "wchar:")-machine.Figure(io, "write_bytes:"))
}

func threadTime() time.Duration { return clockTime(unix.CLOCK_THREAD_CPUTIME_ID) }

func clockTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // a process that has gone has no time
	return time.Duration(now.Nano())
}

package resource

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A Notice is the value of the option signal: what Slurm sends before a job's time is up.
type Notice struct {
	Signal syscall.Signal
	// Batch says that it is for the batch script. Otherwise it is for what srun has started.
	Batch bool

	reservation bool
	lead        string // with its "@", if there is one
}

var noticeForm = lazyregexp.New(`^(?:(B|R|BR|RB):)?(?:SIG)?([A-Z0-9]+)(@\d+)?$`)

// Notice returns the option signal, if it is given and well formed.
func (s Set) Notice() (Notice, bool) {
	const lastSignal = 64
	m := noticeForm().FindStringSubmatch(strings.ToUpper(s["signal"]))
	if m == nil {
		return Notice{}, false
	}
	sig := unix.SignalNum("SIG" + m[2])
	if n, ok := parseCount(m[2]); ok && n <= lastSignal {
		sig = syscall.Signal(n)
	}
	return Notice{sig, strings.Contains(m[1], "B"), strings.Contains(m[1], "R"), m[3]}, sig != 0
}

// Carrier returns the signal that Slurm must send a worker, for it to pass on the
// notice. Most others would end the worker, or mean something to it.
func (n Notice) Carrier() syscall.Signal {
	if n.Signal == syscall.SIGUSR1 {
		return n.Signal
	}
	return syscall.SIGUSR2
}

// String returns the notice as sbatch reads it.
func (n Notice) String() string {
	text := strconv.Itoa(int(n.Signal))
	if n.Signal == n.Carrier() { // sbatch knows only some by name
		text = strings.TrimPrefix(unix.SignalName(n.Signal), "SIG")
	}
	switch {
	case n.reservation && n.Batch:
		text = "RB:" + text
	case n.reservation:
		text = "R:" + text
	case n.Batch:
		text = "B:" + text
	}
	return text + n.lead
}

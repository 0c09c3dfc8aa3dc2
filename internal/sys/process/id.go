package process

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
)

// An ID names one process for good, so that it can be stored. A pid alone is
// reused, and means something else on another host or in a container.
type ID struct {
	Host  string `json:"host"`
	Boot  string `json:"boot"` // the boot's id, a slash, and the pid namespace
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in the system's own unit
}

// Facts are what [Look] finds. They are zero for a process that cannot be seen.
type Facts struct {
	Start  uint64 // as in an ID
	Parent int
	Alive  bool // it has not exited
}

// Self returns the ID of this process.
var Self = sync.OnceValue(func() ID {
	host, _ := os.Hostname()
	boot, namespace := pidSpace()
	return ID{Host: host, Boot: boot + "/" + namespace, PID: os.Getpid(), Start: Look(os.Getpid()).Start}
})

// Here reports whether [ID.Alive] can tell: the process is of this host, and
// either of our pid namespace or of an earlier boot.
func (id ID) Here() bool {
	boot, _, _ := strings.Cut(id.Boot, "/")
	ourBoot, _, _ := strings.Cut(Self().Boot, "/")
	return id.Host == Self().Host && (id.Boot == Self().Boot || boot != ourBoot)
}

// Alive reports whether the process is here and has not exited.
func (id ID) Alive() bool {
	if id.Host != Self().Host || id.Boot != Self().Boot || id.PID <= 0 {
		return false
	}
	seen := Look(id.PID)
	if seen.Start == 0 {
		// Shared machines often hide other users' processes in /proc.
		return errors.Is(syscall.Kill(id.PID, 0), syscall.EPERM)
	}
	return seen.Alive && seen.Start == id.Start
}

// Signal sends sig to the process, or returns [os.ErrProcessDone].
func (id ID) Signal(sig syscall.Signal) error {
	if !id.Here() {
		return fmt.Errorf("process %d runs on %s, or in a container there: signal it from that place", id.PID, id.Host)
	}
	// Take the handle first, so that it is the process which Alive then checks.
	p, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer p.Release() //nolint:errcheck // it cannot fail on Unix
	if !id.Alive() {
		return os.ErrProcessDone
	}
	return p.Signal(sig)
}

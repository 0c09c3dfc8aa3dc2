package process

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/sys/clock"
)

// guardName is the last argument of the guard of a process.
func (id ID) guardName() string { return fmt.Sprintf("guard-%d-%d", id.PID, id.Start) }

// AwaitGuard waits until the guard of a process that has died here has killed
// its tasks, so that they can be started again without running twice at once.
// It gives up after a few seconds, or when ctx ends.
func (id ID) AwaitGuard(ctx context.Context) {
	if id.Host != Self().Host || id.Boot != Self().Boot {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	name := []byte("\x00" + id.guardName() + "\x00")
	for _, pid := range allPIDs() {
		if session, _ := unix.Getsid(pid); session != pid {
			continue
		}
		for began := time.Now(); bytes.Contains(shellArguments(pid), name); {
			if clock.Sleep(ctx, clock.Pause(began, tick)) != nil {
				return
			}
		}
	}
}

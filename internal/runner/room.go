package runner

import (
	"fmt"
	"math"
	"strconv"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/units"
)

// Room is what a machine has for tasks.
type Room struct {
	CPUs, GPUs int
	Memory     int64 // 0 if it is not known
	Processes  int
}

// RoomHere returns the room that this process may use.
func RoomHere() Room {
	return Room{machine.CPUs(), len(machine.GPUs()), machine.Memory(), process.MaxRunning()}
}

// Fit returns the number of slots for tasks of one share, which is at least 1.
// jobs is Config.Jobs, and wins over CPUs and memory. A warning says what the
// user asked for and does not get.
func (room Room) Fit(share resource.Share, jobs int) (slots int, warnings []string) {
	lacks := func(need, have string) {
		warnings = append(warnings, fmt.Sprintf("a task asks for %s, and this machine has %s for it", need, have))
	}
	slots = room.Processes
	if jobs > slots {
		warnings = append(warnings, fewerSlots(slots, jobs))
	}
	if jobs > 0 {
		slots = min(slots, jobs)
	}
	if cpus := cpusOf(share); jobs == 0 && cpus > 0 {
		slots = min(slots, room.CPUs/cpus)
	}
	if jobs == 0 && share.Memory > 0 && room.Memory > 0 {
		slots = int(min(int64(slots), room.Memory/share.Memory))
	}
	if share.GPUs >= 1 {
		slots = min(slots, room.GPUs/int(math.Ceil(share.GPUs)))
	} else if share.GPUs > 0 {
		slots = min(slots, room.GPUs*int(min(1/share.GPUs+1e-9, 1e6)))
	}

	if share.CPUs > room.CPUs {
		lacks(units.Count(share.CPUs, "CPU"), strconv.Itoa(room.CPUs))
	}
	if share.Memory > room.Memory && room.Memory > 0 {
		lacks(resource.FormatMemory(share.Memory)+" of memory", resource.FormatMemory(room.Memory))
	}
	if gpus := int(math.Ceil(share.GPUs)); gpus > room.GPUs {
		lacks(units.Count(gpus, "GPU"), strconv.Itoa(room.GPUs))
	}
	return max(1, slots), warnings
}

// fewerSlots is the warning that the system's limits allow fewer tasks at once than are wanted.
func fewerSlots(slots, wanted int) string {
	cure := "jobfan can run no more in one place"
	if limit := process.Bottleneck(); limit != "" {
		cure = "raise " + limit + " for more"
	}
	return fmt.Sprintf("running %s at once, not %d: %s", units.Count(slots, "task"), wanted, cure)
}

// cpusOf returns the CPUs that a task counts for. One that asks for GPUs and
// says nothing of CPUs is taken to need few.
func cpusOf(share resource.Share) int {
	if share.GPUs > 0 {
		return share.CPUs
	}
	return max(1, share.CPUs)
}

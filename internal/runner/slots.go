package runner

import (
	"math"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// A slot is room for one running task.
type slot struct {
	vars   []string
	used   bool
	caller reexec.Caller
	// worker serves tasks like serves.
	worker *warm.Worker
	serves record.Task
	// gpus are its own, as indices into devices. On a shared Machine its lease may give it others.
	gpus    []int
	devices []string
	lease   lease
}

// newSlots gives each slot its own GPUs, and its number of threads.
func newSlots(n int, share resource.Share, inherited []string) []slot {
	var gpus []string
	if share.GPUs > 0 {
		gpus = machine.GPUs()
	}
	if list, ok := lookUp(inherited, "CUDA_VISIBLE_DEVICES"); ok && list != "" && len(gpus) > 0 {
		gpus = strings.Split(list, ",") // a set-up line may have changed it
	}
	slots := make([]slot, n)
	for i := range slots {
		if _, set := lookUp(inherited, "OMP_NUM_THREADS"); share.CPUs > 0 && !set {
			slots[i].vars = append(slots[i].vars, "OMP_NUM_THREADS="+strconv.Itoa(share.CPUs))
		}
		if len(gpus) > 0 {
			own := make([]int, min(len(gpus), int(math.Ceil(share.GPUs))))
			for k := range own {
				own[k] = (i*len(own) + k) % len(gpus)
			}
			slots[i].gpus, slots[i].devices, slots[i].vars = own, gpus, append(slots[i].vars, "")
			slots[i].show(own)
		}
	}
	return slots
}

// show makes the given GPUs the ones that the slot's tasks see.
func (s *slot) show(gpus []int) {
	names := make([]string, len(gpus))
	for i, gpu := range gpus {
		names[i] = s.devices[gpu%len(s.devices)]
	}
	s.vars[len(s.vars)-1] = "CUDA_VISIBLE_DEVICES=" + strings.Join(names, ",")
}

package machine

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// The variables that choose GPUs.
const (
	cuda  = "CUDA_VISIBLE_DEVICES"
	rocr  = "ROCR_VISIBLE_DEVICES"
	intel = "ZE_AFFINITY_MASK"
	// These two count among the devices that rocr has left visible. On AMD's hardware cuda does too.
	hip     = "HIP_VISIBLE_DEVICES"
	ordinal = "GPU_DEVICE_ORDINAL"
)

// A GPU is one usable device: its name in each variable that chooses devices here.
// The name is "" in a variable that counts among those which another has left visible.
type GPU map[string]string

// GPUs returns the usable GPUs: those that the variables of NVIDIA, AMD or Intel
// leave visible, or if none is set, the machine's NVIDIA or AMD devices.
func GPUs() []GPU { return thisHost().usableGPUs() }

// GPUsIn is GPUs for a process with another environment.
func GPUsIn(env []string) []GPU {
	h := thisHost()
	h.lookup = func(variable string) (string, bool) {
		for _, pair := range env {
			if value, ok := strings.CutPrefix(pair, variable+"="); ok {
				return value, true
			}
		}
		return "", false
	}
	return h.usableGPUs()
}

// Only returns the KEY=VALUE pairs that leave just these GPUs visible.
func Only(gpus []GPU) (pairs []string) {
	if len(gpus) == 0 {
		return nil
	}
	for _, variable := range slices.Sorted(maps.Keys(gpus[0])) {
		names := make([]string, len(gpus))
		for i, gpu := range gpus {
			if names[i] = gpu[variable]; names[i] == "" {
				names[i] = strconv.Itoa(i)
			}
		}
		pairs = append(pairs, variable+"="+strings.Join(names, ","))
	}
	return pairs
}

func (h host) usableGPUs() []GPU {
	lists, counting := h.gpuLists()
	var gpus []GPU
	// Unless it is told the make, Slurm sets the variables of all, and they name the same devices.
	for _, variable := range []string{cuda, rocr, hip, ordinal, intel} {
		names, set := lists[variable]
		if !set {
			continue
		}
		if gpus == nil { // the first says how many there are
			gpus = make([]GPU, len(names))
			for i := range gpus {
				gpus[i] = GPU{}
				for _, other := range counting {
					gpus[i][other] = ""
				}
			}
		}
		for i := 0; i < len(gpus) && len(names) >= len(gpus); i++ {
			gpus[i][variable] = names[i]
		}
	}
	return gpus
}

// gpuLists returns the names of the usable devices by variable, and apart from
// these the variables that count among the devices of rocr.
func (h host) gpuLists() (lists map[string][]string, counting []string) {
	lists = map[string][]string{}
	for _, variable := range []string{cuda, rocr, hip, ordinal, intel} {
		if visible, set := h.lookup(variable); set {
			lists[variable] = gpuNames(visible)
		}
	}
	nvidia, _ := filepath.Glob(h.root + "/dev/nvidia[0-9]*")
	amd := 0
	if len(nvidia) == 0 { // beside NVIDIA's, one of AMD's is the processor's graphics
		amd = h.amdDevices()
	}
	// Devices count from 0 even in a container that has only /dev/nvidia3.
	if _, set := lists[cuda]; !set && len(nvidia) > 0 {
		lists[cuda] = numbers(len(nvidia))
	} else if len(lists) == 0 && amd > 0 {
		lists[rocr] = numbers(amd)
	}

	all, set := lists[rocr]
	if !set {
		return lists, nil
	}
	above := []string{hip}
	if _, set := lists[cuda]; !set || amd > 0 {
		above = []string{hip, cuda, ordinal} // in the order in which they overrule each other
	}
	for _, variable := range above {
		if places, set := lists[variable]; set {
			if len(counting) == 0 {
				lists[rocr] = choose(all, places)
			}
			counting = append(counting, variable)
			delete(lists, variable)
		}
	}
	return lists, counting
}

// choose returns the devices at some places of a list. If those are no places in
// it, both lists were meant to name the same devices, as Slurm's do.
func choose(all, places []string) (chosen []string) {
	if slices.Equal(all, places) {
		return all
	}
	for _, place := range places {
		i, err := strconv.Atoi(place)
		if err != nil || i >= len(all) {
			return all
		}
		chosen = append(chosen, all[i])
	}
	return chosen
}

// amdDevices counts the GPUs that AMD's driver lists and whose device files are here.
func (h host) amdDevices() (count int) {
	nodes, _ := filepath.Glob(h.root + "/sys/class/kfd/kfd/topology/nodes/*/properties")
	for _, node := range nodes {
		_, rest, _ := strings.Cut(h.read(strings.TrimPrefix(node, h.root)), "drm_render_minor ")
		minor, _, _ := strings.Cut(rest, "\n") // it is 0 for a processor
		if _, err := os.Stat(h.root + "/dev/dri/renderD" + minor); err == nil {
			count++
		}
	}
	return count
}

// gpuName matches a number, Intel's device.tile, or a UUID.
var gpuName = lazyregexp.New(`^(\d{1,9}(\.\d+)*|(GPU|MIG)-.*)$`)

// gpuNames reads a list up to the first entry that names no device, as CUDA does,
// which is why -1 hides every GPU.
func gpuNames(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); !gpuName().MatchString(name) {
			break
		}
		names = append(names, name)
	}
	return names
}

func numbers(count int) (names []string) {
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

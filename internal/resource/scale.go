package resource

import (
	"cmp"
	"math"
	"strconv"
	"time"
)

// Share is what one task needs. A field that was not asked for is 0.
type Share struct {
	CPUs   int
	Memory int64 // in bytes
	GPUs   float64
}

// Share returns what one task needs, whichever options say it.
func (s Set) Share() Share {
	var share Share
	if keys := s.given(gpuKeys); len(keys) > 0 {
		share.GPUs = countGPUs(keys[0], s[keys[0]])
	}
	share.CPUs, _ = parseCount(s["cpus-per-task"])
	if perGPU, ok := parseCount(s["cpus-per-gpu"]); ok {
		share.CPUs = int(math.Ceil(float64(perGPU) * share.GPUs))
	}
	if key, units := s.memoryKey(share); s[key] != "" {
		each, _ := parseMemory(s[key])
		share.Memory = multiply(each, units)
	}
	return share
}

// memoryKey returns the option that gives the memory, and how many times its
// value a task with that share of CPUs and GPUs gets.
func (s Set) memoryKey(share Share) (key string, units float64) {
	switch key = cmp.Or(s.given(memoryKeys)...); key {
	case "mem-per-cpu":
		return key, float64(max(share.CPUs, 1))
	case "mem-per-gpu":
		return key, share.GPUs
	}
	return "mem", 1
}

func multiply(bytes int64, factor float64) int64 {
	return int64(min(float64(bytes)*factor, mostMemory))
}

// Times returns what a job must ask for so that each of its nodes holds the
// given number of slots.
func (s Set) Times(slots int) Set {
	job, slots := Merge(nil, s), max(slots, 1)
	if cpus, ok := parseCount(job["cpus-per-task"]); ok {
		job["cpus-per-task"] = strconv.Itoa(cpus * slots)
	} else if len(job.given(cpuKeys)) == 0 {
		job["cpus-per-task"] = strconv.Itoa(slots)
	}
	if bytes, ok := parseMemory(job["mem"]); ok && slots > 1 {
		job["mem"] = FormatMemory(multiply(bytes, float64(slots)))
	}
	for _, key := range job.given(gpuKeys) {
		value := scaleGPUs(key, job[key], slots)
		delete(job, key)
		// To sbatch, gpus counts over the whole job and may be spread over
		// nodes, and gpus-per-task needs a number of Slurm's own tasks.
		switch {
		case key == "gpus-per-task", key == "gpus" && cmp.Or(job["nodes"], "1") != "1":
			key = "gpus-per-node"
		case key == "gpus" && countGPUs(key, value) > 1:
			job["nodes"] = "1"
		}
		job[key] = value
	}
	return job
}

// MoreMemory returns the one option that doubles a task's memory, to at most
// limit bytes, or false if it cannot grow. Where s gives no memory, used is
// what the task had. Either number is 0 if it is not known.
func (s Set) MoreMemory(used, limit int64) (Set, bool) {
	key, units := s.memoryKey(s.Share())
	had, given := parseMemory(s[key])
	if !given {
		had = min(used, mostMemory)
	}
	most := cmp.Or(limit, mostMemory) / int64(max(math.Ceil(units), 1)) / megabyte
	next := min(2*megabytes(had), most)
	if had <= 0 || next <= megabytes(had) {
		return nil, false
	}
	return Set{key: FormatMemory(next * megabyte)}, true
}

// MoreTime returns the one option that doubles the time limit, to at most
// limit, or false if it cannot grow. Where s gives no limit, used is what the
// job had. Either duration is 0 if it is not known.
func (s Set) MoreTime(used, limit time.Duration) (Set, bool) {
	had := min(cmp.Or(s.Time(), used), mostTime)
	next := min(2*had+time.Minute-1, cmp.Or(limit, mostTime)).Truncate(time.Minute)
	if had <= 0 || next <= had {
		return nil, false
	}
	return Set{"time": FormatTime(next)}, true
}

// Raise returns what a task asks for, raised to the sizes that retries have
// grown. One that now asks for more than those gets what it asks.
func Raise(asked Set, grown map[string]string) Set {
	for key, value := range grown {
		raised := Merge(asked, Set{key: value})
		if raised.Share().Memory > asked.Share().Memory || raised.Time() > asked.Time() {
			asked = raised
		}
	}
	return asked
}

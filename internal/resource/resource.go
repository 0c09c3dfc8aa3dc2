// Package resource reads, checks and scales what a task asks of a machine,
// written as sbatch's long options. Get a [Set] from [Parse] or [Merge] and
// call [Set.Check] on it. Values are read as sbatch reads them, so one Set
// sizes both the slots of a laptop and the jobs of a cluster. No method
// changes its receiver.
package resource

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// Set maps sbatch's long options, spelt with "-", to their values. An option
// that takes no value has "". The value "false" stands for an option that is
// not given, and lets one layer of settings take back another's in [Merge].
type Set map[string]string

const unset = "false"

// Each of these lists holds ways to ask for the same thing.
var (
	cpuKeys    = []string{"cpus-per-task", "cpus-per-gpu"}
	memoryKeys = []string{"mem", "mem-per-cpu", "mem-per-gpu"}
	gpuKeys    = []string{"gpus", "gpus-per-task", "gpus-per-node", "gres"}

	keyGroups = [][]string{cpuKeys, memoryKeys, gpuKeys}
)

// Merge returns a new Set with the options of over laid on those of base. Keys
// may be spelt with "_". A request for memory, CPUs or GPUs in over replaces
// the one in base, even if that has another key.
func Merge(base, over map[string]string) Set {
	merged := Layer(base, over)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == unset })
	return merged
}

// Layer is Merge for a set that will itself be laid over others, so it keeps
// the options that are taken back.
func Layer(base, over map[string]string) Set {
	merged, top := normalize(base), normalize(over)
	for _, group := range keyGroups {
		if len(top.given(group)) == 0 {
			continue
		}
		for _, key := range merged.given(group) {
			merged.withdraw(key)
		}
	}
	maps.Copy(merged, top)
	return merged
}

func normalize(options map[string]string) Set {
	s := make(Set, len(options))
	// The order decides between two spellings of one key.
	for _, key := range slices.Sorted(maps.Keys(options)) {
		s[normalKey(key)] = normalValue(options[key])
	}
	return s
}

func normalKey(key string) string {
	key = strings.TrimPrefix(strings.TrimSpace(key), "--")
	key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
	if key == "tasks-per-node" { // sbatch takes both
		return "ntasks-per-node"
	}
	return key
}

func normalValue(value string) string {
	value = strings.TrimSpace(value)
	switch strings.ToLower(value) {
	case "true":
		return ""
	case unset:
		return unset
	}
	return value
}

// given returns the keys of group that s uses. A gres counts if it names GPUs.
func (s Set) given(group []string) []string {
	return slices.DeleteFunc(slices.Clone(group), func(key string) bool {
		value, ok := s[key]
		return !ok || value == unset || key == "gres" && !slices.ContainsFunc(strings.Split(value, ","), isGPUGres)
	})
}

// withdraw removes key, but keeps the entries of a gres that are not GPUs.
func (s Set) withdraw(key string) {
	if key == "gres" {
		if rest := slices.DeleteFunc(strings.Split(s[key], ","), isGPUGres); len(rest) > 0 {
			s[key] = strings.Join(rest, ",")
			return
		}
	}
	delete(s, key)
}

func (s Set) keys() []string { return slices.Sorted(maps.Keys(s)) }

// Args returns the options as arguments for sbatch, sorted by key. A fraction
// of a GPU becomes a whole one.
func (s Set) Args() []string {
	s = Merge(nil, s)
	for _, key := range s.given(gpuKeys) {
		s[key] = scaleGPUs(key, s[key], 1)
	}
	args := make([]string, 0, len(s))
	for _, key := range s.keys() {
		if s[key] == "" {
			args = append(args, "--"+key)
		} else {
			args = append(args, "--"+key+"="+s[key])
		}
	}
	return args
}

// Time returns the job's time limit, in the whole minutes that Slurm rounds it
// up to, or 0 if none is given or it is unlimited.
func (s Set) Time() time.Duration {
	d, _ := ParseTime(s["time"])
	return (d + time.Minute - 1).Truncate(time.Minute)
}

// Nodes returns the fewest nodes that the job may get: at least 1.
func (s Set) Nodes() int {
	fewest, given := parseNodes(s["nodes"])
	if !given && !strings.ContainsAny(s["nodelist"], "/{") { // a slash makes it a file's name
		fewest = countHosts(s["nodelist"])
	}
	return max(fewest, 1)
}

// Exclusive reports whether the job gets whole nodes. With a value, such as
// exclusive=user, it does not: that only chooses who may share them.
func (s Set) Exclusive() bool {
	value, ok := s["exclusive"]
	return ok && value == ""
}

var nodeCounts = lazyregexp.New(`^(\d+)(?:-(\d+)(?::[1-9]\d*)?)?$`)

// parseNodes reads the numbers of nodes that would do, such as "2", "2-4", "2,8"
// or "2-8:2", and returns the least.
func parseNodes(text string) (fewest int, ok bool) {
	fewest = math.MaxInt
	for part := range strings.SplitSeq(text, ",") {
		m := nodeCounts().FindStringSubmatch(part)
		if m == nil {
			return 0, false
		}
		low, ok := parseCount(m[1])
		if high, _ := parseCount(cmp.Or(m[2], m[1])); !ok || high < low {
			return 0, false
		}
		fewest = min(fewest, low)
	}
	return fewest, true
}

// parseCount reads a whole number above 0.
func parseCount(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0, false
	}
	return int(n), n > 0
}

package resource

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

var keyForm = lazyregexp.New(`^[a-z][a-z0-9-]*$`)

// reserved holds the options that jobfan sets itself or that would break it,
// each with its cure.
var reserved = map[string]string{
	"array":         "jobfan makes the arrays; give the numbers with --range, and limit running tasks with --jobs",
	"chdir":         "use jobfan's --chdir",
	"error":         "jobfan keeps the output; see it with jobfan logs",
	"help":          "it would submit nothing; remove it",
	"input":         "give inputs with jobfan's own --input, and add --pipe to have them on stdin",
	"job-name":      "jobfan finds its jobs by their names; name the run with --name",
	"no-requeue":    "jobfan restarts jobs itself; see --max-requeues",
	"open-mode":     "jobfan keeps the output; see it with jobfan logs",
	"output":        "jobfan keeps the output; see it with jobfan logs",
	"parsable":      "jobfan sets it itself; remove it",
	"quiet":         "jobfan must read sbatch's answer; remove it",
	"requeue":       "jobfan restarts jobs itself; see --max-requeues",
	"test-only":     "use jobfan's --dry-run",
	"tres-per-task": "jobfan must know what a task takes; write cpus-per-task, gpus or gres",
	"usage":         "it would submit nothing; remove it",
	"version":       "it would submit nothing; remove it",
	"wait":          "jobfan waits for the jobs itself; remove it",
	"wrap":          "give the command to jobfan, with --shell if it is shell text",
}

// foreign holds other tools' keys, which sbatch does not know.
var foreign = map[string]string{
	"batch-size": "to run many tasks in each of N jobs, use --pack N",
	"memory":     "write mem",
	"walltime":   "write time",
}

// interpreted holds the options that jobfan itself acts on, and so needs in full.
// sbatch would take any unique prefix of one.
var interpreted = slices.Concat(cpuKeys, memoryKeys, gpuKeys, rankKeys,
	[]string{"time", "nodes", "nodelist", "exclusive", "exclude", "partition", "account", "qos", "clusters", "signal"})

// switches are sbatch's options that may stand without a value.
var switches = []string{
	"consolidate-segments", "contiguous", "exclusive", "get-user-env", "hold", "ignore-pbs", "nice", "no-kill",
	"no-requeue", "oom-kill-step", "overcommit", "oversubscribe", "propagate", "reboot", "requeue", "resv-ports",
	"spread-job", "spread-segments", "stepmgr", "test-only", "use-min-nodes", "verbose", "wait",
}

// valued are the options that need a value besides those in interpreted. Left
// without one, each would take sbatch's next argument for it.
var valued = []string{
	"acctg-freq", "array", "batch", "bb", "bbf", "begin", "chdir", "cluster-constraint", "comment", "constraint", "container", "container-id",
	"context", "core-spec", "cores-per-socket", "cpu-freq", "deadline", "delay-boot", "dependency", "distribution", "error", "export",
	"export-file", "extra", "extra-node-info", "gid", "gpu-bind", "gpu-freq", "gpus-per-socket", "gres-flags", "hint", "input", "job-name",
	"kill-on-invalid-dep", "licenses", "mail-type", "mail-user", "mcs-label", "mem-bind", "mincpus", "network", "nodefile", "ntasks-per-core",
	"ntasks-per-socket", "open-mode", "output", "power", "prefer", "priority", "profile", "reservation", "segment", "sockets-per-node",
	"switches", "thread-spec", "threads-per-core", "time-min", "tmp", "tres-bind", "tres-per-task", "uid", "wait-all-nodes", "wckey", "wrap",
}

func needsValue(key string) bool {
	return key != "exclusive" && (slices.Contains(interpreted, key) || slices.Contains(valued, key))
}

// Check returns a usage error for the first option that jobfan cannot allow or
// that sbatch is sure to refuse. Options that it does not know are left to
// sbatch, as sites add their own. A value that holds "{" is a template: check
// again once it is filled in.
func (s Set) Check() error {
	s = Merge(nil, s)
	for _, key := range s.keys() {
		if err := checkKey(key); err != nil {
			return usage.Errorf("job resource %q %w", key, err)
		}
		if err := checkValue(key, s[key]); err != nil {
			return usage.Errorf("job resource %s=%s: %w", key, quoteIfNeeded(s[key]), err)
		}
	}
	for _, group := range keyGroups {
		if keys := s.given(group); len(keys) > 1 {
			return usage.Errorf("job resources %s ask for the same thing: keep one", strings.Join(keys, " and "))
		}
	}
	return nil
}

// CureForFlag returns what to write for one of sbatch's common options that was given as a flag of jobfan's, or "" for any other flag.
func CureForFlag(flag string) string {
	switch key, long := strings.CutPrefix(flag, "--"); {
	case !long:
	case key == "array", key == "job-name", key == "wrap":
		return reserved[key]
	case slices.Contains(interpreted, key), key == "constraint", key == "mail-type", key == "mail-user":
		if needsValue(key) {
			key += "=VALUE"
		}
		return "give sbatch's options as --job-resources " + key
	}
	return ""
}

func checkKey(key string) error {
	if !keyForm().MatchString(key) {
		return errors.New("is not an option's name: use sbatch's long options, as in mem=1G,cpus-per-task=2")
	}
	if cure, ok := reserved[key]; ok {
		return errors.New("is not allowed: " + cure)
	}
	if cure, ok := foreign[key]; ok {
		return errors.New("is not an option of sbatch: " + cure)
	}
	if slices.Contains(interpreted, key) {
		return nil
	}
	unrelated := func(full string) bool { return !strings.HasPrefix(full, key) }
	if full := slices.DeleteFunc(slices.Clone(interpreted), unrelated); len(full) > 0 {
		return fmt.Errorf("is cut short: write it in full, as %s", strings.Join(full, " or "))
	}
	if full := slices.DeleteFunc(slices.Sorted(maps.Keys(reserved)), unrelated); len(full) > 0 {
		return fmt.Errorf("is short for %s, which is not allowed: %s", full[0], reserved[full[0]])
	}
	return nil
}

func checkValue(key, value string) error {
	switch {
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("remove the control character")
	case strings.Contains(value, "{"):
		return nil
	case key == "exclusive":
		if !slices.Contains([]string{"", "user", "mcs", "topo"}, value) {
			return errors.New("write true, false, user, mcs or topo")
		}
	case value == "":
		if needsValue(key) {
			return errors.New("give it a value, or remove it")
		}
	case slices.Contains(memoryKeys, key):
		if _, ok := parseMemory(value); !ok {
			return fmt.Errorf("sbatch takes a whole number of K, M, G or T: write %s", suggestMemory(value))
		}
	case key == "time", key == "time-min":
		if _, ok := ParseTime(value); !ok {
			return fmt.Errorf("sbatch takes minutes, H:M:S or D-H:M:S: write %s", suggestTime(value))
		}
	case slices.Contains(cpuKeys, key):
		if _, ok := parseCount(value); !ok {
			return errors.New("write a whole number of CPUs, from 1 up")
		}
	case slices.Contains(rankKeys, key):
		if _, ok := parseCount(value); !ok {
			return errors.New("write a whole number from 1 up")
		}
	case key == "signal":
		if _, ok := (Set{key: value}).Notice(); !ok {
			return errors.New("write a signal and the seconds before the time limit, as in B:USR1@120")
		}
	case key == "nodes":
		if _, ok := parseNodes(value); !ok {
			return errors.New("write a whole number from 1 up, or a range such as 2-4")
		}
	case slices.Contains(gpuKeys, key):
		for entry := range strings.SplitSeq(value, ",") {
			if _, _, ok := splitGPUs(key, entry); !ok && (key != "gres" || isGPUGres(entry)) {
				return errors.New("write a whole number of GPUs or a fraction of one, as in gpus=2, gpus=a100:2, gpus=0.5 or gres=gpu:2")
			}
		}
	}
	return nil
}

var (
	looseMemory = lazyregexp.New(`^(\d*\.?\d+) *(?:([KMGT])I?B?)?$`)
	looseTime   = lazyregexp.New(`(\d*\.?\d+) *(?:(d)(?:ays?)?|(h)(?:ours?|rs?)?|(m)(?:inutes?|ins?)?|(s)(?:econds?|ecs?)?) *`)
)

// suggestMemory turns what people write, such as 1.5G or 4GiB, into sbatch's form.
func suggestMemory(value string) string {
	m := looseMemory().FindStringSubmatch(strings.ToUpper(value))
	if m == nil {
		return "a size such as 500M or 4G"
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	return FormatMemory(multiply(memoryUnits[m[2]], n))
}

// suggestTime turns what people write, such as 1h30m or 2 days, into sbatch's form.
func suggestTime(value string) string {
	value = strings.ToLower(value)
	if looseTime().ReplaceAllString(value, "") != "" {
		return "a limit such as 1:30:00"
	}
	units := map[string]time.Duration{"d": day, "h": time.Hour, "m": time.Minute, "s": time.Second}
	var total float64
	for _, m := range looseTime().FindAllStringSubmatch(value, -1) {
		n, _ := strconv.ParseFloat(m[1], 64)
		total += n * float64(units[strings.Join(m[2:], "")])
	}
	return FormatTime(time.Duration(min(total, float64(mostTime))))
}

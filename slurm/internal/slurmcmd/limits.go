package slurmcmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Limits is what a cluster allows. A limit of 0 is none, or is not known.
type Limits struct {
	MaxArray  int // most jobs in an array; every index must be below it too
	MaxSubmit int // most live jobs of the user, by association and QOS

	// The most that any of the chosen partitions gives. sbatch accepts a job
	// that asks for more, and never runs it.
	MaxTime   time.Duration
	MaxMemory int64 // bytes on one node
	Caps      Caps

	// GraceTime is the shortest warning of preemption in those partitions.
	GraceTime time.Duration

	KillWait         time.Duration // from TERM to KILL when Slurm ends a job
	TermReachesTasks bool          // that TERM may go to every process, not only the top one
}

// ReadLimits asks for the limits on jobs with the given resources.
// SLURM_MAX_ARRAY_SIZE and SLURM_MAX_SUBMIT_JOBS override what Slurm says.
// Without a working sacctmgr, MaxSubmit is not known.
func ReadLimits(ctx context.Context, resources resource.Set) (Limits, error) {
	_, limits, err := readLimits(ctx, resource.Merge(nil, resources))
	return limits, err
}

// accountsPatience is how long a user's request waits for sacctmgr, which is often slow.
const accountsPatience = 2 * time.Second

// ReadJobLimits returns the limits on the size of one job, as far as they can be
// learnt quickly. sacctmgr is asked only if resources are changed.
func ReadJobLimits(ctx context.Context, job, changes resource.Set) Limits {
	var patience time.Duration
	if len(changes) > 0 {
		patience = accountsPatience
	}
	s, err := readSite(ctx, job, patience)
	if err != nil {
		return Limits{}
	}
	return s.limits(job)
}

func readLimits(ctx context.Context, resources resource.Set) (site, Limits, error) {
	maxArray, arrayErr := override("SLURM_MAX_ARRAY_SIZE")
	maxSubmit, submitErr := override("SLURM_MAX_SUBMIT_JOBS")
	if err := errors.Join(arrayErr, submitErr); err != nil {
		return site{}, Limits{}, err
	}
	s, err := readSite(ctx, resources, briefTimeout)
	if err != nil {
		return s, Limits{}, err
	}
	if s.config["MaxArraySize"] == "0" {
		return s, Limits{}, &Error{Kind: Refused, Scope: ThisPlace, Text: "this cluster allows no job arrays (MaxArraySize is 0), " +
			"and jobfan needs them: ask its administrators, or run inside a job with --use-allocation"}
	}
	limits := s.limits(resources)
	limits.MaxArray, limits.MaxSubmit = cmp.Or(maxArray, limits.MaxArray), cmp.Or(maxSubmit, limits.MaxSubmit)
	return s, limits, nil
}

func override(variable string) (int, error) {
	text := os.Getenv(variable)
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(text), "0"))
	if err != nil || n < 0 {
		return 0, usage.Errorf("%s=%s is not a number of jobs: write one such as 500, or unset it", variable, text)
	}
	return n, nil
}

// option returns the value that sbatch will use for key.
func option(resources resource.Set, key string) string {
	return cmp.Or(resources[key], os.Getenv("SBATCH_"+strings.ToUpper(key)))
}

// site holds Slurm's answers about itself.
type site struct {
	config                               map[string]string
	partitions, nodes, associations, qos string
}

const (
	associationFormat = "Cluster,DefaultAccount,Account,Partition,DefaultQOS,QOS,MaxSubmit,GrpSubmit,MaxJobs,GrpJobs,GrpTRES,MaxWall," +
		"MaxTRES,MaxTRESPerNode"
	qosFormat = "Name,MaxSubmitPU,MaxSubmitPA,GrpSubmit,MaxJobsPU,MaxJobsPA,GrpJobs,MaxTRESPU,MaxTRESPA,GrpTRES,MaxWall," +
		"MaxTRES,MaxTRESPerNode,Flags"
)

// readSite waits for sacctmgr as long as patience says, and with 0 does not ask it.
func readSite(ctx context.Context, resources resource.Set, patience time.Duration) (site, error) {
	cluster, _, _ := strings.Cut(cmp.Or(option(resources, "clusters"), os.Getenv("SLURM_CLUSTERS")), ",")
	var (
		s                                  site
		config                             string
		configErr, partitionsErr, nodesErr error
		wg                                 sync.WaitGroup
	)
	wg.Go(func() { config, configErr = ask(cluster, "scontrol", "show", "config").run(ctx) })
	wg.Go(func() {
		s.partitions, partitionsErr = ask(cluster, "scontrol", "--all", "--oneliner", "show", "partition").run(ctx)
	})
	wg.Go(func() {
		s.nodes, nodesErr = ask(cluster, "sinfo", "--all", "--noheader", "--exact", "--format=%R|%m").run(ctx)
	})
	if me, err := user.Current(); err == nil && patience > 0 {
		wg.Go(func() {
			s.associations = accounts(ctx, patience, "user", "name="+me.Username, "withassoc", "format="+associationFormat)
		})
		wg.Go(func() { s.qos = accounts(ctx, patience, "qos", "format="+qosFormat) })
	}
	wg.Wait()
	// Some sites keep partitions and nodes from users. That is no reason not to submit.
	for _, err := range []error{configErr, unlessRefused(partitionsErr), unlessRefused(nodesErr)} {
		if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Unclear {
			failure.Kind = Unreachable // a question leaves nothing in doubt
		}
		if err != nil {
			return s, err
		}
	}
	s.config = settings(strings.Split(config, "\n"))
	return s, nil
}

// accounts returns what sacctmgr shows, or nothing if it fails.
func accounts(ctx context.Context, patience time.Duration, args ...string) string {
	sacctmgr := ask("", "sacctmgr", append([]string{"--noheader", "--parsable2", "show"}, args...)...)
	sacctmgr.timeout = patience
	if out, err := sacctmgr.run(ctx); err == nil {
		return out
	}
	return ""
}

func (s site) limits(resources resource.Set) Limits {
	scheduler := settings(strings.Split(s.config["SchedulerParameters"], ","))
	limits := Limits{
		MaxArray:         tightest(number(s.config["MaxArraySize"]), number(scheduler["max_array_tasks"])),
		KillWait:         seconds(s.config["KillWait"]),
		TermReachesTasks: s.termReachesTasks(),
	}
	unlimited := false
	for _, partition := range s.chosen(option(resources, "partition")) {
		maxTime, _ := resource.ParseTime(partition["MaxTime"])
		unlimited = unlimited || maxTime == 0
		limits.MaxTime = max(limits.MaxTime, maxTime)
		limits.GraceTime = tightest(limits.GraceTime, seconds(partition["GraceTime"]))
		for _, f := range rows(s.nodes, 2) {
			if f[0] == partition["PartitionName"] {
				limits.MaxMemory = max(limits.MaxMemory, int64(tightest(number(f[1]), number(partition["MaxMemPerNode"])))<<20)
			}
		}
	}
	limits.MaxSubmit, limits.Caps = s.quotas(resources).User.Submitted, s.caps(resources)
	if unlimited {
		limits.MaxTime = 0
	}
	return limits
}

// termReachesTasks is false only where that is sure. From 23.11 on, a site with
// cgroups can set SignalChildrenProcesses, and scontrol need not show it.
func (s site) termReachesTasks() bool {
	if !strings.HasSuffix(s.config["ProctrackType"], "cgroup") {
		return true
	}
	if setting, shown := s.config["SignalChildrenProcesses"]; shown {
		return strings.EqualFold(setting, "yes")
	}
	return s.config["SLURM_VERSION"] >= "23.11" // YY.MM sorts as text
}

// chosen returns the settings of the listed partitions, or of the default one.
func (s site) chosen(list string) []map[string]string {
	var chosen []map[string]string
	for line := range strings.Lines(s.partitions) {
		p := settings(strings.Fields(line))
		if list == "" && p["Default"] == "YES" || list != "" && slices.Contains(strings.Split(list, ","), p["PartitionName"]) {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

// tightest returns the least of the limits, among which 0 is none.
func tightest[T int | int64 | time.Duration](limits ...T) T {
	var least T
	for _, limit := range limits {
		if limit > 0 && (least == 0 || limit < least) {
			least = limit
		}
	}
	return least
}

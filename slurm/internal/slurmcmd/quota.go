package slurmcmd

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Quotas are the Limits on one job, with those on all of a user's jobs together.
type Quotas struct {
	Limits
	// User bounds the jobs that go where this one would, and Account all those
	// under its account, whatever their partition and QOS.
	User, Account Quota
	// Nodes and CPUs are what the chosen partitions have.
	Nodes, CPUs int
}

// A Quota bounds a user's jobs. A limit of 0 is none, or is not known.
type Quota struct {
	Submitted, Running, CPUs int
	Memory                   int64
	Time                     time.Duration // of one job
}

// ReadQuotas is ReadLimits, with the quotas. MaxTime allows for them.
func ReadQuotas(ctx context.Context, resources resource.Set) (Quotas, error) {
	s, limits, err := readLimits(ctx, resources)
	q := s.quotas(resources)
	q.Limits, q.User.Submitted = limits, limits.MaxSubmit
	q.MaxTime = tightest(q.MaxTime, q.User.Time)
	return q, err
}

// Grant returns a usage error if a job with these resources would never run.
func (q Quotas) Grant(job resource.Set) error {
	switch memory := job.Share().Memory; {
	case q.MaxTime > 0 && job.Time() > q.MaxTime:
		return usage.Errorf("time=%s is over the limit of %s for a job there: ask for less", job["time"], resource.FormatTime(q.MaxTime))
	case q.MaxMemory > 0 && memory > q.MaxMemory:
		return usage.Errorf("a job would need %s of memory, and no node there gives more than %s: ask for less",
			resource.FormatMemory(memory), resource.FormatMemory(q.MaxMemory))
	}
	return nil
}

// quotas returns the tightest of the limits that bear on a job. Slurm may let
// one of them lift another, but staying below is safe.
func (s site) quotas(resources resource.Set) (q Quotas) {
	for _, partition := range s.chosen(option(resources, "partition")) {
		q.Nodes, q.CPUs = q.Nodes+number(partition["TotalNodes"]), q.CPUs+number(partition["TotalCPUs"])
		qos := ""
		for _, f := range rows(s.associations, strings.Count(associationFormat, ",")+1) {
			cluster, defaultAccount, account, onlyIn, defaultQOS, allowedQOS := f[0], f[1], f[2], f[3], f[4], f[5]
			if !strings.EqualFold(cluster, s.config["ClusterName"]) ||
				!strings.EqualFold(account, cmp.Or(option(resources, "account"), defaultAccount)) ||
				onlyIn != "" && onlyIn != partition["PartitionName"] {
				continue
			}
			if q.User.tighten(f[6:8], f[8:10], f[10:11], f[11]); onlyIn == "" {
				q.Account.tighten(f[6:8], f[8:10], f[10:11], f[11])
			}
			if qos = defaultQOS; qos == "" && !strings.Contains(allowedQOS, ",") {
				qos = allowedQOS
			}
		}
		qos = cmp.Or(option(resources, "qos"), qos, "normal")
		for _, f := range rows(s.qos, strings.Count(qosFormat, ",")+1) {
			if strings.EqualFold(f[0], qos) || f[0] == partition["QoS"] {
				q.User.tighten(f[1:4], f[4:7], f[7:10], f[10])
			}
		}
	}
	return q
}

// tighten takes in sacctmgr's columns for limits on jobs, on resources and on time.
func (q *Quota) tighten(submitted, running, tres []string, wall string) {
	for _, text := range submitted {
		q.Submitted = tightest(q.Submitted, number(text))
	}
	for _, text := range running {
		q.Running = tightest(q.Running, number(text))
	}
	for _, text := range tres {
		limits := settings(strings.Split(text, ","))
		q.CPUs, q.Memory = tightest(q.CPUs, number(limits["cpu"])), tightest(q.Memory, memory(limits["mem"]))
	}
	limit, _ := resource.ParseTime(wall)
	q.Time = tightest(q.Time, limit)
}

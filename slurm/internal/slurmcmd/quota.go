package slurmcmd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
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
}

// ReadQuotas is ReadLimits, with the quotas. MaxTime allows for them.
func ReadQuotas(ctx context.Context, resources resource.Set) (Quotas, error) {
	s, limits, err := readLimits(ctx, resources)
	q := s.quotas(resources)
	q.Limits, q.User.Submitted = limits, limits.MaxSubmit
	q.MaxTime = tightest(q.MaxTime, time.Duration(q.Caps.Time.Most))
	return q, err
}

// An entry is an association or a QOS as sacctmgr shows it, by the names of its columns.
type entry map[string]string

func entries(output, format string) (all []entry) {
	columns := strings.Split(format, ",")
	for line := range strings.Lines(output) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", len(columns))
		if len(fields) == 1 { // a site's notice
			continue
		}
		e := entry{}
		for i, field := range fields {
			e[columns[i]] = field
		}
		all = append(all, e)
	}
	return all
}

// String names the entry for a user.
func (e entry) String() string {
	if name, isQOS := e["Name"]; isQOS {
		return "the QOS " + name
	}
	return "the account " + e["Account"]
}

// tres returns the value for one resource in a column such as "cpu=4,mem=1G".
func (e entry) tres(column, name string) string { return settings(strings.Split(e[column], ","))[name] }

// bearingOn returns the user's associations and the QOSs that bear on a job in
// a partition. In each list, a limit in one entry overrides the same limit in those after it.
func (s site) bearingOn(resources resource.Set, partition map[string]string) (associations, qos []entry) {
	for _, e := range entries(s.associations, associationFormat) {
		switch {
		case !strings.EqualFold(e["Cluster"], s.config["ClusterName"]),
			!strings.EqualFold(e["Account"], cmp.Or(option(resources, "account"), e["DefaultAccount"])):
		case e["Partition"] == "":
			associations = append(associations, e)
		case e["Partition"] == partition["PartitionName"]:
			associations = slices.Insert(associations, 0, e)
		}
	}
	name := option(resources, "qos")
	for _, e := range associations {
		if name = cmp.Or(name, e["DefaultQOS"]); !strings.Contains(e["QOS"], ",") {
			name = cmp.Or(name, e["QOS"])
		}
	}
	all := entries(s.qos, qosFormat)
	for _, name := range []string{partition["QoS"], cmp.Or(name, "normal")} {
		if i := slices.IndexFunc(all, func(e entry) bool { return strings.EqualFold(e["Name"], name) }); i >= 0 {
			qos = append(qos, all[i])
		}
	}
	if len(qos) == 2 && strings.Contains(qos[1]["Flags"], "OverPartQOS") {
		slices.Reverse(qos)
	}
	return associations, qos
}

// quotas returns the tightest of the limits that bear on a job. Slurm may let
// one of them lift another, but staying below is safe.
func (s site) quotas(resources resource.Set) (q Quotas) {
	for _, partition := range s.chosen(option(resources, "partition")) {
		q.Nodes, q.CPUs = q.Nodes+number(partition["TotalNodes"]), q.CPUs+number(partition["TotalCPUs"])
		associations, qos := s.bearingOn(resources, partition)
		for _, e := range associations {
			if e["Partition"] == "" {
				q.Account.tighten(e)
			}
		}
		for _, e := range slices.Concat(associations, qos) {
			q.User.tighten(e)
		}
	}
	return q
}

func (q *Quota) tighten(e entry) {
	for _, column := range []string{"MaxSubmit", "MaxSubmitPU", "MaxSubmitPA", "GrpSubmit"} {
		q.Submitted = tightest(q.Submitted, number(e[column]))
	}
	for _, column := range []string{"MaxJobs", "MaxJobsPU", "MaxJobsPA", "GrpJobs"} {
		q.Running = tightest(q.Running, number(e[column]))
	}
	for _, column := range []string{"MaxTRESPU", "MaxTRESPA", "GrpTRES"} {
		q.CPUs, q.Memory = tightest(q.CPUs, number(e.tres(column, "cpu"))), tightest(q.Memory, memory(e.tres(column, "mem")))
	}
}

// submitLimits are the limits on queued jobs, by the names that sbatch gives them.
var submitLimits = []struct {
	reason, column, name string
	ofQOS                bool
}{
	{"AssocGrpSubmitJob", "GrpSubmit", "GrpSubmitJobs", false},
	{"AssocMaxSubmitJob", "MaxSubmit", "MaxSubmitJobs", false},
	{"QOSGrpSubmitJob", "GrpSubmit", "GrpSubmitJobs", true},
	{"QOSMaxSubmitJobPerUser", "MaxSubmitPU", "MaxSubmitJobsPerUser", true},
	{"MaxSubmitJobsPerAccount", "MaxSubmitPA", "MaxSubmitJobsPerAccount", true},
}

// ZeroLimit names the limit on queued jobs that sbatch has pleaded in text, if it
// is 0, so that no waiting makes room. It returns "" if that is not so, or cannot be learnt.
func ZeroLimit(ctx context.Context, resources resource.Set, text string) string {
	for _, limit := range submitLimits {
		if !strings.Contains(text, limit.reason) {
			continue
		}
		s, err := readSite(ctx, resources, briefTimeout)
		if err != nil {
			return ""
		}
		partitions := s.chosen(option(resources, "partition"))
		if len(partitions) == 0 { // the site keeps them from users
			partitions = append(partitions, nil)
		}
		for _, partition := range partitions {
			holders, qos := s.bearingOn(resources, partition)
			if limit.ofQOS {
				holders = qos
			} else if len(holders) > 0 {
				holders = append(s.lineage(ctx, holders[0]["Account"]), holders[0])
			}
			for _, e := range holders {
				if e[limit.column] == "0" {
					return limit.name + " is 0 for " + e.String()
				}
			}
		}
	}
	return ""
}

// lineage returns an account and those above it, with their limits on all their jobs together.
func (s site) lineage(ctx context.Context, account string) (line []entry) {
	const format, deepest = "Account,User,ParentName,GrpSubmit", 32
	for len(line) < deepest && account != "" {
		// An empty list of users leaves out theirs, which may be thousands.
		found := entries(accounts(ctx, briefTimeout, "assoc", "cluster="+s.config["ClusterName"], "account="+account, "user=", "format="+format), format)
		i := slices.IndexFunc(found, func(e entry) bool { return e["User"] == "" })
		if i < 0 {
			break
		}
		line, account = append(line, found[i]), found[i]["ParentName"]
	}
	return line
}

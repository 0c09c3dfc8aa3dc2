package slurm

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

func resourcesOf(t *testing.T, text string) resource.Set {
	t.Helper()
	if text == "" {
		return nil
	}
	set, err := resource.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestDefaultLead(t *testing.T) {
	const small = "nodes=1,cpus-per-task=1,mem=512M"
	for name, c := range map[string]struct {
		here, inJobs []string
		jobs         int
		asked, want  string
	}{
		"tasks in jobs take no room": {inJobs: []string{"mem=8G,cpus-per-task=4,gpus=1,time=5"}, want: small},
		"it goes where the first such stage does": {
			here: []string{"partition=x"}, inJobs: []string{"account=a,partition=p,qos=q", "account=b"}, want: small + ",account=a,partition=p,qos=q",
		},
		"a QOS stays with its partition":  {inJobs: []string{"account=a,qos=q"}, asked: "partition=other", want: small + ",account=a"},
		"what differs by task is ignored": {inJobs: []string{`{"partition": "{1}"}`}, want: small},
		"the largest of each kind fits": {
			here: []string{"mem=256M,cpus-per-task=3", "mem=1G,gpus=0.5"}, want: "nodes=1,cpus-per-task=3,mem=1536M,gpus=1",
		},
		"so do all that run at once": {here: []string{"mem=256M,cpus-per-task=2"}, jobs: 4, want: "nodes=1,cpus-per-task=8,mem=1536M"},
		"but only what they ask for": {here: []string{""}, jobs: 100, want: small},
	} {
		t.Run(name, func(t *testing.T) {
			configs := func(texts []string) (all []executor.Config) {
				for _, text := range texts {
					all = append(all, executor.Config{Resources: resourcesOf(t, text), Jobs: c.jobs})
				}
				return all
			}
			if got := defaultLead(configs(c.here), configs(c.inJobs), resourcesOf(t, c.asked)); !maps.Equal(got, resourcesOf(t, c.want)) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestDefaultLeadTime(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		here          executor.Config
		allowed, want time.Duration
	}{
		{want: leadTime},
		{allowed: time.Hour, want: time.Hour},
		{here: executor.Config{Timeout: day}, allowed: 7 * day, want: day + 10*time.Minute},
		{here: executor.Config{Resources: resource.Set{"time": "2-0"}}, want: 2*day + 10*time.Minute},
		{here: executor.Config{Timeout: day}, allowed: day, want: day},
	} {
		if got := defaultLeadTime([]executor.Config{c.here}, c.allowed); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestStarvingLimit(t *testing.T) {
	byQOS := func(q slurmcmd.Quota) slurmcmd.Quotas { return slurmcmd.Quotas{User: q} }
	byAccount := func(q slurmcmd.Quota) slurmcmd.Quotas { return slurmcmd.Quotas{User: q, Account: q} }
	twoNodes := slurmcmd.Quotas{Nodes: 2, CPUs: 8, Limits: slurmcmd.Limits{MaxMemory: 4 << 30}}
	for name, c := range map[string]struct {
		quotas              slurmcmd.Quotas
		task, limit, wayOut string
	}{
		"no limits":             {task: "nodes=100,exclusive"},
		"one job":               {byAccount(slurmcmd.Quota{Running: 1}), "", "MaxJobs", "account"},
		"one job in the QOS":    {byQOS(slurmcmd.Quota{Running: 1}), "", "MaxJobs", "qos or partition"},
		"two in the queue":      {byAccount(slurmcmd.Quota{Submitted: 2}), "", "MaxSubmitJobs", "account"},
		"just enough":           {quotas: byAccount(slurmcmd.Quota{Running: 2, Submitted: 3, CPUs: 3, Memory: 1 << 30}), task: "cpus-per-task=2,mem=512M"},
		"CPUs on all nodes":     {byQOS(slurmcmd.Quota{CPUs: 4}), "nodes=2,cpus-per-task=2", "4 CPUs", "qos or partition"},
		"memory":                {byAccount(slurmcmd.Quota{Memory: 1 << 30}), "mem=513M", "1G of memory", "account"},
		"another account":       {quotas: byAccount(slurmcmd.Quota{Running: 1}), task: "account=b"},
		"another QOS":           {quotas: byQOS(slurmcmd.Quota{Running: 1}), task: "qos=b"},
		"the account elsewhere": {byAccount(slurmcmd.Quota{Running: 1}), "partition=b", "MaxJobs", "account"},
		"every CPU":             {twoNodes, "nodes=2,cpus-per-task=4", "2 nodes with 8 CPUs", "partition"},
		"every node to itself":  {twoNodes, "nodes=2,exclusive", "2 nodes", "partition"},
		"every node's memory":   {twoNodes, "nodes=2,mem=4G", "2 nodes", "partition"},
		"one whole node":        {quotas: twoNodes, task: "mem=4G,cpus-per-task=4,exclusive"},
		"another partition":     {quotas: twoNodes, task: "partition=b,nodes=2,exclusive"},
	} {
		t.Run(name, func(t *testing.T) {
			limit, wayOut := starvingLimit(c.quotas, resourcesOf(t, "cpus-per-task=1,mem=512M"), resourcesOf(t, c.task))
			if !strings.Contains(limit, c.limit) || (limit == "") != (c.limit == "") || wayOut != c.wayOut {
				t.Errorf("got %q and %q, want %q and %q", limit, wayOut, c.limit, c.wayOut)
			}
		})
	}
}

package shape

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

type config = executor.Config

func settle(t *testing.T, cfg config, resources string) (config, error) {
	t.Helper()
	if resources != "" {
		var err error
		if cfg.Resources, err = resource.Parse(resources); err != nil {
			t.Fatal(err)
		}
	}
	return Settle(cfg)
}

func TestJobsForTenTasks(t *testing.T) {
	for _, c := range []struct {
		cfg       config
		resources string
		alone     bool
		want      string
	}{
		{config{}, "mem=1G", false, "10%0 jobs, 1×1 slots: mem=1G"},
		{config{Jobs: -1}, "mem=1G", false, "10%0 jobs, 1×1 slots: mem=1G"},
		{config{Jobs: 3}, "mem=1G", false, "10%3 jobs, 1×1 slots: mem=1G"},
		{config{Pack: 2}, "mem=1G", false, "2%0 jobs, 1×1 slots: cpus-per-task=1,mem=1G"},
		{config{Pack: 2, Jobs: 9}, "mem=1G,cpus_per_task=2", false, "2%0 jobs, 1×4 slots: cpus-per-task=8,mem=4G"},
		{config{Pack: 5, Jobs: 2}, "mem=1G", false, "2%0 jobs, 1×1 slots: cpus-per-task=1,mem=1G"},
		{config{Pack: 9, Jobs: 36}, "mem=1G", false, "3%0 jobs, 1×4 slots: cpus-per-task=4,mem=4G"},
		{config{Strategy: "slurm+batching", Jobs: 3}, "mem=1G", false, "3%0 jobs, 1×1 slots: cpus-per-task=1,mem=1G"},
		{config{Pack: 4, Jobs: 4}, "nodes=2", false, "2%0 jobs, 2×1 slots: cpus-per-task=1,nodes=2"},
		{config{Pack: 1}, "mem=1G,exclusive", false, "1%0 jobs, 1×0 slots: cpus-per-task=1,exclusive,mem=0"},
		{config{Pack: 1, Jobs: 8}, "mem=1G,exclusive,nodes=2", true, "1%0 jobs, 1×1 slots: cpus-per-task=1,mem=1G"},
	} {
		cfg, err := settle(t, c.cfg, c.resources)
		if err != nil {
			t.Fatal(err)
		}
		j := Of(cfg, cfg.Resources, c.alone)
		jobs := j.Count(10)
		r := j.Request("name", jobs, j.Throttle(jobs, cfg.Jobs))
		asked := strings.ReplaceAll(strings.Join(resource.Set(r.Resources).Args(), ","), "--", "")
		if got := fmt.Sprintf("%d%%%d jobs, %d×%d slots: %s", r.Count, r.Throttle, j.Nodes, j.Slots, asked); got != c.want {
			t.Errorf("Pack %d, Jobs %d, %s:\n got %s\nwant %s", c.cfg.Pack, c.cfg.Jobs, c.resources, got, c.want)
		}
	}
}

func TestSettleRefuses(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "")
	for _, c := range []struct {
		cfg             config
		resources, want string
	}{
		{config{}, "", `--job-resources '{"mem": "1G"}'`},
		{config{Strategy: "slurm+batching"}, "mem=1G", "needs --jobs"},
		{config{UseAllocation: true}, "", "inside a Slurm job"},
		{config{Pack: 1, Jobs: 2}, "nodes=3", "3 nodes"},
	} {
		if _, err := settle(t, c.cfg, c.resources); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want a usage error with %q", err, c.want)
		}
	}
}

func TestAnAllocationIsOneJobToFill(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "41")
	cfg, err := Settle(config{UseAllocation: true, Pack: 5})
	if j := Of(cfg, nil, false); err != nil || !j.Fill || j.Count(10) != 1 {
		t.Errorf("got %+v and error %v", j, err)
	}
}

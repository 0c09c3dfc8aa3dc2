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
		{config{}, "gpus=2", false, "10%0 jobs, 1×1 slots: gpus=2,nodes=1"},
		{config{}, "gpus=a100:2,ntasks=1", false, "10%0 jobs, 1×1 slots: gpus=a100:2,nodes=1,ntasks=1"},
		{config{}, "gpus=2,nodes=1-2", false, "10%0 jobs, 1×1 slots: gpus-per-node=2,nodes=1-2"},
		{config{}, "gpus-per-task=1", false, "10%0 jobs, 1×1 slots: gpus-per-node=1"},
		{config{}, "gpus-per-task=1,ntasks=4", false, "10%0 jobs, 1×1 slots: gpus-per-task=1,ntasks=4"},
		{config{}, "gpus=4,nodes=2", false, "10%0 jobs, 1×1 slots: gpus=4,nodes=2"},
		{config{}, "gpus=4,nodelist=a,b", false, "10%0 jobs, 1×1 slots: gpus=4,nodelist=a,b"},
		{config{}, "gpus=4,ntasks=4", false, "10%0 jobs, 1×1 slots: gpus=4,ntasks=4"},
		{config{}, "signal=B:SIGUSR1@60", false, "10%0 jobs, 1×1 slots: signal=B:USR1@60"},
		{config{}, "signal=br:15", false, "10%0 jobs, 1×1 slots: signal=RB:USR2"},
		{config{}, "signal=TERM@60", false, "10%0 jobs, 1×1 slots: signal=TERM@60"},
		{config{Pack: 1}, "ntasks=2,gpus-per-task=1", false, "1%0 jobs, 1×1 slots: gpus-per-task=1,ntasks=2"},
		{config{Pack: 1, Jobs: 2}, "nodes=2-3,ntasks=1,signal=B:10@9", false, "1%0 jobs, 2×1 slots: cpus-per-task=1,nodes=2,signal=USR1@9"},
		{config{Pack: 1}, "nodelist=a,n[08-10,12]", false, "1%0 jobs, 5×1 slots: cpus-per-task=1,nodelist=a,n[08-10,12],nodes=5"},
		{config{Pack: 1, Jobs: 2}, "gres=gres:gpu:1", false, "1%0 jobs, 1×2 slots: cpus-per-task=2,gres=gres:gpu:2"},
		{config{Pack: 1, Jobs: 2}, "cpus-per-gpu=4", false, "1%0 jobs, 1×2 slots: cpus-per-task=2"},
		{config{Pack: 1}, "mem-per-cpu=2G,exclusive", false, "1%0 jobs, 1×0 slots: cpus-per-task=1,exclusive,mem=0"},
		{config{Pack: 1, Jobs: 2}, "mem-per-gpu=1G,gpus=1,exclusive", false, "1%0 jobs, 1×2 slots: cpus-per-task=2,exclusive,gpus=2,mem=2G,nodes=1"},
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
		{config{Pack: 1, Jobs: 2}, "tasks-per-node=2", "cpus-per-task"},
		{config{Pack: 1}, "exclusive,gpus-per-socket=1", "write gpus"},
		{config{Pack: 1, Jobs: 2}, "nodefile=hosts", "add nodes=N"},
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

func TestAnAllocationRefusesWhatItLacks(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "41")
	t.Setenv("SLURM_JOB_PARTITION", "main")
	t.Setenv("SLURM_JOB_CPUS_PER_NODE", "4(x2),2")
	for resources, want := range map[string]string{
		"partition=low,main,cpus-per-task=4,time=5": "",
		"partition=low":   "whose partition is main",
		"cpus-per-task=5": "at most 4 CPUs",
		"signal=B:USR1":   "signal=false",
		"ntasks=2":        "cpus-per-task",
	} {
		_, err := settle(t, config{UseAllocation: true}, resources)
		if errors.Is(err, usage.Err) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", resources, err, want)
		}
	}
}

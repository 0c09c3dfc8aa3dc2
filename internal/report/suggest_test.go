package report

import (
	"testing"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
)

func TestSuggest(t *testing.T) {
	asks := func(text string) request {
		set, err := resource.Parse(text)
		check(t, err)
		return newRequest(set)
	}
	// job is ten minutes on one CPU in a Slurm job.
	job := func(asked string, megabytes int64, cause executor.Cause) use {
		a := &Attempt{State: record.Succeeded, Cause: cause, PeakMemory: megabytes << 20, Elapsed: 10 * time.Minute, CPU: 10 * time.Minute}
		if cause != "" {
			a.State = record.Failed
		}
		return use{Attempt: a, asked: asks(asked), worker: &worker{}, nodeShare: 1}
	}
	packed := func(asked string) use {
		u := job(asked, 2, "")
		u.At, u.worker.packed = 170*time.Minute, true
		return u
	}
	local := job("partition=a", 0, "")
	local.worker = nil
	changed := func(change func(*use)) []use {
		u := job("mem=4G,cpus-per-task=4", 100, "")
		change(&u)
		return []use{u}
	}
	const oom = executor.CauseOutOfMemory

	for name, c := range map[string]struct {
		uses       []use
		unfinished bool
		want       string
	}{
		"too much of all":     {uses: []use{job("mem=64G,time=1-0,cpus-per-task=8,partition=a", 700, "")}, want: "cpus-per-task=1,mem=1G,partition=a,time=0:30:00"},
		"unfinished":          {uses: []use{job("mem=5G,time=100,cpus-per-task=8", 700, "")}, unfinished: true, want: "cpus-per-task=8,mem=5G,time=1:40:00"},
		"tight":               {uses: []use{job("mem=1G,time=11", 1000, "")}, want: "mem=1536M,time=0:30:00"},
		"a time that served":  {uses: []use{job("mem=1G,time=15", 700, "")}, want: "mem=1G,time=0:15:00"},
		"small":               {uses: []use{job("mem=64G", 1, "")}, want: "mem=128M,time=0:30:00"},
		"by the CPU":          {uses: []use{job("mem-per-cpu=8G", 700, "")}, want: "mem-per-cpu=1G,time=0:30:00"},
		"no peak":             {uses: changed(func(u *use) { u.PeakMemory = 0 }), want: "cpus-per-task=1,mem=4G,time=0:30:00"},
		"only one process's":  {uses: changed(func(u *use) { u.PeakMemory, u.MaxRSS = 0, 100<<20 }), want: "cpus-per-task=1,mem=4G,time=0:30:00"},
		"no CPU time":         {uses: changed(func(u *use) { u.CPU = 0 }), want: "cpus-per-task=4,mem=192M,time=0:30:00"},
		"out of sight":        {uses: changed(func(u *use) { u.partial = true }), want: "cpus-per-task=4,mem=4G,time=0:30:00"},
		"a large set-up":      {uses: changed(func(u *use) { u.overhead.SetUp = 700 << 20 }), want: "cpus-per-task=1,mem=1G,time=0:30:00"},
		"a large worker":      {uses: changed(func(u *use) { u.overhead.Worker = 400 << 20 }), want: "cpus-per-task=1,mem=768M,time=0:30:00"},
		"a gang on two nodes": {uses: changed(func(u *use) { u.CPU, u.nodeShare = 8*u.Elapsed, 0.5 }), want: "cpus-per-task=4,mem=192M,time=0:30:00"},
		"out of memory":       {uses: []use{job("mem=1G", 0, oom)}, unfinished: true, want: "mem=2G"},
		"grown":               {uses: []use{job("mem=1G", 0, oom), job("mem=2G", 0, oom), job("mem=4G", 100, "")}, want: "mem=4G,time=0:30:00"},
		"out of time":         {uses: []use{job("mem=1G,time=10", 0, executor.CauseTimeLimit)}, unfinished: true, want: "mem=1G,time=0:20:00"},
		"packed":              {uses: []use{packed("mem=1G,time=2-0")}, want: "mem=128M,time=8:00:00"},
		"packed to the brim":  {uses: []use{packed("mem=1G,time=3:00:00")}, want: "mem=128M,time=3:00:00"},
		"no peak, none asked": {uses: []use{local}, want: "partition=a,time=0:30:00"},
		"nothing to go by":    {uses: []use{job("mem=1G", 100, executor.CauseExit)}, unfinished: true},
	} {
		var ad advisor
		ad.add(c.uses[0].asked, c.uses)
		equal(t, name, ad.suggest(!c.unfinished), c.want)
	}
}

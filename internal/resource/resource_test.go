package resource_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	mb = 1 << 20
	gb = 1 << 30
)

func parse(t *testing.T, text string) resource.Set {
	t.Helper()
	s, err := resource.Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return s
}

func wantUsage(t *testing.T, text string, err error, words string) {
	t.Helper()
	if !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), words) {
		t.Errorf("%.60q: got %v, want a usage error with %q", text, err, words)
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ base, over, want string }{
		{"mem=1G,time=5", "time=9", "mem=1G,time=9"},
		{"mem=1G", "mem-per-cpu=2G", "mem-per-cpu=2G"},
		{"mem=1G", "mem-per-cpu=false", "mem=1G"},
		{"cpus-per-task=2", "cpus-per-gpu=3", "cpus-per-gpu=3"},
		{"gres=gpu:1,tmp:9", "gpus=2", "gpus=2,gres=tmp:9"},
		{"gpus=2", "gres=gpu:1", "gres=gpu:1"},
		{"gpus=2", "gres=tmp:9", "gpus=2,gres=tmp:9"},
		{"exclusive,qos=a", `{"exclusive": false, "qos": null}`, ""},
	} {
		base := parse(t, c.base)
		if got := resource.Merge(base, parse(t, c.over)).String(); got != c.want {
			t.Errorf("%s under %s = %s, want %s", c.base, c.over, got, c.want)
		}
		if !maps.Equal(base, parse(t, c.base)) {
			t.Errorf("Merge changed %s to %s", c.base, base)
		}
	}
	got := resource.Merge(map[string]string{"cpus_per_task": "1"}, map[string]string{"--cpus-per-task": "2", "exclusive": "true"})
	if got.String() != "cpus-per-task=2,exclusive" {
		t.Errorf("other spellings gave %s", got)
	}
}

func TestCheckAccepts(t *testing.T) {
	for _, text := range []string{
		"", "mem=4gb,time=1-2:30,cpus-per-task=2,nodes=2-4", "mem=0,time=UNLIMITED", "mem={mem},time={t},gpus={g}",
		"gpus=0.5", "gpus=a100:2", "gres=gpu", "gres=gpu:1g.5gb", "gres=gpu:a100:2,lscratch:10G", "gres=tmp:1,gpus=1",
		"nodes=2,4-8:2", "exclusive=user", "wait-all-nodes=1,time-min=5,mem-bind=local,export=NONE,signal=B:USR1@60", "site-option=true",
	} {
		if err := parse(t, text).Check(); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestCheckNamesTheCure(t *testing.T) {
	for text, words := range map[string]string{
		"job_name=x":           `"job-name" is not allowed`,
		"array=1-3":            `"array" is not allowed`,
		"output=x":             "jobfan logs",
		"mem=1G,requeue":       `"requeue" is not allowed`,
		"wrap=x":               "--shell",
		"out=x":                "short for output",
		"part=main":            "as partition",
		"cpus=2":               "cpus-per-task",
		"batch-size=5":         "--pack",
		"mem=1.5G":             "write 1536M",
		"mem=4GiB":             "write 4G",
		"mem=lots":             "such as 500M",
		"mem=99999999999999T":  "mem=",
		"mem":                  "give it a value",
		"comment=":             "give it a value",
		"time=1h":              "write 1:00:00",
		"time=2 days 90min":    "write 2-01:30:00",
		"time=1.5":             "such as 1:30:00",
		"cpus-per-task=0":      "from 1 up",
		"nodes=2,0":            "range",
		"nodes=2-8:0":          "range",
		"tres-per-task=cpu=2":  "write cpus-per-task",
		"nodes=4-2":            "range",
		"gpus=1.5":             "fraction of one",
		"gpus=a100":            "gpus=a100:2",
		"gres=gpu:a:b":         "gres=gpu:2",
		"exclusive=yes":        "write true",
		`comment="a\nb"`:       "control character",
		"mem=1G,mem-per-cpu=1": "mem and mem-per-cpu",
		"gpus=1,gres=gpu:1":    "gpus and gres",
	} {
		wantUsage(t, text, parse(t, text).Check(), words)
	}
	wantUsage(t, "a=b", resource.Set{"a=b": "c"}.Check(), "not an option's name")
}

func TestArgs(t *testing.T) {
	for text, want := range map[string][]string{
		"partition=a,b,mem=1G":              {"--mem=1G", "--partition=a,b"},
		`{"exclusive": true, "hold":false}`: {"--exclusive"},
		"gpus=0.25":                         {"--gpus=1"},
		"gres=tmp:3,gpu:a100:0.5":           {"--gres=tmp:3,gpu:a100:1"},
		"comment=$(x); y":                   {"--comment=$(x); y"},
	} {
		if got := parse(t, text).Args(); !slices.Equal(got, want) {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}

func TestShare(t *testing.T) {
	for text, want := range map[string]resource.Share{
		"":                                     {},
		"mem={mem}":                            {},
		"mem=1500K":                            {Memory: 2 * mb},
		"mem=100,cpus-per-task=2":              {CPUs: 2, Memory: 100 * mb},
		"mem-per-cpu=1G":                       {Memory: gb},
		"mem-per-cpu=1G,cpus-per-task=3":       {CPUs: 3, Memory: 3 * gb},
		"mem-per-gpu=2G,gpus=0.5":              {Memory: gb, GPUs: 0.5},
		"cpus-per-gpu=4,gpus-per-task=a100:2":  {CPUs: 8, GPUs: 2},
		"gpus-per-node=3":                      {GPUs: 3},
		"gres=gpu:a100,gpu:v100:2,gpumem:9000": {GPUs: 3},
	} {
		if got := parse(t, text).Share(); got != want {
			t.Errorf("%s gave %+v, want %+v", text, got, want)
		}
	}
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		text  string
		slots int
		want  string
	}{
		{"mem=512M,time=5", 4, "cpus-per-task=4,mem=2G,time=5"},
		{"mem=0,cpus-per-task=2", 3, "cpus-per-task=6,mem=0"},
		{"mem-per-cpu=500M", 2, "cpus-per-task=2,mem-per-cpu=500M"},
		{"gpus=0.5", 2, "cpus-per-task=2,gpus=1"},
		{"gpus=0.4", 5, "cpus-per-task=5,gpus=3,nodes=1"},
		{"gpus=0.1", 30, "cpus-per-task=30,gpus=3,nodes=1"},
		{"gpus=a100:1,nodes=3", 2, "cpus-per-task=2,gpus-per-node=a100:2,nodes=3"},
		{"gpus-per-task=1,cpus-per-gpu=2", 2, "cpus-per-gpu=2,gpus-per-node=2"},
		{"gres=gpu,tmp:5", 2, "cpus-per-task=2,gres=gpu:2,tmp:5"},
	} {
		if got := parse(t, c.text).Times(c.slots).String(); got != c.want {
			t.Errorf("%s times %d = %s, want %s", c.text, c.slots, got, c.want)
		}
	}
}

func TestJobSettings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Minute, "1:30": 2 * time.Minute, "1:00:00": time.Hour, "1-2": 26 * time.Hour,
		"1-2:30": 26*time.Hour + 30*time.Minute, "0": 0, "infinite": 0, "": 0,
	} {
		if got := (resource.Set{"time": text}).Time(); got != want {
			t.Errorf("time=%s is %v, want %v", text, got, want)
		}
	}
	for text, want := range map[string]int{"": 1, "nodes=3": 3, "nodes=2-4": 2, "nodes=8,4-6": 4, "nodes=3-15:4": 3} {
		if got := parse(t, text).Nodes(); got != want {
			t.Errorf("%q has %d nodes, want %d", text, got, want)
		}
	}
	for text, want := range map[string]bool{"": false, "exclusive": true, "exclusive=user": false, "exclusive=topo": false, "exclusive=false": false} {
		if got := parse(t, text).Exclusive(); got != want {
			t.Errorf("%q: Exclusive is %v", text, got)
		}
	}
}

func TestMoreMemory(t *testing.T) {
	for _, c := range []struct {
		text        string
		used, limit int64
		want        string
	}{
		{"mem=100M,time=5", gb, 0, "mem=200M"},
		{"mem=3G", 0, 4*gb + 1, "mem=4G"},
		{"mem=4G", 0, 4 * gb, ""},
		{"mem=0", gb, 0, ""},
		{"mem-per-cpu=500M", 0, 0, "mem-per-cpu=1000M"},
		{"mem-per-cpu=768M,cpus-per-task=4", 0, 4 * gb, "mem-per-cpu=1G"},
		{"mem-per-gpu=1G,gpus=2", 0, 3 * gb, "mem-per-gpu=1536M"},
		{"", 256 * mb, 0, "mem=512M"},
		{"", 0, gb, ""},
	} {
		if got, ok := parse(t, c.text).MoreMemory(c.used, c.limit); got.String() != c.want || ok != (c.want != "") {
			t.Errorf("%+v: got %s, %v", c, got, ok)
		}
	}
}

func TestMoreTime(t *testing.T) {
	for _, c := range []struct {
		text        string
		used, limit time.Duration
		want        string
	}{
		{"time=10,mem=1G", time.Hour, 0, "time=0:20:00"},
		{"time=0:10", 0, 0, "time=0:02:00"},
		{"time=40", 0, time.Hour, "time=1:00:00"},
		{"time=60", 0, time.Hour, ""},
		{"", 13 * time.Hour, 0, "time=1-02:00:00"},
		{"", 0, time.Hour, ""},
	} {
		if got, ok := parse(t, c.text).MoreTime(c.used, c.limit); got.String() != c.want || ok != (c.want != "") {
			t.Errorf("%+v: got %s, %v", c, got, ok)
		}
	}
}

func TestFormatsReadBackRoundedUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.Int64Range(0, 1<<50).Draw(t, "bytes")
		if got := (resource.Set{"mem": resource.FormatMemory(bytes)}).Share().Memory; got < bytes || got >= bytes+mb {
			t.Errorf("%d bytes came back as %d", bytes, got)
		}
		d := time.Duration(rapid.Int64Range(0, 1<<60).Draw(t, "duration"))
		if got, ok := resource.ParseTime(resource.FormatTime(d)); !ok || got < d || got >= d+time.Second {
			t.Errorf("%v came back as %v", d, got)
		}
	})
}

func TestAJobHoldsItsSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := resource.Set{"cpus-per-task": rapid.StringMatching(`[1-9]`).Draw(t, "cpus")}
		task[rapid.SampledFrom([]string{"mem", "mem-per-cpu", "mem-per-gpu"}).Draw(t, "memory key")] =
			rapid.StringMatching(`[1-9]\d{0,3}[KMG]?`).Draw(t, "memory")
		task[rapid.SampledFrom([]string{"gpus", "gpus-per-task", "gpus-per-node"}).Draw(t, "GPU key")] =
			rapid.StringMatching(`(a100:)?([1-8]|0\.\d[1-9])`).Draw(t, "GPUs")
		slots := rapid.IntRange(1, 200).Draw(t, "slots")
		job := task.Times(slots)
		one, all := task.Share(), job.Share()
		if err := job.Check(); err != nil || all.CPUs != one.CPUs*slots || all.Memory < one.Memory*int64(slots) ||
			all.GPUs+1e-6 < one.GPUs*float64(slots) {
			t.Errorf("%s times %d = %s (%v)", task, slots, job, err)
		}
	})
}

package runner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/resource"
)

func TestFit(t *testing.T) {
	type share = resource.Share
	room := Room{CPUs: 8, GPUs: 2, Memory: 16 << 30, Processes: 100}
	for _, c := range []struct {
		share      share
		jobs, want int
		warning    string
	}{
		{share{}, 0, 8, ""},
		{share{}, -1, 100, ""},
		{share{}, 500, 100, "running 100 tasks at once, not 500"},
		{share{CPUs: 3}, 0, 2, ""},
		{share{Memory: 5 << 30}, 0, 3, ""},
		{share{CPUs: 4, Memory: 8 << 30}, 20, 20, ""},
		{share{CPUs: 9}, 0, 1, "9 CPUs, and this machine has 8"},
		{share{Memory: 32 << 30}, 0, 1, "32G of memory, and this machine has 16G"},
		{share{GPUs: 1}, 20, 2, ""},
		{share{GPUs: 0.5}, 0, 4, ""},
		{share{GPUs: 0.1}, 0, 20, ""},
		{share{GPUs: 0.1, CPUs: 1}, 0, 8, ""},
		{share{GPUs: 3}, 0, 1, "3 GPUs, and this machine has 2"},
	} {
		got, warnings := room.Fit(c.share, c.jobs)
		if got != c.want || len(warnings) != min(1, len(c.warning)) || !strings.Contains(strings.Join(warnings, ""), c.warning) {
			t.Errorf("%+v with jobs %d: got %d slots and %q, want %d and %q", c.share, c.jobs, got, warnings, c.want, c.warning)
		}
	}
}

func TestSlotsGetTheirOwnGPUsAndThreads(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
	for _, c := range []struct {
		share     resource.Share
		inherited string
		want      string
	}{
		{resource.Share{}, "", "[] []"},
		{resource.Share{CPUs: 3}, "", "[OMP_NUM_THREADS=3] [OMP_NUM_THREADS=3]"},
		{resource.Share{CPUs: 3}, "OMP_NUM_THREADS=1", "[] []"},
		{resource.Share{GPUs: 2}, "", "[CUDA_VISIBLE_DEVICES=4,5] [CUDA_VISIBLE_DEVICES=6,7]"},
		{resource.Share{GPUs: 0.5}, "CUDA_VISIBLE_DEVICES=9", "[CUDA_VISIBLE_DEVICES=9] [CUDA_VISIBLE_DEVICES=9]"},
	} {
		r := &Runner{base: environment{vars: []string{c.inherited}}}
		r.gpus = r.base.visibleGPUs
		vars := func(slot int) []string {
			return r.variables(&Slot{number: slot, lease: lease{need: need{share: c.share}}})
		}
		if got := fmt.Sprint(vars(1), vars(2)); got != c.want {
			t.Errorf("%+v with %q: got %s, want %s", c.share, c.inherited, got, c.want)
		}
	}
}

package machine

import (
	"runtime"
	"strings"
	"testing"
)

func TestFreeProcesses(t *testing.T) {
	const enough = 1000
	for name, test := range map[string]struct {
		facts         facts
		perUser, want int
		limit         string
	}{
		"no limit": {facts{mounts: v2Mount, groups: "0::/a", "/cg/a/pids.max": "max", "/cg/a/pids.current": "5"}, 0, enough, ""},
		"the fuller ancestor wins": {facts{
			mounts: v2Mount, groups: "0::/a/b",
			"/cg/a/b/pids.max": "100", "/cg/a/b/pids.current": "10", "/cg/a/pids.max": "500", "/cg/a/pids.current": "470",
		}, 0, 30, "/cg/a/pids.max"},
		"over a lowered limit": {facts{
			mounts: "34 24 0:30 / /pids rw - cgroup cgroup rw,pids", groups: "8:pids:/a", "/pids/a/pids.max": "10", "/pids/a/pids.current": "12",
		}, 0, 0, "/pids/a/pids.max"},
		"the user's processes count": {facts{"/proc/loadavg": "0 0 0 1/90 7", "/proc/1/task/1/stat": "", "/proc/7/task/7/stat": ""}, 100, 98, "ulimit -u"},
		"a quiet machine":            {facts{"/proc/loadavg": "0 0 0 1/90 7"}, 4096, enough, ""},
	} {
		if test.perUser > 0 && runtime.GOOS != "linux" {
			continue
		}
		free, limit := hostWith(t, test.facts).freeProcesses(enough, test.perUser)
		if free != test.want || !strings.Contains(limit, test.limit) || (limit == "") != (test.limit == "") {
			t.Errorf("%s: got %d under %q, want %d under %q", name, free, limit, test.want, test.limit)
		}
	}
}

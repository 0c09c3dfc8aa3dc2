package machine

import "testing"

func TestFreeMemoryIsWithinEveryCgroup(t *testing.T) {
	for name, f := range map[string]facts{
		"v1": {
			mounts: v1Mounts, groups: "4:memory:/a/b", "/mem/a/b/memory.limit_in_bytes": "9223372036854771712",
			"/mem/a/memory.limit_in_bytes": "1000", "/mem/a/memory.usage_in_bytes": "900",
			"/mem/a/memory.stat": "active_file 1\ntotal_inactive_file 150\ntotal_active_file 50",
		},
		"v2": {
			mounts: v2Mount, groups: "0::/a/b", "/cg/a/b/memory.max": "800", "/cg/a/b/memory.current": "100",
			"/cg/a/memory.max": "1000", "/cg/a/memory.current": "900", "/cg/a/memory.stat": "inactive_file 150\nactive_file 50",
		},
	} {
		if h := hostWith(t, f); h.withinLimits(5000) != 300 || h.withinLimits(200) != 200 {
			t.Errorf("%s: %d of 5000 and %d of 200 are free, want 300 and 200", name, h.withinLimits(5000), h.withinLimits(200))
		}
	}
}

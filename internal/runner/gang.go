package runner

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

func isGang(args []string) bool {
	_, _, ok := roster.Unwrap(args)
	return ok
}

// forGang adapts a task's program, variables and grace if it is a gang. Its head divides
// the slot among the members, and needs time to give each the whole grace.
func (r *Runner) forGang(s *Slot, t record.Task, vars []string) (_, _ []string, grace time.Duration) {
	if !isGang(t.Args) {
		return t.Args, vars, r.cfg.Grace
	}
	terms := roster.Terms{
		Grace: r.cfg.Grace, Retries: s.controls.Config.Retries, CPUs: s.lease.share.CPUs, GPUs: int(math.Ceil(s.lease.share.GPUs)),
		Nodes: 1, OwnJob: r.place.Job != "" && !r.place.Packed, Container: t.Container != "",
	}
	if terms.OwnJob {
		terms.Nodes = resource.Merge(nil, r.cfg.Resources).Nodes()
	}
	vars = slices.DeleteFunc(vars, func(pair string) bool { return strings.HasPrefix(pair, "OMP_NUM_THREADS=") })
	return append([]string{reexec.Self()}, t.Args[1:]...), append(vars, terms.Variable()), r.cfg.Grace + roster.StopMargin
}

// gangRanOutOfMemory reports whether the task is a gang, whose stderr ends by saying that.
func gangRanOutOfMemory(args []string, stderr string) bool {
	return isGang(args) && strings.HasSuffix(strings.TrimSpace(stderr), roster.OutOfMemory)
}

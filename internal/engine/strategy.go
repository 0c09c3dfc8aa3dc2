package engine

import (
	"cmp"
	"context"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A Strategy is a way to run tasks. Others ask it what it can do, never what its name is.
type Strategy struct {
	// Name is its main name.
	Name string
	// Settle returns cfg as the backend wants it, or a usage error if that cannot work.
	Settle func(executor.Config) (executor.Config, error)
	// Probe returns a usage error if no task could run under a settled cfg, which
	// includes the changes that a request wants to make.
	Probe func(ctx context.Context, cfg executor.Config, changes record.Settings) error
	Open  func(Host) (Backend, error)
	// Cluster is set if the tasks run in jobs on other hosts, which outlive the coordinator.
	Cluster Cluster
}

// A Cluster is what a strategy with jobs can do besides running tasks.
type Cluster interface {
	// Preview returns the command that would submit so many tasks under a settled
	// cfg, or nil if none would be needed.
	Preview(cfg executor.Config, resources resource.Set, tasks int, run *record.Run) []string
	// Nodes returns the nodes of the job that this process runs in.
	Nodes(context.Context) ([]Node, error)
	// OnNode returns the command that runs c on another node of that job.
	OnNode(node string, c process.Command) process.Command

	// PlanLead returns the jobs in which to run a coordinator, but for their name.
	// Its stages have these settled configs, here or in jobs of their own. It fails
	// if the site's limits would leave those no room.
	PlanLead(ctx context.Context, asked resource.Set, here, inJobs []executor.Config) (record.LeadJobs, error)
	// SubmitLead submits one such job, which runs args once all earlier ones have ended.
	SubmitLead(ctx context.Context, jobs record.LeadJobs, run *record.Run, args []string) (id string, err error)
	// LeadQueue returns the ids of those that have not ended, oldest first.
	LeadQueue(ctx context.Context, jobs record.LeadJobs) (ids []string, err error)
	CancelLead(ctx context.Context, jobs record.LeadJobs, ids []string) error
	// OwnJob returns the id of the job that this process runs in, or "".
	OwnJob() string
}

// A Node is a machine of a cluster. Its name need not be a host name.
type Node struct{ Name, Address string }

// These are written only while packages are initialised.
var (
	strategies      = map[string]Strategy{}
	clusterStrategy Strategy
)

// Register makes a strategy known by a name.
func Register(name string, s Strategy) {
	if strategies[name] = s; s.Cluster != nil {
		clusterStrategy = s
	}
}

// StrategyOf returns the strategy that cfg names. It is zero if there is none, which cfg.Validate reports.
func StrategyOf(cfg executor.Config) Strategy { return strategies[cmp.Or(cfg.Strategy, "local")] }

// ClusterStrategy returns the strategy that has a Cluster. It is zero if none is linked in.
func ClusterStrategy() Strategy { return clusterStrategy }

// Check returns cfg as the backend wants it, if it is valid.
func (s Strategy) Check(cfg executor.Config) (_ executor.Config, err error) {
	if s.Settle != nil {
		if cfg, err = s.Settle(cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, cfg.Validate()
}

package slurmcmd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// StepOptions make srun start one process on each node, and let each end in its own time.
var StepOptions = []string{"--ntasks-per-node=1", "--kill-on-bad-exit=0", "--wait=0", "--cpu-bind=none", "--mpi=none", "--export=ALL"}

// A Step is a command to start once on each of some nodes of a job that exists.
type Step struct {
	Job, Name string
	Nodes     int
	On        string // the nodes by name; "" leaves them to Slurm
	// Options are more of srun's.
	Options []string
	Args    []string
	// Log gets the output of srun and of the command.
	Log string
}

// Command returns the srun call for s, which wants the environment from [Environ].
func (s Step) Command() []string {
	nodes := strconv.Itoa(s.Nodes)
	// The caller may be a step itself, and hold CPUs that this one would wait for.
	own := []string{"srun", "--jobid=" + s.Job, "--job-name=" + s.Name, "--nodes=" + nodes, "--ntasks=" + nodes, "--overlap", "--whole"}
	if s.On != "" {
		own = append(own, "--nodelist="+s.On)
	}
	return slices.Concat(own, StepOptions, s.Options, s.Args)
}

// Output runs the step, and returns what it prints.
func (s Step) Output(ctx context.Context) (string, error) {
	return command{argv: s.Command(), timeout: submitTimeout}.run(ctx) // it may wait for the nodes' prologs
}

// Start starts the step, and returns a channel that gets its end. It goes on
// if this process dies.
func (s Step) Start() (<-chan Job, error) {
	log, err := os.OpenFile(s.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, refusal(err)
	}
	defer log.Close()
	cmd := exec.Command("srun", s.Command()[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = Environ(os.Environ()), log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, notStarted("srun", err)
	}
	ended := make(chan Job, 1)
	go func() {
		end := Job{Array: s.Job, Name: s.Name, State: Completed, CancelledBy: -1}
		if cmd.Wait() != nil {
			end.State, end.ExitCode = Failed, max(0, cmd.ProcessState.ExitCode())
		}
		ended <- end
	}()
	return ended, nil
}

// Steps returns the ids of a job's running steps by their names. A job that has ended has none.
func Steps(ctx context.Context, job string) (map[string]string, error) {
	out, err := ask("", "squeue", "--noheader", "--all", "--steps", "--jobs="+job, "--format=%i|%j").run(ctx)
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		return nil, err
	}
	steps := map[string]string{}
	for _, row := range rows(out, 2) {
		steps[row[1]] = row[0]
	}
	return steps, nil
}

// StopSteps sends TERM to a job's steps that have one of the names. A plain
// scancel would KILL them, with no time to end their tasks in order.
func StopSteps(ctx context.Context, job string, names []string) error {
	steps, err := Steps(ctx, job)
	for _, name := range names {
		if id := steps[name]; id != "" {
			_, stopErr := ask("", "scancel", "--quiet", "--signal=TERM", id).run(ctx)
			if unlessRefused(stopErr) != nil { // scancel refuses a step that has just ended
				err = fmt.Errorf("step %s: %w", id, stopErr)
			}
		}
	}
	return err
}

var (
	nodeShare = lazyregexp.New(`(?m)^\s*Nodes=\S+ .*GRES=(\S*)`)
	gpuShare  = lazyregexp.New(`(?:^|,)gpu(?::[^:(,]+)?(?::|\(CNT:)(\d+)`)
	jobShare  = lazyregexp.New(`\bnode=(\d+)\S*,gres/gpu=(\d+)`)
)

// AllGPUs returns the option that gives a step as many GPUs on each node as the job
// has on all of them, or "" if that is none or not known. Without it, even with --whole,
// a step of one process gets only what the job had asked for one node or rank.
func AllGPUs(ctx context.Context, job string) string {
	answer := func(name string, args ...string) string {
		question := ask("", name, args...)
		question.timeout = briefTimeout
		out, _ := question.run(ctx) // a failure gives no GPUs
		return out
	}
	// Only scontrol tells nodes apart, but where they are hidden from users it crashes.
	count, _ := strconv.Atoi(os.Getenv("SLURM_GPUS_ON_NODE"))
	if !onEveryNode(count, answer("squeue", "--noheader", "--all", "--jobs="+job, "--Format=JobID:0|,tres-alloc:0"), job) {
		count = fewestGPUs(answer("scontrol", "--details", "show", "job", job), job)
	}
	if count == 0 {
		return ""
	}
	return "--gpus-per-node=" + strconv.Itoa(count)
}

// onEveryNode reports whether the job's total is what it would be with so many GPUs on each node.
func onEveryNode(gpus int, out, job string) bool {
	return slices.ContainsFunc(rows(out, 2), func(row []string) bool {
		total := jobShare().FindStringSubmatch(row[1])
		return row[0] == job && total != nil && number(total[1])*gpus == number(total[2])
	})
}

func fewestGPUs(out, job string) int {
	var counts []int
	// One job of an array has the array's own id, which selects all of them.
	for shown := range strings.SplitSeq("\n"+out, "\nJobId=") {
		if !strings.HasPrefix(shown, job+" ") {
			continue
		}
		for _, node := range nodeShare().FindAllStringSubmatch(shown, -1) {
			count := 0
			for _, gpus := range gpuShare().FindAllStringSubmatch(node[1], -1) {
				count += number(gpus[1])
			}
			counts = append(counts, count)
		}
	}
	if len(counts) == 0 {
		return 0
	}
	return slices.Min(counts)
}

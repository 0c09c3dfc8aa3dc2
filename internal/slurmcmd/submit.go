package slurmcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/lazy"
	"github.com/jobfan/jobfan/internal/resource"
)

// Request is one job array to submit.
type Request struct {
	Name         string
	First, Count int // the indices are First to First+Count-1
	Throttle     int // most jobs running at once; 0 for no limit
	Resources    resource.Set
	Exclude      []string // nodes to avoid, besides those in Resources
	Dir          string   // where the jobs start; "" for the current directory
	LogDir       string   // see [LogFile]
	Script       string   // the text of the batch script, from its #! line on
}

// Command returns the sbatch call for r, which reads the script on stdin.
func (r Request) Command() []string {
	array := fmt.Sprintf("--array=%d-%d", r.First, r.First+r.Count-1)
	if r.Throttle > 0 {
		array += fmt.Sprintf("%%%d", r.Throttle)
	}
	// With no --error, both streams go to this file.
	log := LogFile(strings.ReplaceAll(r.logDir(), "%", "%%"), "%A_%a")
	argv := []string{"sbatch", "--parsable", "--no-requeue", "--job-name=" + r.Name, array, "--output=" + log}
	if r.Dir != "" {
		argv = append(argv, "--chdir="+r.Dir)
	}
	resources := resource.Merge(nil, r.Resources)
	if len(r.Exclude) > 0 {
		resources["exclude"] = strings.Join(append(nodeList(resources["exclude"]), r.Exclude...), ",")
	}
	return append(argv, resources.Args()...)
}

// logDir is absolute because Slurm would resolve it against Dir.
func (r Request) logDir() string {
	if dir, err := filepath.Abs(r.LogDir); err == nil {
		return dir
	}
	return r.LogDir
}

// nodeList returns the nodes in a value of --exclude. To sbatch, one that holds
// a slash names a file of them.
func nodeList(value string) []string {
	if strings.Contains(value, "/") {
		// A file that cannot be read stays in the list, for sbatch to refuse.
		if text, err := os.ReadFile(value); err == nil {
			value = comment().ReplaceAllString(string(text), "")
		}
	}
	return strings.Fields(value)
}

// LogFile returns the file that gets the stdout and stderr of a job, such as "41_2".
func LogFile(logDir, jobID string) string { return filepath.Join(logDir, jobID+".log") }

// Submitted names an array that Slurm has accepted.
type Submitted struct {
	ID      string
	Cluster string // "" unless sbatch chose among clusters
}

var (
	comment       = lazy.Regexp(`#.*`)
	submittedLine = lazy.Regexp(`(?m)^\s*(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?\s*$`)
)

// Submit creates r.LogDir and submits the array. After an error of kind
// [Unclear] the array may exist, and may not yet show in [Queue].
func Submit(ctx context.Context, r Request) (Submitted, error) {
	if strings.Contains(r.logDir(), `\`) {
		return Submitted{}, refusal(fmt.Errorf(
			"the path %s holds a backslash, so Slurm cannot write logs there: choose another with --dir", r.logDir()))
	}
	// Slurm accepts a job whose log directory is missing, then fails it in silence.
	if err := os.MkdirAll(r.logDir(), 0o700); err != nil {
		return Submitted{}, refusal(fmt.Errorf("cannot make the directory for Slurm's logs: %w", err))
	}
	out, err := command{argv: r.Command(), stdin: r.Script, timeout: submitTimeout}.run(ctx)
	// A site's wrapper may print its own lines first.
	ids := submittedLine().FindAllStringSubmatch(out, -1)
	if failure, ok := errors.AsType[*Error](err); ok && len(ids) > 0 {
		failure.Kind = Unclear
	}
	if err != nil {
		return Submitted{}, err
	}
	if len(ids) == 0 {
		return Submitted{}, &Error{Kind: Unclear, Text: fmt.Sprintf("sbatch printed no job id, but %q", out)}
	}
	last := ids[len(ids)-1]
	return Submitted{ID: last[1], Cluster: last[2]}, nil
}

var alreadyOver = lazy.Regexp(`(?m)^.*(Invalid job id specified|already completing or completed).*$`)

// Cancel cancels whole arrays ("41") or single jobs ("41_2") in one call. One
// that has ended or is unknown is no error.
func Cancel(ctx context.Context, cluster string, ids []string) error {
	return scancel(ctx, cluster, ids)
}

// Notify sends TERM to the batch process of each job, which goes on running.
func Notify(ctx context.Context, cluster string, ids []string) error {
	return scancel(ctx, cluster, ids, "--batch", "--signal=TERM")
}

func scancel(ctx context.Context, cluster string, ids []string, options ...string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := ask(cluster, "scancel", slices.Concat(options, []string{"--quiet", "--"}, ids)...).run(ctx)
	if err != nil && strings.TrimSpace(alreadyOver().ReplaceAllString(err.Error(), "")) == "" {
		return nil
	}
	return err
}

// CancelNamed cancels the user's jobs that have one of the names. As scancel
// takes only one name, it asks squeue for their ids first.
func CancelNamed(ctx context.Context, cluster string, names []string) error {
	jobs, err := Queue(ctx, cluster, names)
	if err != nil {
		return err
	}
	var arrays []string
	for _, job := range jobs {
		if !job.State.Ended() {
			arrays = append(arrays, job.Array)
		}
	}
	slices.Sort(arrays)
	return Cancel(ctx, cluster, slices.Compact(arrays))
}

// Throttle sets how many of an array's jobs may run at once.
func Throttle(ctx context.Context, cluster, id string, running int) error {
	_, err := ask(cluster, "scontrol", "update", "JobId="+id, fmt.Sprintf("ArrayTaskThrottle=%d", running)).run(ctx)
	// scontrol fails if any job of the array has ended, and changes the rest all the same.
	if err != nil && strings.Contains(err.Error(), "already finished") {
		return nil
	}
	return err
}

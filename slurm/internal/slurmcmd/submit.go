package slurmcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/sys/atomicfile"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// Request is one job array to submit, or one plain job.
type Request struct {
	Name      string
	Count     int // the indices start at 0; 0 for a job that is no array
	Throttle  int // most jobs running at once; 0 for no limit
	Resources resource.Set
	Exclude   []string // nodes to avoid, besides those in Resources
	Dir       string   // where the jobs start; "" for the current directory
	LogDir    string   // see [LogFile]
	Script    string   // the text of the batch script, from its #! line on
}

// Command returns the sbatch call for r, which reads the script on stdin unless a file follows.
func (r Request) Command() []string {
	argv, id := []string{"sbatch", "--parsable", "--no-requeue", "--job-name=" + r.Name}, "%j"
	if r.Count > 0 {
		array := fmt.Sprintf("--array=0-%d", r.Count-1)
		if r.Throttle > 0 {
			array += fmt.Sprintf("%%%d", r.Throttle)
		}
		argv, id = append(argv, array), "%A_%a"
	}
	// A site's cli_filter may set other defaults, so what jobfan depends on is spelt out.
	log := LogFile(strings.ReplaceAll(r.logDir(), "%", "%%"), id)
	argv = append(argv, "--output="+log, "--error="+log)
	if r.Resources["export"] == "" {
		argv = append(argv, "--export=ALL")
	}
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

var comment = lazyregexp.New(`#.*`)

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

// Submitted names an array that Slurm has accepted.
type Submitted struct {
	ID      string
	Cluster string // "" unless sbatch chose among clusters
}

var submittedLine = lazyregexp.New(`(?m)^\s*(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?\s*$`)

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
	argv, script := r.Command(), filepath.Join(r.logDir(), r.Name+scriptSuffix)
	// Without the file the job is known less surely, which is no reason to give it up.
	if atomicfile.Write(script, 0o600, func(f *os.File) error { _, err := f.WriteString(r.Script); return err }) == nil {
		argv = append(argv, script)
	}
	out, err := command{argv: argv, stdin: r.Script, timeout: submitTimeout}.run(ctx)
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

// Try returns what sbatch would say to a job with these resources, without submitting one.
func Try(ctx context.Context, resources resource.Set) error {
	_, err := command{argv: append([]string{"sbatch", "--test-only"}, resources.Args()...), stdin: "#!/bin/sh\n", timeout: briefTimeout}.run(ctx)
	return err
}

// Test returns Slurm's refusal of a job with these resources, without submitting
// one. A failure that may pass is no refusal.
func Test(ctx context.Context, resources resource.Set) error {
	err := Try(ctx, resources)
	if unlessRefused(err) != nil || ctx.Err() != nil {
		return nil
	}
	return err
}

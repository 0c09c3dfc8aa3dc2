package slurmcmd

import (
	"context"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// The command line comes last, as sacct does not escape a "|" in it.
const accountFormat = "JobID,Submit,State,ExitCode,Elapsed,Timelimit,AllocTRES,NodeList,Reason,SubmitLine"

// Account returns what accounting knows of the jobs in the given arrays, in
// order, from one call of sacct. A new job can be missing for some seconds.
// Slurm reuses ids, so check each job's Name.
func Account(ctx context.Context, cluster string, arrays []string) ([]Job, error) {
	if len(arrays) == 0 {
		return nil, nil
	}
	out, err := ask(cluster, "sacct", "--noheader", "--parsable2", "--noconvert",
		"--format="+accountFormat, "--jobs="+strings.Join(arrays, ",")).run(ctx)
	if err != nil {
		return nil, err
	}
	return parseAccount(out), nil
}

// accountID matches "41_2", "41_2.batch" and "41_[3-9%2]".
var accountID = lazyregexp.New(`^(\d+)_(?:(\d+)(\..+)?|\[([^%\]]*).*)$`)

// An accountRow is one of the rows that sacct may give for a job's id.
type accountRow struct {
	Job
	submitted int  // in Unix seconds
	ranged    bool // the row stands for several jobs, as "41_[3-9]" does
}

// replaces reports whether r is to be believed rather than old.
func (r *accountRow) replaces(old *accountRow) bool {
	if r.Name != old.Name && r.submitted != old.submitted {
		return r.submitted > old.submitted // the id was reused
	}
	// A range can still list a job that has started or been cancelled.
	return !r.ranged || old.ranged
}

func parseAccount(output string) []Job {
	best := map[string]*accountRow{}
	owner := new(accountRow) // steps follow the row of their job
	for _, f := range rows(output, strings.Count(accountFormat, ",")+1) {
		id := accountID().FindStringSubmatch(f[0])
		if id == nil {
			continue
		}
		array, index, step, ranges := id[1], id[2], id[3], id[4]
		job := columns{f[2], f[3], f[4], f[5], f[6], f[7], f[8], nameInAccount(f[9])}.job()
		if step != "" {
			// A job that goes on, or that Slurm ended for another cause, keeps its state.
			if job.State == OutOfMemory && owner.ID()+step == f[0] && (owner.State == Completed || owner.State == Failed) {
				owner.State = OutOfMemory
			}
			continue
		}
		for _, i := range expand(index + ranges) {
			job.Array, job.Index = array, i
			owner = &accountRow{Job: job, submitted: number(f[1]), ranged: index == ""}
			if old, ok := best[job.ID()]; !ok || owner.replaces(old) {
				best[job.ID()] = owner
			}
		}
	}
	jobs := make([]Job, 0, len(best))
	for _, row := range best {
		jobs = append(jobs, row.Job)
	}
	sortJobs(jobs)
	return jobs
}

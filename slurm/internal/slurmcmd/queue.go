package slurmcmd

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"
)

// A field with no width is never cut. The name comes last, as it may hold "|".
const queueFormat = "ArrayJobID:|,ArrayTaskID:|,PreemptTime:|,State:|,exit_code:|,TimeUsed:|,TimeLimit:|," +
	"tres-alloc:|,NodeList:|,Reason:|,Name:"

// noIndex marks a job that is in no array, and so was not made by Submit.
const noIndex = -1

// Queue returns the jobs of the user's arrays that have one of the names, in
// order, from one call of squeue. Jobs that have ended stay for some minutes,
// but one that was cancelled singly before it started may leave at once.
func Queue(ctx context.Context, cluster string, names []string) ([]Job, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// squeue fetches all of a user's jobs even when it is given names, so
	// choosing here costs the controller nothing and allows any number of them.
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	jobs, err := userJobs(ctx, cluster)
	jobs = slices.DeleteFunc(jobs, func(j Job) bool { return !wanted[j.Name] || j.Index == noIndex })
	sortJobs(jobs)
	return jobs, err
}

// Queued counts the user's live jobs as a submit limit does: each element of an
// array is one.
func Queued(ctx context.Context, cluster string) (int, error) {
	jobs, err := userJobs(ctx, cluster)
	return len(slices.DeleteFunc(jobs, func(j Job) bool { return j.State.Ended() })), err
}

// Live returns the ids of the user's plain jobs of one name that have not ended,
// oldest first. A site's plugin may have put something before the name.
func Live(ctx context.Context, cluster, name string) (ids []string, err error) {
	jobs, err := userJobs(ctx, cluster)
	sortJobs(jobs)
	for _, j := range jobs {
		if strings.HasSuffix(j.Name, name) && !j.State.Ended() {
			ids = append(ids, j.Array)
		}
	}
	return ids, err
}

func userJobs(ctx context.Context, cluster string) ([]Job, error) {
	out, err := ask(cluster, "squeue", "--noheader", "--me", "--all", "--array", "--states=all",
		"--Format="+queueFormat).run(ctx)
	if err != nil {
		return nil, err
	}
	return parseQueue(out), nil
}

func parseQueue(output string) []Job {
	var jobs []Job
	for _, f := range rows(output, strings.Count(queueFormat, ",")+1) {
		job := columns{f[3], f[4], f[5], f[6], f[7], f[8], f[9], f[10]}.job()
		job.Array, job.PreemptTime = f[0], unixTime(f[2])
		list, _, _ := strings.Cut(f[1], "%")
		indices := expand(list)
		if len(indices) == 0 {
			indices = []int{noIndex}
		}
		for _, job.Index = range indices {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// EndTime returns when the job that this process runs in reaches its time
// limit. It is false outside a job, or if Slurm does not say.
func EndTime(ctx context.Context) (time.Time, bool) {
	if end := unixTime(os.Getenv("SLURM_JOB_END_TIME")); !end.IsZero() {
		return end, true
	}
	id := os.Getenv("SLURM_JOB_ID")
	if id == "" {
		return time.Time{}, false
	}
	squeue := ask("", "squeue", "--noheader", "--jobs="+id, "--format=%A|%e")
	squeue.timeout = briefTimeout
	out, _ := squeue.run(ctx) // a failure gives no rows
	// One job of an array has the array's own id, which selects all of them.
	for _, f := range rows(out, 2) {
		if end := unixTime(f[1]); f[0] == id && !end.IsZero() {
			return end, true
		}
	}
	return time.Time{}, false
}

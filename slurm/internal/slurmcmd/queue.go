package slurmcmd

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"
)

// A field with no width is never cut. The last three may hold "|", and are read as one.
const (
	queueFormat = "ArrayJobID:|,ArrayTaskID:|,PreemptTime:|,State:|,exit_code:|,TimeUsed:|,TimeLimit:|," +
		"tres-alloc:|,NodeList:|,Reason:|,Name:|,WorkDir:|,Command:"
	queueFields = 11
)

// noIndex marks a job that is in no array, and so was not made by Submit.
const noIndex = -1

// Queue returns the jobs of those of the user's arrays, in order, from one call
// of squeue. Jobs that have ended stay for some minutes, but one that was
// cancelled singly before it started may leave at once.
func Queue(ctx context.Context, cluster string, arrays []Array) ([]Job, error) {
	if len(arrays) == 0 {
		return nil, nil
	}
	// squeue fetches all of a user's jobs even when it is given names, so
	// choosing here costs the controller nothing and allows any number of them.
	wanted := make(map[string]bool, len(arrays))
	for _, a := range arrays {
		wanted[a.Name] = true
	}
	jobs, err := userJobs(ctx, cluster, arrays...)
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

// Live returns the ids of the user's plain jobs of one name that have not ended, oldest first.
func Live(ctx context.Context, cluster, name string) (ids []string, err error) {
	jobs, err := liveJobs(ctx, cluster, name)
	for _, j := range jobs {
		ids = append(ids, j.Array)
	}
	return ids, err
}

// AfterLive returns the dependencies that make a new job of that name wait for all that [Live] returns.
func AfterLive(ctx context.Context, cluster, name string) (dependencies []string, err error) {
	jobs, err := liveJobs(ctx, cluster, name)
	for _, j := range jobs {
		dependencies = append(dependencies, "afterany:"+j.Array)
	}
	// This also orders two that are submitted at once. But it goes by the name
	// that Slurm shows, which a site may have given to other jobs as well.
	if len(jobs) > 0 && strings.Contains(cmp.Or(jobs[0].ShownAs, jobs[0].Name), name) {
		dependencies = append(dependencies, "singleton")
	}
	return dependencies, err
}

func liveJobs(ctx context.Context, cluster, name string) ([]Job, error) {
	jobs, err := userJobs(ctx, cluster)
	sortJobs(jobs)
	// A job with no script file is known only by what is left of its name.
	return slices.DeleteFunc(jobs, func(j Job) bool { return !strings.Contains(j.Name, name) || j.State.Ended() }), err
}

func userJobs(ctx context.Context, cluster string, known ...Array) ([]Job, error) {
	out, err := ask(cluster, "squeue", "--noheader", "--me", "--all", "--array", "--states=all",
		"--Format="+queueFormat).run(ctx)
	if err != nil {
		return nil, err
	}
	return parseQueue(out, known...), nil
}

func parseQueue(output string, known ...Array) []Job {
	byID := make(map[string]Array, len(known))
	for _, a := range known {
		byID[a.ID] = a
	}
	var jobs []Job
	for _, f := range rows(output, queueFields) {
		job := columns{f[3], f[4], f[5], f[6], f[7], f[8], f[9], nameInQueue(f[10], byID[f[0]])}.job()
		job.Array, job.PreemptTime = f[0], unixTime(f[2])
		if shown, _, _ := strings.Cut(f[10], "|"); shown != job.Name {
			job.ShownAs = shown
		}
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

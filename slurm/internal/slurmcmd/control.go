package slurmcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

var alreadyOver = lazyregexp.New(`(?m)^.*(Invalid job id specified|already completing or completed).*$`)

// Cancel cancels whole arrays ("41") or single jobs ("41_2") in one call. One
// that has ended or is unknown is no error.
func Cancel(ctx context.Context, cluster string, ids []string) error {
	return scancel(ctx, cluster, ids, "--quiet")
}

// Notify sends TERM to the batch process of each job, which goes on running.
// A job that has ended or is unknown is no error.
func Notify(ctx context.Context, cluster string, ids []string) error {
	// Given a signal and --quiet, scancel fails for such a job without saying why.
	return scancel(ctx, cluster, ids, "--batch", "--signal=TERM")
}

func scancel(ctx context.Context, cluster string, ids []string, options ...string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := ask(cluster, "scancel", slices.Concat(options, []string{"--"}, ids)...).run(ctx)
	if err != nil && strings.TrimSpace(alreadyOver().ReplaceAllString(err.Error(), "")) == "" {
		return nil
	}
	return err
}

// Booted returns when the controller last started, to the second.
func Booted(ctx context.Context, cluster string) (time.Time, error) {
	out, err := ask(cluster, "scontrol", "show", "config").run(ctx)
	return unixTime(settings(strings.Split(out, "\n"))["BOOT_TIME"]), err
}

// Throttle sets how many of an array's jobs may run at once.
func Throttle(ctx context.Context, cluster, id string, running int) error {
	return update(ctx, cluster, "update", "JobId="+id, fmt.Sprintf("ArrayTaskThrottle=%d", running))
}

// Hold keeps the waiting jobs of arrays from starting, or releases them. The
// hold is the user's own, also if root makes it.
func Hold(ctx context.Context, cluster string, ids []string, hold bool) error {
	verb := "release"
	if hold {
		verb = "uhold"
	}
	return update(ctx, cluster, verb, strings.Join(ids, ","))
}

func update(ctx context.Context, cluster string, args ...string) error {
	_, err := ask(cluster, "scontrol", args...).run(ctx)
	// scontrol fails if any job of an array has ended, and changes the rest all the same.
	if err != nil && (strings.Contains(err.Error(), "already finished") || alreadyOver().MatchString(err.Error())) {
		return nil
	}
	return err
}

package slurmcmd_test

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	"github.com/jobfan/jobfan/slurm/internal/slurmcmd"
)

// must unwraps the result of a call that is expected to work.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func named(name string) []slurmcmd.Array { return []slurmcmd.Array{{Name: name}} }

func request(t *testing.T, count int, resources, script string) slurmcmd.Request {
	return slurmcmd.Request{
		Name: "slurmcmd." + rand.Text(), Count: count, Resources: must(resource.Parse(resources)),
		Dir: t.TempDir(), LogDir: filepath.Join(t.TempDir(), "100%a 'logs'"), Script: "#!/bin/sh\n" + script + "\n",
	}
}

// submit submits r, and sees to it that its jobs are gone when the test ends.
func submit(t *testing.T, c *slurmtest.Cluster, r slurmcmd.Request) slurmcmd.Submitted {
	t.Helper()
	t.Cleanup(func() {
		c.Run(t, "scancel", "--name="+r.Name)
		c.WaitGone(t, r.Name)
	})
	return must(slurmcmd.Submit(t.Context(), r))
}

func wantKind(t *testing.T, err error, kind slurmcmd.Kind, words string) {
	t.Helper()
	failure, ok := errors.AsType[*slurmcmd.Error](err)
	if !ok || failure.Kind != kind || !strings.Contains(failure.Text, words) {
		t.Errorf("got %#v, want kind %v with %q", err, kind, words)
	}
}

// accounted waits until sacct shows count jobs of the array, all ended.
func accounted(t *testing.T, array slurmcmd.Submitted, count int) (jobs []slurmcmd.Job) {
	t.Helper()
	slurmtest.Await(t, "sacct shows the end of "+array.ID, func() bool {
		jobs = must(slurmcmd.Account(t.Context(), array.Cluster, []string{array.ID}))
		return len(jobs) == count && !slices.ContainsFunc(jobs, func(j slurmcmd.Job) bool {
			return !j.State.Ended() || j.Name == ""
		})
	})
	return jobs
}

func logOf(r slurmcmd.Request, id string) string {
	text, _ := os.ReadFile(slurmcmd.LogFile(r.LogDir, id)) // missing until the job starts
	return string(text)
}

func TestJobsRunInACleanEnvironmentAndAreReported(t *testing.T) {
	c := slurmtest.Shared(t)
	c.Use(t)
	for name, value := range map[string]string{
		"SLURM_JOB_ID": "999999", "SLURM_CPU_BIND": "mask", "CUDA_VISIBLE_DEVICES": "7", "OWN": "mine",
		"SBATCH_EXPORT": "NONE", "SBATCH_ERROR": "/dev/null", "SQUEUE_PARTITION": "high", "SBATCH_TIMELIMIT": "7",
	} {
		t.Setenv(name, value)
	}
	r := request(t, 2, "mem=1536M,clusters=test,exclude=n1",
		`echo "$OWN,$SLURM_CPU_BIND,$CUDA_VISIBLE_DEVICES,$SLURM_TIME_FORMAT"; pwd -P >&2
		[ $SLURM_ARRAY_TASK_ID = 0 ] && exit 3; kill -9 $$`)
	r.Exclude = []string{"n3"}
	array := submit(t, c, r)
	if array.Cluster != "test" {
		t.Errorf("got %+v, want cluster test", array)
	}

	want := []slurmcmd.Job{{Index: 0, ExitCode: 3}, {Index: 1, Signal: 9}}
	for i := range want {
		j := &want[i]
		j.Array, j.Name, j.State, j.Nodes = array.ID, r.Name, slurmcmd.Failed, "n2"
		j.CancelledBy, j.TimeLimit, j.Memory = -1, 7*time.Minute, 1536<<20
	}
	fromAccount := accounted(t, array, 2)
	c.WaitGone(t, r.Name)
	for source, got := range map[string][]slurmcmd.Job{
		"sacct": fromAccount, "squeue": must(slurmcmd.Queue(t.Context(), array.Cluster, named(r.Name))),
	} {
		for i := range got {
			got[i].Elapsed, got[i].Reason = 0, ""
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", source, got, want)
		}
	}
	if got, want := logOf(r, array.ID+"_0"), "mine,,,\n"+must(filepath.EvalSymlinks(r.Dir))+"\n"; got != want {
		t.Errorf("the log holds %q, want %q", got, want)
	}
}

func TestWatchAndCancel(t *testing.T) {
	c := slurmtest.Shared(t)
	c.Use(t)
	t.Setenv("SCANCEL_PARTITION", "high")
	r := request(t, 30, "mem=50M,time=10", `echo $SLURM_JOB_ID; exec sleep 600`)
	r.Throttle = 1
	array := submit(t, c, r)
	other := request(t, 1, "hold", "true")
	submit(t, c, other)
	slurmtest.Await(t, "the first job runs", func() bool { return logOf(r, array.ID+"_0") != "" })

	jobs := must(slurmcmd.Queue(t.Context(), "", named(r.Name)))
	if len(jobs) != 30 || jobs[0].State != slurmcmd.Running || jobs[29].State != slurmcmd.Pending || jobs[29].Index != 29 {
		t.Fatalf("got %+v, want one job running and 29 pending", jobs)
	}
	t.Setenv("SLURM_JOB_ID", strings.TrimSpace(logOf(r, array.ID+"_0")))
	if end, ok := slurmcmd.EndTime(t.Context()); !ok || (time.Until(end)-9*time.Minute).Abs() > time.Minute {
		t.Errorf("the job ends at %v, %v; want in ten minutes", end, ok)
	}

	if err := slurmcmd.Cancel(t.Context(), "", []string{array.ID + "_0", "9999999"}); err != nil {
		t.Fatal(err)
	}
	slurmtest.Await(t, "the second job runs", func() bool { return logOf(r, array.ID+"_1") != "" })
	if err := slurmcmd.Notify(t.Context(), "", []string{array.ID + "_0", "9999999_1"}); err != nil {
		t.Errorf("notifying jobs that have ended: %v", err)
	}
	if err := slurmcmd.Cancel(t.Context(), "", []string{array.ID}); err != nil {
		t.Fatal(err)
	}
	for _, job := range accounted(t, array, 30) {
		if job.State != slurmcmd.Cancelled || job.CancelledBy != os.Getuid() {
			t.Errorf("got %+v, want it cancelled by this user", job)
		}
	}
	if got := slurmcmd.StateInLog(logOf(r, array.ID+"_0")); got != slurmcmd.Cancelled {
		t.Errorf("the log names %q", got)
	}
	if jobs := must(slurmcmd.Queue(t.Context(), "", named(other.Name))); len(jobs) != 1 || jobs[0].Reason != "JobHeldUser" {
		t.Errorf("got %+v, want the other job still held", jobs)
	}
}

func TestRefusals(t *testing.T) {
	slurmtest.Shared(t).Use(t)
	for resources, words := range map[string]string{
		"partition=nope": "Invalid partition name", "mem=100G": "Memory specification", "bogus=1": "unrecognized option",
	} {
		_, err := slurmcmd.Submit(t.Context(), request(t, 1, resources, "true"))
		wantKind(t, err, slurmcmd.Refused, words)
	}
}

func TestSbatchTakesScaledResources(t *testing.T) {
	c := slurmtest.Shared(t)
	for text, nodes := range map[string]int{
		"gpus=1,mem=1G": 1, "gpus=0.5,mem-per-gpu=1G": 1, "gpus-per-task=1,cpus-per-gpu=2": 1, "gres=gpu,mem-per-cpu=10": 1,
		"gpus=1,nodes=2": 2, "exclusive,nodes=3,time=1-0": 3,
	} {
		r := request(t, 1, text+",hold", "true")
		r.Resources = r.Resources.Times(2)
		c.Use(t)
		if got := c.Run(t, "squeue", "-h", "-o%D", "-j"+submit(t, c, r).ID); got != strconv.Itoa(nodes) {
			t.Errorf("%s asks for %s nodes, want %d", r.Resources, got, nodes)
		}
	}
}

func TestMemoryKill(t *testing.T) {
	c := slurmtest.Shared(t)
	c.Use(t)
	r := request(t, 1, "mem=20M", "{ head -c 100M /dev/zero; sleep 3; } | tail")
	array := submit(t, c, r)
	job := accounted(t, array, 1)[0]
	if got := slurmcmd.StateInLog(logOf(r, job.ID())); got != slurmcmd.OutOfMemory {
		t.Errorf("got %q from the log %q", got, logOf(r, job.ID()))
	}
	if cgroups := !must(slurmcmd.ReadLimits(t.Context(), nil)).TermReachesTasks; cgroups && job.State != slurmcmd.OutOfMemory {
		t.Errorf("got %+v, want it out of memory", job)
	}
}

func TestSmallCluster(t *testing.T) {
	c := slurmtest.Private(t, "MAX_ARRAY_SIZE=10", "MAX_SUBMIT_JOBS=8", "CGROUPS=0")
	c.Use(t)
	c.Run(t, "scontrol", "update", "PartitionName=low", "MaxTime=30", "MaxMemPerNode=1000", "Hidden=YES")

	t.Run("limits", func(t *testing.T) {
		want := slurmcmd.Limits{
			MaxArray: 10, MaxSubmit: 8, MaxTime: 7 * 24 * time.Hour, MaxMemory: 4 << 30,
			KillWait: 5 * time.Second, TermReachesTasks: true,
		}
		check := func(resources resource.Set) {
			t.Helper()
			if got := must(slurmcmd.ReadLimits(t.Context(), resources)); got != want {
				t.Errorf("%s:\n got %+v\nwant %+v", resources, got, want)
			}
		}
		check(nil)
		want.GraceTime = 10 * time.Second
		check(resource.Set{"partition": "low,high", "clusters": "test"})
		want.MaxTime, want.MaxMemory = 30*time.Minute, 1000<<20
		check(resource.Set{"partition": "low"})
		t.Setenv("SBATCH_PARTITION", "low")
		c.Run(t, "sacctmgr", "-i", "add", "qos", "few", "MaxSubmitJobsPerUser=3")
		check(nil)
		want.MaxSubmit = 3
		check(resource.Set{"qos": "few"})
		t.Setenv("SLURM_MAX_ARRAY_SIZE", "2")
		t.Setenv("SLURM_MAX_SUBMIT_JOBS", "20")
		want.MaxArray, want.MaxSubmit = 2, 20
		check(nil)
	})

	t.Run("no room", func(t *testing.T) {
		_, err := slurmcmd.Submit(t.Context(), request(t, 11, "hold", "true"))
		wantKind(t, err, slurmcmd.TooLarge, "Invalid job array")
		submit(t, c, request(t, 6, "hold,partition=low", "true"))
		if n := must(slurmcmd.Queued(t.Context(), "")); n != 6 {
			t.Errorf("%d jobs are queued, want 6", n)
		}
		_, err = slurmcmd.Submit(t.Context(), request(t, 3, "hold", "true"))
		wantKind(t, err, slurmcmd.Full, "AssocMaxSubmitJobLimit")

		c.Run(t, "scontrol", "update", "PartitionName=high", "State=DRAIN")
		_, err = slurmcmd.Submit(t.Context(), request(t, 1, "partition=high", "true"))
		wantKind(t, err, slurmcmd.Closed, "inactive or drain")
		c.Run(t, "scontrol", "update", "PartitionName=high", "State=UP")

		c.Run(t, "sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=100", "Flags=DenyOnLimit")
		slurmtest.Await(t, "the limit holds", func() bool {
			return strings.Contains(c.Run(t, "scontrol", "show", "assoc_mgr", "flags=qos"), "MaxWallPJ=100")
		})
		_, err = slurmcmd.Submit(t.Context(), request(t, 1, "time=200", "true"))
		wantKind(t, err, slurmcmd.Refused, "job submit limit")
	})

	t.Run("preemption and a kill by polling", func(t *testing.T) {
		low := request(t, 1, "partition=low,nodelist=n1,cpus-per-task=4,mem=100M,time=5", "echo up; exec sleep 600")
		array := submit(t, c, low)
		slurmtest.Await(t, "the job runs", func() bool { return logOf(low, array.ID+"_0") != "" })
		submit(t, c, request(t, 1, "partition=high,nodelist=n1,cpus-per-task=4", "true"))
		greedy := request(t, 1, "mem=20M,nodelist=n2", "{ head -c 60M /dev/zero; sleep 600; } | tail")
		id := submit(t, c, greedy).ID + "_0"
		slurmtest.Await(t, "squeue shows the preemption", func() bool {
			return time.Since(must(slurmcmd.Queue(t.Context(), "", named(low.Name)))[0].PreemptTime) < time.Minute
		})
		c.WaitGone(t, greedy.Name)
		if got := slurmcmd.StateInLog(logOf(greedy, id)); got != slurmcmd.OutOfMemory {
			t.Errorf("got %q from the log %q", got, logOf(greedy, id))
		}
	})

	// From here on, clients give up on a daemon after one second rather than ten.
	conf := filepath.Join(t.TempDir(), "slurm.conf")
	text := string(must(os.ReadFile(filepath.Join(c.Dir, "slurm.conf")))) + "MessageTimeout=1\n"
	useConf := func(text string) {
		if err := os.WriteFile(conf, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("SLURM_CONF", conf)
	}
	useConf(text)

	t.Run("controller hangs", func(t *testing.T) {
		pid := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(c.Dir, "run", "slurmctld.pid")))))))
		controller := must(os.FindProcess(pid))
		if err := controller.Signal(syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
		_, err := slurmcmd.Submit(t.Context(), request(t, 1, "hold", "true"))
		wantKind(t, err, slurmcmd.Unclear, "Socket timed out")
		if err := controller.Signal(syscall.SIGCONT); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("daemons down", func(t *testing.T) {
		c.Stop(t, "slurmdbd")
		_, err := slurmcmd.Account(t.Context(), "", []string{"1"})
		wantKind(t, err, slurmcmd.Unreachable, "database")
		if got := must(slurmcmd.ReadLimits(t.Context(), nil)); got.MaxSubmit != 0 || got.MaxArray != 10 {
			t.Errorf("got %+v, want all limits but MaxSubmit", got)
		}
		c.Stop(t, "slurmctld")
		_, err = slurmcmd.Submit(t.Context(), request(t, 1, "", "true"))
		wantKind(t, err, slurmcmd.Unreachable, "Unable to contact")
		_, err = slurmcmd.ReadLimits(t.Context(), nil)
		wantKind(t, err, slurmcmd.Unreachable, "Unable to contact")
		_, err = slurmcmd.Queue(t.Context(), "", named("x"))
		wantKind(t, err, slurmcmd.Unreachable, "Unable to contact")
		wantKind(t, slurmcmd.Cancel(t.Context(), "", []string{"1"}), slurmcmd.Unreachable, "Unable to contact")
	})

	useConf(strings.Replace(text, "accounting_storage/slurmdbd", "accounting_storage/none", 1))
	_, err := slurmcmd.Account(t.Context(), "", []string{"1"})
	wantKind(t, err, slurmcmd.Disabled, "disabled")
}

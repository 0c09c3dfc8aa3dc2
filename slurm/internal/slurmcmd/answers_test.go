package slurmcmd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// sacctLines fills out rows given as "id|submit|state|name".
func sacctLines(short ...string) (output string) {
	for _, f := range rows(strings.Join(short, "\n"), 4) {
		output += fmt.Sprintf("%s|%s|%s|0:0|00:00:00|Partition_Limit||None assigned|None|%s\n", f[0], f[1], f[2], f[3])
	}
	return output
}

func TestParseAccount(t *testing.T) {
	for want, lines := range map[string][]string{
		"41_3 PENDING a|b, 41_4 PENDING a|b": {"41_[3-4%2]|1|PENDING|a|b"},
		"41_1 PENDING x":                     {"41_[1,...]|1|PENDING|x"},
		"41_1 PENDING x, 41_2 CANCELLED x":   {"41_2|1|CANCELLED+|x", "41_[1-2]|1|PENDING|x"},
		"41_0 PENDING new":                   {"41|1|FAILED|older", "41_[0]|9|PENDING|new", "41_0|5|COMPLETED|old"},
		"41_0 OUT_OF_MEMORY x":               {"41_0|1|COMPLETED|x", "41_0.batch|1|COMPLETED|batch", "41_0.0|1|OUT_OF_MEMORY|w"},
		"41_0 RUNNING x":                     {"41_0|1|RUNNING|x", "41_0.0|1|OUT_OF_MEMORY|w"},
		"41_0 CANCELLED x":                   {"41_0|1|CANCELLED by 1000|x", "41_0.batch|1|OUT_OF_MEMORY|batch"},
	} {
		var got []string
		for _, job := range parseAccount("Welcome | to the site\n" + sacctLines(lines...)) {
			got = append(got, fmt.Sprint(job.ID(), " ", job.State, " ", job.Name))
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%q gave %s, want %s", lines, got, want)
		}
	}
}

func TestUnknownStatesAreAlive(t *testing.T) {
	for _, state := range []State{Pending, Suspended, Completing, "REQUEUED", "NEW_IN_2030", ""} {
		if state.Ended() {
			t.Errorf("%q has ended", state)
		}
	}
}

func TestStateInLog(t *testing.T) {
	const (
		job    = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 "
		newJob = "[2026-01-02T03:04:05.678] error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 "
		step   = "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-02T03:04:05 "
		cgroup = "error: Detected 2 oom_kill events in StepId=7.batch. Some of the step tasks have been OOM Killed.\n"
	)
	for text, want := range map[string]State{
		cgroup: OutOfMemory,
		"error: Detected 1 oom-kill event(s) in StepId=7.batch.":       OutOfMemory,
		"error: Exceeded job memory limit\n" + job + "***":             OutOfMemory,
		step + "***\n" + cgroup:                                        OutOfMemory,
		job + "DUE TO TIME LIMIT ***\n" + cgroup:                       Timeout,
		newJob + "DUE TO PREEMPTION ***":                               Preempted,
		job + "DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***": NodeFail,
		job + "***\n" + cgroup:                                         Cancelled,
		newJob + "DUE to SIGNAL Terminated ***":                        Cancelled,
		job + "DUE TO JOB REQUEUE ***":                                 Requeued,
		newJob + "DUE TO TASK FAILURE ***":                             "",
		step + "***":                                                   "",
		"upload CANCELLED DUE TO TIME LIMIT, out of memory":            "",
	} {
		if got := StateInLog(text); got != want {
			t.Errorf("%q names %q, want %q", text, got, want)
		}
	}
}

func TestSettingsOfOtherSites(t *testing.T) {
	got := site{
		config: map[string]string{
			"ClusterName": "west", "MaxArraySize": "1000000", "SchedulerParameters": "defer,max_array_tasks=500",
			"ProctrackType": "proctrack/cgroup", "SignalChildrenProcesses": "yes",
		},
		partitions:   "PartitionName=a Default=YES QoS=part MaxTime=UNLIMITED MaxMemPerNode=UNLIMITED",
		nodes:        "a|2000\na|1000\nb|9000",
		associations: "east|x|x|||normal|1|||||\nwest|x|y|||normal|2|||||\nwest|x|x|b||normal|3|||||\nwest|x|x|||normal|90|||||",
		qos:          "normal||||||||||\npart|70|||||||||\nother|4|||||||||",
	}.limits(nil)
	if want := (Limits{MaxArray: 500, MaxSubmit: 70, MaxMemory: 2000 << 20, TermReachesTasks: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTermMayReachTasksWhereSlurmDoesNotSay(t *testing.T) {
	const cgroup = "ProctrackType           = proctrack/cgroup\nSLURM_VERSION           = "
	for config, want := range map[string]bool{
		cgroup + "22.05.8": false,
		cgroup + "23.02.7": false,
		cgroup + "23.11.4": true,
		cgroup + "25.11.4": true,
		cgroup + "25.11.4\nSignalChildrenProcesses = no": false,
	} {
		if got := (site{config: settings(strings.Split(config, "\n"))}).limits(nil).TermReachesTasks; got != want {
			t.Errorf("%q gave %v, want %v", config, got, want)
		}
	}
}

func TestRangesGiveEachJobOnceAndOwnRowsWin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var parts, lines, want []string
		next := 0
		for range rapid.IntRange(1, 5).Draw(t, "parts") {
			first := next + rapid.IntRange(0, 9).Draw(t, "gap")
			stride, steps := rapid.IntRange(1, 4).Draw(t, "stride"), rapid.IntRange(0, 5).Draw(t, "steps")
			last := first + stride*steps
			parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%d-%d:%d", first, last, stride), ":1"))
			for i := first; i <= last; i += stride {
				state := rapid.SampledFrom([]State{Pending, Running}).Draw(t, "state")
				if state == Running {
					lines = append(lines, fmt.Sprintf("41_%d|1|RUNNING|x", i))
				}
				want = append(want, fmt.Sprintf("41_%d %s", i, state))
			}
			next = last + 1
		}
		lines = append(lines, "41_["+strings.Join(parts, ",")+"%3]|1|PENDING|x")
		var got []string
		for _, job := range parseAccount(sacctLines(rapid.Permutation(lines).Draw(t, "lines")...)) {
			got = append(got, fmt.Sprint(job.ID(), " ", job.State))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOddFieldsGiveNoNonsense(t *testing.T) {
	field := rapid.OneOf(rapid.String(), rapid.StringMatching(`(41_\[?)?-?\d{0,3}([-:,.]\d{0,3}){0,2}`),
		rapid.StringMatching(`mem=(-?\d{0,22}|NaN|Inf)[KGP]{0,2},node=-?\d`))
	rapid.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOfN(field, 9, 12).Draw(t, "fields"), "|")
		for _, job := range slices.Concat(parseAccount(output), parseQueue(output)) {
			if job.Index < noIndex || job.Memory < 0 || job.Elapsed < 0 || job.TimeLimit < 0 || job.ExitCode < 0 {
				t.Errorf("got %+v", job)
			}
		}
	})
}

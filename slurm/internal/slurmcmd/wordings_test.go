package slurmcmd

import "testing"

func TestClassify(t *testing.T) {
	const (
		failed = "sbatch: error: Batch job submission failed: "
		policy = "\n" + failed + "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	)
	for _, c := range []struct {
		kind  Kind
		scope Scope
		texts []string
	}{
		{Unclear, EveryJob, []string{failed + "Protocol authentication error", "slurm_load_jobs error: Invalid authentication credential"}},
		{Closed, EveryJob, []string{failed + "System submissions disabled", failed + "I/O error writing script/environment to file"}},
		{Closed, ThisPlace, []string{failed + "Required partition not available (inactive or drain)"}},
		{Full, ThisPlace, []string{
			"AssocGrpSubmitJobsLimit" + policy, "AssocMaxSubmitJobLimit" + policy, "QOSGrpSubmitJobsLimit" + policy,
			"QOSMaxSubmitJobPerUserLimit" + policy, "MaxSubmitJobsPerAccount" + policy,
		}},
		{Refused, ThisRequest, []string{
			"QOSMaxMemoryPerJob" + policy, "AssocMaxWallDurationPerJobLimit" + policy, "QOSMinGRES" + policy, "QOSGrpMemLimit" + policy,
			failed + "CPU count specification invalid", "sbatch: error: Invalid --mem specification",
		}},
		{Refused, ThisPlace, []string{failed + "Invalid qos specification", failed + "User's group not permitted to use this partition"}},
		{Refused, EveryJob, []string{failed + "Incompatible versions of client and server code"}},
		{Refused, Unknown, []string{"sbatch: error: ask the help desk\n" + failed + "Unspecified error", failed + "Access/permission denied", ""}},
	} {
		for _, text := range c.texts {
			if kind, scope := classify(text); kind != c.kind || scope != c.scope {
				t.Errorf("%q is %v with scope %d, want %v with %d", text, kind, scope, c.kind, c.scope)
			}
		}
	}
}

func TestNoWordingIsHiddenByAnEarlierRow(t *testing.T) {
	for _, w := range wordings {
		for _, text := range w.texts {
			if kind, scope := classify(text); kind != w.kind || scope != w.scope {
				t.Errorf("%q is taken for %v with scope %d", text, kind, scope)
			}
		}
	}
}

func TestHopeless(t *testing.T) {
	for reason, want := range map[string]bool{
		"QOSMaxMemoryPerJob": true, "AssocMaxMemPerNode": true, "QOSMinGRES": true, "MaxMemPerLimit": true, "PartitionTimeLimit": true,
		"QOSMaxMemoryPerUser": false, "QOSMaxJobsPerUserLimit": false, "AssocGrpCpuLimit": false, "PartitionDown": false, "Resources": false,
	} {
		if Hopeless(reason) != want {
			t.Errorf("Hopeless(%q) is not %v", reason, want)
		}
	}
}

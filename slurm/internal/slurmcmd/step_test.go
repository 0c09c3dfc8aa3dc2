package slurmcmd

import "testing"

func TestAllGPUs(t *testing.T) {
	const shown = `JobId=8 ArrayJobId=7 ArrayTaskId=0 JobName=a
   JOB_GRES=gpu:1
     Nodes=n1 CPU_IDs=0-3 Mem=100 GRES=gpu:1(IDX:0)

JobId=7 ArrayJobId=7 ArrayTaskId=1 JobName=a
   NumNodes=3 NumCPUs=12
   JOB_GRES=gpu:11
     Nodes=n[1-2] CPU_IDs=0-3 Mem=100 GRES=gpu:4(IDX:0-3)
     Nodes=n3 CPU_IDs=0-3 Mem=100 GRES=tmp:50,gpu:a100:2(IDX:0,2),gpu:2080:1(IDX:3)

JobId=9 JobName=b
     Nodes=n1 CPU_IDs=0-3 Mem=100 GRES=gpu:2(IDX:0-1)
     Nodes=n3 CPU_IDs=0-3 Mem=100 GRES=(null)
`
	for job, want := range map[string]string{"7": "--gpus-per-node=3", "8": "--gpus-per-node=1", "9": "", "10": ""} {
		if got := allGPUs(shown, job); got != want {
			t.Errorf("job %s: got %q, want %q", job, got, want)
		}
	}
}

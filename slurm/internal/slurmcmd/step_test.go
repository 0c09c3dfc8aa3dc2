package slurmcmd

import "testing"

func TestFewestGPUs(t *testing.T) {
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
	for job, want := range map[string]int{"7": 3, "8": 1, "9": 0, "10": 0} {
		if got := fewestGPUs(shown, job); got != want {
			t.Errorf("job %s: got %d, want %d", job, got, want)
		}
	}
}

func TestOnEveryNode(t *testing.T) {
	const listed = `6|cpu=8,mem=2G,node=2,billing=8,gres/gpu=4,gres/gpu:a100=4
7|cpu=8,mem=2G,node=2,billing=8,gres/gpu=6
8|cpu=8,mem=2G,node=2,billing=8
`
	for job, want := range map[string]bool{"6": true, "7": false, "8": false, "9": false} {
		if got := onEveryNode(2, listed, job); got != want {
			t.Errorf("job %s: got %v, want %v", job, got, want)
		}
	}
}

package supervisor

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/sys/machine"
)

func TestEnviron(t *testing.T) {
	// Each gang has four members on two nodes, and rank 3 is the second on node b.
	workers := []roster.Role{{Name: "worker", Count: 4}}
	tensorFlow := []roster.Role{{Name: "chief", Count: 1}, {Name: "ps", Count: 1}, {Name: "worker", Count: 1}, {Name: "evaluator", Count: 1}}
	for name, c := range map[string]struct {
		gang                    roster.Gang
		rank, cpus, gpus        int
		inherited, want, absent string
	}{
		"plain": {
			gang: roster.Gang{Roles: workers}, rank: 3, cpus: 6, gpus: 4, inherited: "NO_PROXY=site JOBFAN_GANG_TERMS={}",
			want: `JOBFAN_ROLE=worker JOBFAN_ROLE_INDEX=3 JOBFAN_RANK=3 JOBFAN_SIZE=4 JOBFAN_CLUSTER={"worker":["a:1","a:2","b:3","b:4"]}
				CUDA_VISIBLE_DEVICES=6,7 OMP_NUM_THREADS=3 no_proxy=site,a,b NO_PROXY=site,a,b`,
			absent: "RANK TF_CONFIG JOBFAN_GANG_TERMS",
		},
		"shared GPU, and the user's threads": {
			gang: roster.Gang{Roles: workers}, rank: 3, cpus: 6, gpus: 1, inherited: "OMP_NUM_THREADS=6 no_proxy=*",
			want: "CUDA_VISIBLE_DEVICES=4 OMP_NUM_THREADS=6 no_proxy=*",
		},
		"torch": {
			gang: roster.Gang{Roles: []roster.Role{{Name: "a", Count: 1}, {Name: "b", Count: 3}}, Framework: roster.Torch}, rank: 3, gpus: 4,
			inherited: "TORCHELASTIC_USE_AGENT_STORE=True JOBFAN_ATTEMPT=2 JOBFAN_RUN=r CUDA_VISIBLE_DEVICES=4,5,6,7",
			want: `MASTER_ADDR=a MASTER_PORT=1 RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 GROUP_RANK=1 GROUP_WORLD_SIZE=2
				ROLE_NAME=b ROLE_RANK=2 ROLE_WORLD_SIZE=3 TORCHELASTIC_RESTART_COUNT=1 TORCHELASTIC_MAX_RESTARTS=5 TORCHELASTIC_RUN_ID=r
				TORCH_NCCL_ASYNC_ERROR_HANDLING=1 OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=4,5,6,7`,
			absent: "TORCHELASTIC_USE_AGENT_STORE",
		},
		"tensorflow": {
			gang: roster.Gang{Roles: tensorFlow, Framework: roster.TensorFlow}, rank: 2,
			want:   `TF_CONFIG={"cluster":{"chief":["a:1"],"ps":["a:2"],"worker":["b:3"]},"task":{"type":"worker","index":0}} GRPC_FAIL_FAST=use_caller`,
			absent: "CUDA_VISIBLE_DEVICES OMP_NUM_THREADS",
		},
		"tensorflow's evaluator": {
			gang: roster.Gang{Roles: tensorFlow, Framework: roster.TensorFlow}, rank: 3, inherited: "GRPC_FAIL_FAST=true",
			want: `TF_CONFIG={"cluster":{"chief":["a:1"],"evaluator":["b:4"],"ps":["a:2"],"worker":["b:3"]},"task":{"type":"evaluator","index":0}} GRPC_FAIL_FAST=true`,
		},
		"jax": {
			gang: roster.Gang{Roles: workers, Framework: roster.JAX}, rank: 3, gpus: 4, inherited: "SLURM_JOB_ID=9 SLURM_NTASKS=1 SLURM_PROCID=0",
			want:   "JAX_COORDINATOR_ADDRESS=a:1 JAX_LOCAL_DEVICE_IDS=2,3 SLURM_NTASKS=4 SLURM_PROCID=3 SLURM_LOCALID=1",
			absent: "CUDA_VISIBLE_DEVICES JAX_ENABLE_PREEMPTION_SERVICE",
		},
		"dmlc": {
			gang: roster.Gang{Roles: []roster.Role{{Name: "worker", Count: 2}, {Name: "scheduler", Count: 1}, {Name: "server", Count: 1}}, Framework: roster.DMLC},
			rank: 0, inherited: "PORT=80",
			want:   "DMLC_ROLE=worker DMLC_NUM_SERVER=1 DMLC_NUM_WORKER=2 DMLC_PS_ROOT_URI=b DMLC_PS_ROOT_PORT=3 DMLC_NODE_HOST=a",
			absent: "PORT",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene{
				attempt: attempt{Gang: c.gang, Terms: roster.Terms{Retries: 5, CPUs: c.cpus, GPUs: c.gpus, Nodes: 2}},
				cluster: cluster{Hosts: []string{"a", "b"}, Ports: []int{1, 2, 3, 4}},
				members: c.gang.Members(2), inherited: strings.Fields(c.inherited),
				gpus: machine.GPUsIn([]string{"CUDA_VISIBLE_DEVICES=4,5,6,7"}),
			}
			got := s.environ(s.members[c.rank])
			for pair := range strings.FieldsSeq(c.want) {
				if !slices.Contains(got, pair) {
					t.Errorf("%s is not in %q", pair, got)
				}
			}
			for key := range strings.FieldsSeq(c.absent) {
				if slices.ContainsFunc(got, func(pair string) bool { return strings.HasPrefix(pair, key+"=") }) {
					t.Errorf("%s is in %q", key, got)
				}
			}
		})
	}
}

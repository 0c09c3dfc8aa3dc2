package supervisor

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/runner/container"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A cluster says where a gang's members listen.
type cluster struct {
	Hosts []string // by node
	Ports []int    // by rank
}

// A scene is all that the environments of one node's members are made from.
type scene struct {
	attempt
	cluster
	members   []roster.Member // of the whole gang
	inherited []string
	gpus      []machine.GPU // the gang's on this node
}

// variables collects KEY=VALUE pairs.
type variables []string

func (v *variables) set(key, value string)    { *v = append(*v, key+"="+value) }
func (v *variables) number(key string, n int) { v.set(key, strconv.Itoa(n)) }

// environ returns a member's whole environment.
func (s scene) environ(m roster.Member) []string {
	var v variables
	v.set("JOBFAN_ROLE", m.Role)
	v.number("JOBFAN_ROLE_INDEX", m.Index)
	v.number("JOBFAN_RANK", m.Rank)
	v.number("JOBFAN_SIZE", len(s.members))
	v.set("JOBFAN_CLUSTER", toJSON(s.addresses()))
	s.bypassProxy(&v)
	if s.CPUs > 0 {
		s.unlessSet(&v, "OMP_NUM_THREADS", strconv.Itoa(max(1, s.CPUs/s.PerNode(s.Nodes))))
	}
	unwanted := []string{roster.TermsVariable}
	switch s.Framework {
	case roster.Torch:
		s.torch(&v, m)
		unwanted = append(unwanted, "TORCHELASTIC_USE_AGENT_STORE") // with it, no rank listens
	case roster.JAX:
		s.jax(&v, m)
	case roster.TensorFlow:
		s.tensorFlow(&v, m)
	case roster.DMLC:
		s.dmlc(&v, m)
		unwanted = append(unwanted, "PORT") // it would be every member's port
	}
	// These two choose a device by its number among all of the node's.
	if _, own := s.gpusOf(m); len(own) > 0 && s.Framework != roster.Torch && s.Framework != roster.JAX {
		v = append(v, machine.Only(own)...)
	}
	if s.Container {
		ours := slices.DeleteFunc(slices.Clone(s.inherited), func(pair string) bool { return !strings.HasPrefix(pair, "JOBFAN_") })
		v = container.Program(s.command[0]).Pass(append(ours, v...)...)
	}
	return slices.DeleteFunc(process.Environ(s.inherited, v...), func(pair string) bool {
		return slices.Contains(unwanted, container.Key(pair))
	})
}

func (s scene) torch(v *variables, m roster.Member) {
	neighbours := len(onNode(s.members, m.Node))
	attempt, _ := strconv.Atoi(s.get("JOBFAN_ATTEMPT"))
	v.set("MASTER_ADDR", s.Hosts[0])
	v.number("MASTER_PORT", s.Ports[0])
	v.number("RANK", m.Rank)
	v.number("WORLD_SIZE", len(s.members))
	v.number("LOCAL_RANK", m.Local)
	v.number("LOCAL_WORLD_SIZE", neighbours)
	v.number("GROUP_RANK", m.Node)
	v.number("GROUP_WORLD_SIZE", len(s.Hosts))
	v.set("ROLE_NAME", m.Role)
	v.number("ROLE_RANK", m.Index)
	v.number("ROLE_WORLD_SIZE", s.Count(m.Role))
	v.number("TORCHELASTIC_RESTART_COUNT", max(0, attempt-1))
	v.number("TORCHELASTIC_MAX_RESTARTS", s.Retries)
	v.set("TORCHELASTIC_RUN_ID", cmp.Or(s.get("JOBFAN_RUN"), "none"))
	s.unlessSet(v, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
	if s.CPUs == 0 && neighbours > 1 { // or each would use every core
		s.unlessSet(v, "OMP_NUM_THREADS", "1")
	}
}

func (s scene) tensorFlow(v *variables, m roster.Member) {
	type task struct {
		Type  string `json:"type"`
		Index int    `json:"index"`
	}
	addresses := s.addresses()
	if m.Role != "evaluator" { // it serves nothing, and a chief would wait for it
		delete(addresses, "evaluator")
	}
	v.set("TF_CONFIG", toJSON(struct {
		Cluster map[string][]string `json:"cluster"`
		Task    task                `json:"task"`
	}{addresses, task{m.Role, m.Index}}))
	s.unlessSet(v, "GRPC_FAIL_FAST", "use_caller")
}

func (s scene) jax(v *variables, m roster.Member) {
	v.set("JAX_COORDINATOR_ADDRESS", s.address(s.members[0]))
	if first, own := s.gpusOf(m); len(own) > 0 {
		ids := make([]string, len(own))
		for i := range ids {
			ids[i] = strconv.Itoa(first + i)
		}
		v.set("JAX_LOCAL_DEVICE_IDS", strings.Join(ids, ","))
	}
	// JAX believes these, and Slurm has set them for the supervisor.
	if s.get("SLURM_JOB_ID") != "" {
		v.number("SLURM_NTASKS", len(s.members))
		v.number("SLURM_PROCID", m.Rank)
		v.number("SLURM_LOCALID", m.Local)
		// The first node's members are in no step, and must see Slurm as the others do.
		s.unlessSet(v, "SLURM_STEP_NODELIST", s.get("SLURM_JOB_NODELIST"))
	}
}

func (s scene) dmlc(v *variables, m roster.Member) {
	scheduler := s.members[slices.IndexFunc(s.members, func(m roster.Member) bool { return m.Role == "scheduler" })]
	v.set("DMLC_ROLE", m.Role)
	v.number("DMLC_NUM_SERVER", s.Count("server"))
	v.number("DMLC_NUM_WORKER", s.Count("worker"))
	v.set("DMLC_PS_ROOT_URI", s.Hosts[scheduler.Node])
	v.number("DMLC_PS_ROOT_PORT", s.Ports[scheduler.Rank])
	if s.get("DMLC_INTERFACE") == "" {
		v.set("DMLC_NODE_HOST", s.Hosts[m.Node])
	}
}

// bypassProxy keeps calls among the gang's hosts, to the store too, off a site's proxy.
func (s scene) bypassProxy(v *variables) {
	hosts := strings.Join(slices.Compact(slices.Sorted(slices.Values(s.Hosts))), ",")
	// Most programs read only the first of the two that is set.
	for _, keys := range [][2]string{{"no_proxy", "NO_PROXY"}, {"NO_PROXY", "no_proxy"}} {
		if listed := cmp.Or(s.get(keys[0]), s.get(keys[1])); listed != "*" {
			v.set(keys[0], strings.TrimPrefix(listed+","+hosts, ","))
		}
	}
}

// gpusOf returns a member's GPUs, and the place of the first among the node's.
// Members share them if there are too few.
func (s scene) gpusOf(m roster.Member) (first int, own []machine.GPU) {
	if s.GPUs == 0 || len(s.gpus) == 0 {
		return 0, nil
	}
	have, members := min(s.GPUs, len(s.gpus)), s.PerNode(s.Nodes)
	each := max(1, have/members)
	first = min(m.Local*each, m.Local*have/members)
	return first, s.gpus[first : first+each]
}

func (s scene) address(m roster.Member) string {
	return net.JoinHostPort(s.Hosts[m.Node], strconv.Itoa(s.Ports[m.Rank]))
}

func (s scene) addresses() map[string][]string {
	byRole := map[string][]string{}
	for _, m := range s.members {
		byRole[m.Role] = append(byRole[m.Role], s.address(m))
	}
	return byRole
}

func (s scene) get(key string) string {
	for _, pair := range s.inherited {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value
		}
	}
	return ""
}

func (s scene) unlessSet(v *variables, key, value string) {
	if s.get(key) == "" {
		v.set(key, value)
	}
}

func onNode(members []roster.Member, node int) []roster.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m roster.Member) bool { return m.Node != node })
}

// toJSON is for values of strings and numbers, which cannot fail.
func toJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

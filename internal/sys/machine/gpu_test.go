package machine

import (
	"maps"
	"strings"
	"testing"
)

func TestGPUs(t *testing.T) {
	const kfd = "/sys/class/kfd/kfd/topology/nodes/"
	nvidia := facts{"/dev/nvidia3": "", "/dev/nvidia10": "", "/dev/nvidiactl": "", "/dev/nvidia-uvm": ""}
	// A processor, and three GPUs of which a container has two.
	amd := facts{
		kfd + "0/properties": "simd_count 0\ndrm_render_minor 0\nhive_id 0", kfd + "1/properties": "drm_render_minor 128\nhive_id 0",
		kfd + "2/properties": "drm_render_minor 129\nhive_id 0", kfd + "3/properties": "drm_render_minor 130\nhive_id 0",
		"/dev/dri/renderD128": "", "/dev/dri/renderD130": "",
	}
	long := strings.NewReplacer("CUDA", cuda, "ROCR", rocr, "HIP", hip, "ORD", ordinal, "ZE", intel)
	for _, c := range []struct {
		devices facts
		// each has the variables that leave one GPU visible, for each GPU.
		set, each string
	}{
		{nil, "", ""},
		{nvidia, "", "CUDA=0; CUDA=1"},
		{nvidia, "CUDA=", ""},
		{nvidia, "CUDA=-1", ""},
		{nvidia, "CUDA=NoDevFiles", ""},
		{nvidia, "CUDA=2,_0", "CUDA=2; CUDA=0"},
		{nvidia, "CUDA=1,-1,2", "CUDA=1"},
		{nvidia, "CUDA=GPU-8f,MIG-1a", "CUDA=GPU-8f; CUDA=MIG-1a"},
		{nvidia, "ROCR=0", "CUDA=0; CUDA=1"},
		{nil, "ZE=0.0,0.1", "ZE=0.0; ZE=0.1"},
		{nil, "ORD=2,3", "ORD=2; ORD=3"},
		{amd, "", "ROCR=0; ROCR=1"},
		{amd, "ROCR=", ""},
		{amd, "HIP=1,0", "HIP=1; HIP=0"},
		{amd, "CUDA=1", "CUDA=1"},
		{nil, "ROCR=4,5", "ROCR=4; ROCR=5"},
		{nil, "ROCR=4,5,6 HIP=2,0", "HIP=0 ROCR=6; HIP=0 ROCR=4"},
		{nil, "ROCR=4,5 HIP=-1", ""},
		{nil, "ROCR=0,1 ORD=0,1", "ORD=0 ROCR=0; ORD=0 ROCR=1"},
		// What Slurm sets if it is not told the make.
		{nvidia, "CUDA=2,3 ROCR=2,3 ORD=2,3 ZE=2,3", "CUDA=2 ORD=2 ROCR=2 ZE=2; CUDA=3 ORD=3 ROCR=3 ZE=3"},
		{amd, "CUDA=2,3 ROCR=2,3 ORD=2,3 ZE=2,3", "CUDA=0 ORD=0 ROCR=2 ZE=2; CUDA=0 ORD=0 ROCR=3 ZE=3"},
	} {
		f := facts{}
		maps.Copy(f, c.devices)
		for pair := range strings.FieldsSeq(c.set) {
			variable, value, _ := strings.Cut(pair, "=")
			f[long.Replace(variable)] = strings.ReplaceAll(value, "_", " ")
		}
		var each []string
		for _, gpu := range hostWith(t, f).usableGPUs() {
			each = append(each, strings.Join(Only([]GPU{gpu}), " "))
		}
		if got, want := strings.Join(each, "; "), long.Replace(c.each); got != want {
			t.Errorf("%q with %d files:\n got %s\nwant %s", c.set, len(c.devices), got, want)
		}
	}
}

func TestSeveralGPUsAreCountedAnew(t *testing.T) {
	gpus := GPUsIn([]string{rocr + "=4,5,6,7", hip + "=0,1,2,3"})
	if got, want := strings.Join(Only(gpus[2:]), " "), hip+"=0,1 "+rocr+"=6,7"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

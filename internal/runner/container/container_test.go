package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

func TestBinds(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"work/sub", "data", "data.2", "links", "ring"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"work/in": "../links/on", "links/on": root + "/data", "ring/self": ".", "ring/loop": "loop"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(root, "work"))
	for name, c := range map[string]struct {
		spec Spec
		want []string
	}{
		"inside the working directory": {Spec{Dir: "sub", Writes: []string{"new/file"}}, []string{"work"}},
		"a name that begins another":   {Spec{Reads: []string{"../data", "../data.2"}}, []string{"data.2", "data", "work"}},
		"a chain of links":             {Spec{Writes: []string{"in/file"}}, []string{"data", "links", "work"}},
		"a pattern":                    {Spec{Writes: []string{"../data/*/*.bam"}}, []string{"data", "work"}},
		"links in a circle":            {Spec{Reads: []string{"../ring", "../ring/loop"}}, []string{"ring", "work"}},
		"a device":                     {Spec{Reads: []string{"/dev/null"}}, []string{"work"}},
	} {
		for i, dir := range c.want {
			c.want[i] = filepath.Join(root, dir)
		}
		if got := c.spec.binds(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestImagesOwnDirectoriesStayVisible(t *testing.T) {
	for path, want := range map[string]string{
		"/etc/passwd": "/etc/passwd", "/opt/ref.fa": "/opt/ref.fa", "/opt/ref/a.fa": "/opt/ref", "/a.fa": "/a.fa",
		"/usr/local/bin/tool": "/usr/local/bin/tool", "/usr/lib/x86_64-linux-gnu/a.so": "/usr/lib/x86_64-linux-gnu/a.so",
	} {
		v := view{bound: map[string]bool{}}
		if v.bindFrom(filepath.Dir(path), path); !v.bound[want] {
			t.Errorf("for %s got %v, want %s", path, v.bound, want)
		}
	}
}

func TestFewest(t *testing.T) {
	paths := []string{"/opt/a", "/opt/b", "/scratch/me/project"}
	want := append([]string{"/data/runs"}, paths...)
	for i := range 5000 {
		paths = append(paths, fmt.Sprintf("/data/runs/%d/lane%d", i/4, i%4))
	}
	if got := fewest(paths); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlagForGPU(t *testing.T) {
	for want, gpu := range map[string]machine.GPU{
		"--nv":    {"CUDA_VISIBLE_DEVICES": "0", "ROCR_VISIBLE_DEVICES": "0"},
		"--rocm":  {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "0"},
		"--mount": {"ZE_AFFINITY_MASK": "0"},
	} {
		if got := (Spec{Image: "docker://name", GPU: gpu}).Wrap(nil); got[3] != want || got[len(got)-1] != "docker://name" {
			t.Errorf("for %v got %q, want %s first and the address last", gpu, got, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for stderr, want := range map[string]bool{
		"WARNING: a\nFATAL:   image format not recognized\n":        true,
		"\x1b[91mERROR  : Failed to create user namespace\n\x1b[0m": true,
		"FATAL:  a database's own words\n":                          false,
		"FATAL:   an inner container\nand the task went on\n":       false,
	} {
		if got := Refused(255, stderr); got != want {
			t.Errorf("for %q got %v", stderr, got)
		}
	}
}

// Package apptainertest gives tests the real Apptainer, which scripts/test.sh
// installs, and an image that is made of this machine's own files.
package apptainertest

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// Program returns the path of apptainer. If there is none, it skips the test,
// or fails it if $JOBFAN_TEST_REQUIRE is set.
func Program(t testing.TB) string {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("JOBFAN_TEST_APPTAINER"), "apptainer"))
	if err != nil {
		lack(t, "JOBFAN_TEST_REQUIRE", "no Apptainer in JOBFAN_TEST_APPTAINER or on the PATH; scripts/test.sh installs it, with micromamba")
	}
	probe := exec.Command("unshare", "--map-root-user", "--mount", "true")
	if os.Geteuid() == 0 {
		id := strconv.Itoa(slurmtest.Nobody)
		probe = exec.Command("setpriv", append([]string{"--reuid", id, "--regid", id, "--clear-groups"}, probe.Args...)...)
	}
	if out, err := probe.CombinedOutput(); err != nil {
		lack(t, "CI", "this kernel forbids ordinary users the user namespaces that Apptainer needs; see the sysctls "+
			"user.max_user_namespaces, kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns: "+string(out))
	}
	return program
}

// lack skips the test, or fails it if the variable is set.
func lack(t testing.TB, variable, why string) {
	t.Helper()
	if os.Getenv(variable) != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// MakeImage makes dir an image with a shell and a few other programs. In it,
// /etc/image exists, and the variable FLAVOUR is "image".
func MakeImage(t testing.TB, dir string) {
	t.Helper()
	var err error
	write := func(path string, data []byte) {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o755))
	}
	sources := map[string]string{}
	for _, name := range []string{"sh", "bash", "env", "cat", "cp", "grep", "mkdir", "sleep", "sort", "wc"} {
		program, lookErr := exec.LookPath(name)
		libraries, lddErr := exec.Command("ldd", program).Output()
		err, sources["/usr/bin/"+name] = errors.Join(err, lookErr, lddErr), program
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			sources[library] = library
		}
	}
	for path, source := range sources {
		data, readErr := os.ReadFile(source)
		write(path, data)
		err = errors.Join(err, readErr)
	}
	// Apptainer sets the caller's variables only after 99-base.sh, which every built image has.
	for _, path := range []string{"etc/image", "etc/passwd", "etc/group", ".singularity.d/env/99-base.sh"} {
		write(path, nil)
	}
	write(".singularity.d/env/90-environment.sh", []byte("export FLAVOUR=image\n"))
	if err = errors.Join(err, os.Symlink("usr/bin", filepath.Join(dir, "bin"))); err != nil {
		t.Fatal(err)
	}
}

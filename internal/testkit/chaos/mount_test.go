//go:build linux

package chaos

import (
	"errors"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// In these faults the nodes see the machine's mounts, and jobfan's commands run
// in a mount namespace, where the same path leads to another view of the files.

// needMounts makes the round root's, and skips it where it could not mount.
func (r *round) needMounts() {
	if out, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil {
		r.Skipf("this fault needs the right to mount: %v: %s", err, out)
	}
	r.user = nil
}

// mount runs that command. Its last argument is made, and unmounted at the round's end.
func (r *round) mount(args ...string) {
	r.needMounts()
	target := args[len(args)-1]
	r.must(os.MkdirAll(target, 0o700))
	if out, err := exec.Command("mount", args...).CombinedOutput(); err != nil {
		r.Fatalf("mount %v: %v: %s", args, err, out)
	}
	r.Cleanup(func() { r.must(syscall.Unmount(target, syscall.MNT_DETACH)) })
}

// splitViews moves the runs' files elsewhere, and shows view to jobfan's commands in their place.
func (r *round) splitViews(view string) {
	r.needMounts()
	r.disk = r.path("disk")
	for _, dir := range []string{r.root, r.disk, r.path(view)} {
		r.must(os.MkdirAll(dir, 0o700))
	}
	r.wrapper = r.seeing(view)
}

// seeing returns a wrapper for commands that find view in place of the runs' files.
func (r *round) seeing(view string) []string {
	return []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" "$JOBFAN_DIR" && exec "$@"`, r.path(view)}
}

// mountCaching shows the disk at target as NFS would: names, their absence and sizes are stale for a while.
func (r *round) mountCaching(target string) {
	cmd := exec.Command("bindfs", "-f", "-o", "attr_timeout=5,entry_timeout=5,negative_timeout=5", r.disk, target)
	if err := cmd.Start(); err != nil {
		r.Skipf("this fault needs bindfs: %v", err)
	}
	r.awaitMount(cmd, target)
}

// mountSSHFS shows the disk at target with caches of 3 s, and times in whole seconds.
// It talks to the SFTP server through pipes, so that nothing listens.
func (r *round) mountSSHFS(target string) {
	server := exec.Command("/usr/lib/openssh/sftp-server")
	cmd := exec.Command("sshfs", "-f", "-o", "passive,dcache_timeout=3,attr_timeout=3,entry_timeout=3,negative_timeout=3", ":"+r.disk, target)
	requests, err := server.StdinPipe()
	r.must(err)
	answers, err := server.StdoutPipe()
	r.must(err)
	if err = server.Start(); err == nil {
		r.Cleanup(func() { _ = server.Wait() }) // it ends with sshfs
		cmd.Stdin, cmd.Stdout = answers, requests
		err = errors.Join(cmd.Start(), requests.Close())
	}
	if err != nil {
		r.Skipf("this fault needs sshfs and openssh-sftp-server: %v", err)
	}
	r.awaitMount(cmd, target)
}

// awaitMount returns once a FUSE server has mounted, and ends it with the round.
func (r *round) awaitMount(cmd *exec.Cmd, target string) {
	r.Cleanup(func() {
		// Other rounds' namespaces may hold a copy of the mount, so it would not end by itself.
		_ = syscall.Unmount(target, syscall.MNT_DETACH)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.await(cmd.Args[0]+" has mounted", func() bool {
		var inside, outside syscall.Stat_t
		return syscall.Stat(target, &inside) == nil && syscall.Stat(filepath.Dir(target), &outside) == nil && inside.Dev != outside.Dev
	})
}

// mountTwice gives jobfan's commands and the nodes a mount each.
func (r *round) mountTwice(mount func(target string)) {
	r.splitViews("login")
	mount(r.path("login"))
	mount(r.root)
}

func TestMainJobOnSSHFS(t *testing.T) {
	t.Parallel()
	r := newRound(t, 0, slurmtest.Shared(t))
	r.mountTwice(r.mountSSHFS)
	const list = `find "$(go env GOROOT)/src/net" -name '*.go'`
	r.env = append(r.env, "GOROOT="+build.Default.GOROOT)
	r.wrapper = append(r.wrapper, "sh", "-c", list+` | "$0" "$@"`)
	c := r.jobfan(nil, "run", "--distribution-strategy=slurm", "--job-resources", `{"mem": "100M"}`, "--pack", "2", "-k", "--", "sha256sum")
	status := r.wait(c)
	want, err := exec.Command("sh", "-c", list+" | xargs sha256sum").Output()
	r.must(err)
	if got := r.read(c.stdout); status != 0 || got != string(want) {
		t.Errorf("exit status %d with %d bytes of output, want 0 and the %d of sha256sum", status, len(got), len(want))
	}
	r.checkNothingLeft()
}

func cachingMount(r *round) { r.behindCaches(r.mountCaching) }
func sshfsMount(r *round)   { r.behindCaches(r.mountSSHFS) }

func (r *round) behindCaches(mount func(target string)) {
	r.mountTwice(mount)
	switch r.rand.IntN(3) {
	case 0:
		r.expectUnharmed(r.start())
	case 1:
		r.killMidRun()
		r.release()
		r.expectUnharmed(r.start())
	default:
		workerKilled(r)
	}
}

func unseenDirectory(r *round) {
	r.splitViews("disk")
	r.expectUnshared()
}

func readOnlyDirectory(r *round) {
	r.splitViews("disk")
	r.mount("--bind", "-o", "ro", r.disk, r.root)
	r.expectUnshared()
}

// expectUnshared sees the run fail, and then shares its directory.
func (r *round) expectUnshared() {
	r.spareJobs = true // no result of theirs could be kept
	c := r.start()
	r.expect(c, 3)
	r.expectWords(c, r.root, "--dir")
	r.checkNothingLeft()
	arrays, jobs := map[string]bool{}, 0
	for _, e := range r.entries() {
		if s := e.Submission; s != nil && !arrays[s.Name] {
			arrays[s.Name], jobs = true, jobs+s.Jobs
		}
	}
	// Each job may be tried once on each of the three nodes.
	most := 3 * r.tasks
	if r.pack > 0 {
		most = 3 * r.pack
	}
	if jobs > most {
		r.Errorf("%d jobs were submitted, where %d show the fault", jobs, most)
	}
	r.mount("--bind", r.disk, r.root)
}

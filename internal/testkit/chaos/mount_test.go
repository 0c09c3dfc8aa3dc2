//go:build linux

package chaos

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// In these faults the nodes see the machine's mounts, and jobfan's commands run
// in a mount namespace, where the same path leads to another view of the files.

// needMounts skips the round where it could not mount.
func (r *round) needMounts() {
	if out, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil {
		r.Skipf("this fault needs the right to mount: %v: %s", err, out)
	}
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
	r.Cleanup(func() {
		// Other rounds' namespaces may hold a copy of the mount, so bindfs would not end by itself.
		_ = syscall.Unmount(target, syscall.MNT_DETACH)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.await("bindfs has mounted", func() bool {
		var inside, outside syscall.Stat_t
		return syscall.Stat(target, &inside) == nil && syscall.Stat(filepath.Dir(target), &outside) == nil && inside.Dev != outside.Dev
	})
}

func cachingMount(r *round) {
	r.splitViews("login")
	r.mountCaching(r.path("login"))
	r.mountCaching(r.root)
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

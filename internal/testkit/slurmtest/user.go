package slurmtest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Root passes checks that stop real users, in Slurm and on disk. So tests that
// root runs have jobfan run as the user in this variable, by default nobody.
const userVariable = "JOBFAN_TEST_USER"

// Nobody is the id of the user nobody, whom a cluster that root has started admits.
const Nobody = 65534

// AdmitUser lets that user into the directories, and returns the variable
// that names the user, for [BecomeUser].
func AdmitUser(t testing.TB, dirs ...string) (env []string) {
	t.Helper()
	name := cmp.Or(os.Getenv(userVariable), "nobody")
	if os.Geteuid() != 0 {
		self, err := user.Current()
		if err != nil {
			t.Fatal(err)
		}
		return []string{userVariable + "=" + self.Username}
	}
	uid, gid, err := lookUp(name)
	for _, dir := range dirs {
		for above := filepath.Dir(dir); strings.HasPrefix(above, os.TempDir()+"/"); above = filepath.Dir(above) {
			err = errors.Join(err, os.Chmod(above, 0o755))
		}
		err = errors.Join(err, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, uid, gid))
		}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return []string{userVariable + "=" + name}
}

// BecomeUser starts this program again as that user, if it is root and one is named.
func BecomeUser() {
	name := os.Getenv(userVariable)
	if name == "" || name == "root" || os.Geteuid() != 0 {
		return
	}
	uid, gid, err := lookUp(name)
	if err == nil {
		err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
	}
	program, findErr := os.Executable()
	if err = errors.Join(err, findErr); err == nil {
		// Without a new start the kernel would keep this process's /proc from its own user.
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	panic(err)
}

func lookUp(name string) (uid, gid int, err error) {
	u, err := user.Lookup(name)
	if err != nil {
		return 0, 0, err
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	return uid, gid, errors.Join(uidErr, gidErr)
}

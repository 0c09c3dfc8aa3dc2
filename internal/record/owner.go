package record

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Several users may share a root. Each then sees only the runs that they own.

// ownerOf returns the user who owns a file, if it exists.
func ownerOf(path string) (uid int, ok bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(path, &stat)
	return int(stat.Uid), err == nil
}

func userName(uid int) string {
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return strconv.Itoa(uid)
}

// foreignTest returns a function that reports whether an entry of the root is another user's.
func (root Root) foreignTest() func(name string) bool {
	// Some file systems show a user's files under another id: sshfs, or NFS for root. A new file tells which.
	shownAs := sync.OnceValues(func() (uid int, ok bool) {
		f, err := os.CreateTemp(string(root), ".jobfan-")
		if err != nil {
			return 0, false
		}
		_ = f.Close() // it is empty
		defer os.Remove(f.Name())
		return ownerOf(f.Name())
	})
	return func(name string) bool {
		path := filepath.Join(string(root), name)
		owner, exists := ownerOf(path)
		if !exists || owner == os.Geteuid() {
			return false
		}
		if self, ok := shownAs(); ok {
			return owner != self
		}
		return os.Geteuid() == 0 || unix.Access(path, unix.W_OK) != nil
	}
}

// Others counts the runs in the root that are other users'.
func (root Root) Others() (count int) {
	entries, _ := os.ReadDir(string(root)) // List reports a root that cannot be read
	foreign := root.foreignTest()
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' && entry.Name() != "lost+found" && foreign(entry.Name()) {
			count++
		}
	}
	return count
}

package record

import (
	"os"

	"golang.org/x/sys/unix"
)

// Here the space comes back only when the run is removed.
func punchHole(*os.File, Extent) {}

func onLocalDisk(f *os.File) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &fs) == nil && fs.Flags&unix.MNT_LOCAL != 0
}

package record

import (
	"os"

	"golang.org/x/sys/unix"
)

func punchHole(f *os.File, e Extent) {
	// Where holes are not supported, the space comes back when the run is removed.
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, e[0], e[1])
}

// onLocalDisk reports whether f lies on a file system that is known to refuse a
// write at once if it cannot keep it. Shared ones may say so only much later.
func onLocalDisk(f *os.File) bool {
	const zfsMagic = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return false
	}
	switch uint32(fs.Type) { //nolint:gosec // the field's width differs between machines
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

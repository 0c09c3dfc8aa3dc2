package record

import "golang.org/x/sys/unix"

// relearnSize makes this host forget the size that it has cached for a file.
// NFS does so on each open, but a FUSE mount hides new lines for seconds.
func relearnSize(path string) {
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, new(unix.Statx_t)) // the read that follows reports errors
}

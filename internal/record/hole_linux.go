package record

import (
	"os"

	"golang.org/x/sys/unix"
)

func punchHole(f *os.File, e Extent) {
	// Where holes are not supported, the space comes back when the run is removed.
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, e[0], e[1])
}

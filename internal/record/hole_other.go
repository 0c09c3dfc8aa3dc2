//go:build !linux

package record

import "os"

// Here the space comes back only when the run is removed.
func punchHole(*os.File, Extent) {}

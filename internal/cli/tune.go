package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// ballast keeps a tiny heap from being collected every hundred tasks. It is
// never touched, so it takes no memory itself.
var ballast []byte //nolint:unused // it only has to exist

// tuneRuntime suits Go's runtime to a process that mostly starts others. The
// library leaves such choices to its program. A run that is over in a moment
// would only pay for them, so they wait.
func tuneRuntime() {
	time.AfterFunc(50*time.Millisecond, func() {
		// A goroutine keeps its processor while a child execs. With no spare one, the
		// next start waits for that, which costs a tenth of the time on two CPUs.
		if procs := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && procs < 16 {
			runtime.GOMAXPROCS(procs + 2)
		}
		// The heap is small and holds few pointers, so collecting often is cheap, and login nodes are shared.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(50)
			ballast = make([]byte, 4<<20)
		}
	})
}

package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// tuneRuntime suits Go's runtime to a process that mostly starts others. The
// library leaves such choices to its program. A run that is over in a moment
// would only pay for them, so they wait.
func tuneRuntime() {
	time.AfterFunc(20*time.Millisecond, func() {
		// A goroutine keeps its processor while a child execs. With no spare one, the
		// next start waits for that, which costs a tenth of the time on two CPUs.
		if procs := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && procs < 16 {
			runtime.GOMAXPROCS(procs + 2)
		}
		if os.Getenv("GOGC") == "" {
			collectSoonerOnceLarge()
		}
	})
}

// collectSoonerOnceLarge halves the garbage that a large heap may hold: login
// nodes are shared, and with few pointers collecting is cheap. A small heap would
// only be collected all the time, so this looks again after each collection.
func collectSoonerOnceLarge() {
	const smallGoal = 6 << 20
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.NextGC > smallGoal {
		debug.SetGCPercent(50)
		return
	}
	runtime.AddCleanup(new(*byte), func(struct{}) { collectSoonerOnceLarge() }, struct{}{})
}

package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// tuneRuntime suits Go's runtime to a process that mostly starts others. The
// library leaves such choices to its program. A run that is over in a moment
// would only pay for them, so they wait.
func tuneRuntime() {
	// Each processor takes a thread, and Go crashes if the limit on processes refuses one.
	// So on a large machine they get no more than a small share of what is free.
	const few, share = 4, 8
	if procs := runtime.GOMAXPROCS(0); procs > few {
		if free, limit := machine.FreeProcesses(procs * share); limit != "" {
			runtime.GOMAXPROCS(max(2, free/share))
		}
	}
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

// postponeCollecting lets the heap grow to a size that matters before the first
// collection. Nearly all that a plan allocates stays in use, so collecting would only slow it.
func postponeCollecting() {
	// Pages that are never touched take no memory, and the next collection frees them.
	ballast := make([]byte, 48<<20)
	runtime.GC()
	runtime.KeepAlive(ballast)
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

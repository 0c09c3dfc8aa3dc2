package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// tuneRuntime suits Go's runtime to a process that mostly starts others. The
// library leaves such choices to its program. A run that is over in a moment
// would only pay for them, so they wait. forClient says that all tasks are a client's calls, which start none.
func tuneRuntime(forClient bool) {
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
		// Between calls, a spare one only spins.
		if procs := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && procs < 16 && !forClient {
			runtime.GOMAXPROCS(procs + 2)
		}
		if os.Getenv("GOGC") == "" {
			if forClient {
				ballast = make([]byte, 16<<20)
			}
			afterCollection(collectSoonerOnceLarge)
		}
	})
}

// ballast keeps a small heap from being collected every few hundred calls. It is never touched, so it takes no memory itself.
var ballast []byte //nolint:unused // the collector counts it

// collector lets one party at a time set how the heap is collected.
var collector sync.Mutex

// postponeCollecting collects nothing until the heap is large, or resume is called. Nearly all
// that a plan allocates stays in use, so collecting would take a third of its time for nothing.
func postponeCollecting() (resume func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	collector.Lock()
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(80<<20)
	resume = sync.OnceFunc(func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
		collector.Unlock()
	})
	afterCollection(resume)
	return resume
}

// collectSoonerOnceLarge halves the garbage that a large heap may hold: login
// nodes are shared, and with few pointers collecting is cheap. A small heap would
// only be collected all the time, so this looks again after each collection.
func collectSoonerOnceLarge() {
	const smallGoal, hugeGoal = 6 << 20, 600 << 20
	collector.Lock()
	defer collector.Unlock()
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.NextGC > hugeGoal {
		debug.SetGCPercent(20)
		return
	} else if stats.NextGC > smallGoal {
		debug.SetGCPercent(50)
	}
	afterCollection(collectSoonerOnceLarge)
}

func afterCollection(call func()) {
	runtime.AddCleanup(new(*byte), func(call func()) { go call() }, call)
}

// headStart has another CPU prepare what the first task on this machine will need, while this one makes
// the run's record. Whatever is not ready by then is waited for, or done again. Call end after the run.
func headStart() (end func()) {
	guard := make(chan func(), 1)
	go func() {
		machine.MemoryKills()
		release, _ := process.Guard() // the runner tries again, and says what is wrong
		guard <- release
		record.BuildEncoders()
		machine.MemoryGroup()
	}()
	return func() {
		if release := <-guard; release != nil {
			release()
		}
	}
}

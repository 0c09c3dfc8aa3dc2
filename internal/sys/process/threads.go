package process

import (
	"math"
	"runtime"
	"sync"

	"github.com/jobfan/jobfan/internal/sys/machine"
)

// Go's runtime crashes if it needs a thread and the limit on processes refuses
// one. It never ends an idle thread, though. So under such a limit the threads
// that tasks will need are made ahead, while there is room, and from then on it
// does not matter who fills the limit.

const (
	// spareThreads are for the runtime itself, and for our other system calls that block.
	spareThreads = 12
	// leastStep is how many tasks are provided for at a time, if there is room.
	leastStep = 8
)

var threads struct {
	sync.Mutex
	// tasks is how many may run at once on the threads that exist.
	tasks int
}

// provideThreads makes sure of the threads for so many tasks at once. It reports
// false if the limit on processes has no room for another task.
func provideThreads(tasks int) bool {
	threads.Lock()
	defer threads.Unlock()
	for threads.tasks < tasks {
		free, limit := machine.FreeProcesses(ampleProcesses)
		missing := missingThreads(threads.tasks)
		step := min(max(threads.tasks, leastStep), (free-missing)/processesPerTask)
		switch {
		case limit == "":
			threads.tasks = math.MaxInt
		case step > 0:
			threads.tasks += step
			addThreads(missingThreads(threads.tasks))
		case threads.tasks == 0 && free > 0: // one task is worth a try, with fewer to spare
			threads.tasks = 1
			addThreads(free - processesPerTask)
		default:
			return false
		}
	}
	return true
}

// missingThreads returns how many more threads this process may need with so many tasks.
func missingThreads(tasks int) int {
	return max(0, runtime.GOMAXPROCS(0)+spareThreads+tasks-threadCount())
}

func threadCount() int {
	n, _ := runtime.ThreadCreateProfile(nil)
	return n
}

// addThreads has the runtime make n more threads, by keeping all that it has occupied.
func addThreads(n int) {
	var holders sync.WaitGroup
	defer holders.Wait()
	held, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	for want := threadCount() + n; threadCount() < want; <-held {
		holders.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held <- struct{}{}
			<-release
		})
	}
}

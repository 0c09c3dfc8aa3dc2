package record

import "github.com/jobfan/jobfan/internal/text/usage"

// CheckCapacity returns a usage error if a run cannot hold so many tasks.
func CheckCapacity(tasks int) error {
	if tasks <= maxTasks {
		return nil
	}
	return usage.Errorf("the input makes %d tasks or more, and a run holds at most %d: split the input, or give each task several inputs with -n", tasks, maxTasks)
}

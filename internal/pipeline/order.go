package pipeline

import "sync"

// Run calls do for each stage, side by side, as soon as the stages that it needs
// have ended. If do returned false for one of those, unmet is its name. Run
// returns when every call has.
//
// Slurm's own dependencies could not do this: afterok forgets a failure once
// the job has left the queue, and a stage on this machine is no job.
func Run(stages []*Stage, do func(s *Stage, unmet string) (ok bool)) {
	type outcome struct {
		done chan struct{}
		ok   bool
	}
	outcomes := map[string]*outcome{}
	for _, s := range stages {
		outcomes[s.Name] = &outcome{done: make(chan struct{})}
	}
	var wg sync.WaitGroup
	for _, s := range stages {
		wg.Go(func() {
			own, unmet := outcomes[s.Name], ""
			defer close(own.done)
			for _, need := range s.Needs {
				if <-outcomes[need].done; !outcomes[need].ok {
					unmet = need
					break
				}
			}
			own.ok = do(s, unmet)
		})
	}
	wg.Wait()
}

package process

import "syscall"

// Pass sends sig to the first process of every task, and reports whether there was one.
func Pass(sig syscall.Signal) (reached bool) {
	running.mu.Lock() // a task leaves the table before its pid is freed
	defer running.mu.Unlock()
	for _, pid := range running.sessions {
		if pid > 1 && syscall.Kill(pid, sig) == nil {
			reached = true
		}
	}
	return reached
}

package page

import "github.com/jobfan/jobfan/internal/report"

// A Guide tells the reader what to type next. Its commands work from any directory.
type Guide struct {
	// Run is the word by which a command finds the run, quoted for a shell.
	Run string
	// Retries says that jobfan retry can run the run's tasks again.
	Retries bool
	// Steps are for the run as a whole.
	Steps []Step
	// Cures holds the steps for each of a stage's Failures.
	Cures map[*report.Failure][]Step
}

// A Step is advice, with a command to copy or without one.
type Step struct{ Text, Command string }

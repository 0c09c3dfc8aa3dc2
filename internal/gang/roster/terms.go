package roster

import (
	"encoding/json"
	"time"
)

// TermsVariable carries the Terms from the runner to a gang's supervisors.
const TermsVariable = "JOBFAN_GANG_TERMS"

// StopMargin is how much longer than its members a supervisor may take to stop.
const StopMargin = 5 * time.Second

// OutOfMemory ends the head's last line if a member died of that. Only the
// member's own node can tell at once, and an exit status cannot say it.
const OutOfMemory = ", for lack of memory"

// Terms are the settings of the run that an attempt at a gang is made under.
type Terms struct {
	// Grace is each member's time from TERM to KILL.
	Grace   time.Duration
	Retries int
	// CPUs and GPUs were asked for on each node, and Nodes is the fewest that were.
	CPUs, GPUs, Nodes int
	// OwnJob says that the gang has a Slurm job to itself, with all of its nodes.
	OwnJob bool
}

// Variable returns the terms as KEY=VALUE.
func (t Terms) Variable() string {
	text, _ := json.Marshal(t) // numbers cannot fail
	return TermsVariable + "=" + string(text)
}

// ParseTerms reads the value of TermsVariable.
func ParseTerms(text string) (t Terms, err error) {
	err = json.Unmarshal([]byte(text), &t)
	return t, err
}

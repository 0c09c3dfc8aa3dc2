package slurmcmd

import (
	"errors"
	"strings"
)

// Kind says what can be done about a failed command.
type Kind int

const (
	// Refused cannot be cured by waiting.
	Refused Kind = iota
	// Full means no room now: try later, or with a smaller array.
	Full
	// TooLarge means that the array goes past MaxArraySize.
	TooLarge
	// Unreachable means that the request surely did not arrive.
	Unreachable
	// Unclear means no clear answer: a job may have been submitted.
	Unclear
	// Disabled means that the cluster keeps no accounts, or has no sacct.
	Disabled
	// Closed means that no job is taken now, however small: try later.
	Closed
)

func (k Kind) String() string {
	return [...]string{"refused", "full", "too large", "unreachable", "unclear", "disabled", "closed"}[k]
}

// Scope says which other jobs would meet the same refusal.
type Scope int

const (
	// Unknown is the scope of words that are not Slurm's own, such as a site's plugin says.
	Unknown Scope = iota
	// ThisRequest is the jobs that ask for the same resources.
	ThisRequest
	// ThisPlace is all jobs for the same cluster, partition, account, QOS and reservation.
	ThisPlace
	// EveryJob is all that this process could submit.
	EveryJob
)

// Error is the failure of a Slurm command. If the caller's context ended it,
// errors.Is finds the context's error too.
type Error struct {
	Kind  Kind
	Scope Scope
	Text  string // Slurm's own words, where it said any
	cause error
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.cause }

// Brief returns the text on one line, without the words that sbatch puts before each.
func (e *Error) Brief() string {
	return strings.NewReplacer("sbatch: error: ", "", "sbatch: ", "", "Batch job submission failed: ", "", "allocation failure: ", "",
		"\n", "; ").Replace(e.Text)
}

// refusal is for what is wrong on this side, before Slurm is asked.
func refusal(err error) *Error {
	return &Error{Kind: Refused, Scope: EveryJob, Text: err.Error(), cause: err}
}

// unlessRefused returns err, or nil if it is of kind [Refused].
func unlessRefused(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Refused {
		return nil
	}
	return err
}

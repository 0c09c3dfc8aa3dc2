package slurmcmd

import (
	"errors"
	"regexp"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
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
)

func (k Kind) String() string {
	return [...]string{"refused", "full", "too large", "unreachable", "unclear", "disabled"}[k]
}

// Error is the failure of a Slurm command. If the caller's context ended it,
// errors.Is finds the context's error too.
type Error struct {
	Kind  Kind
	Text  string // Slurm's own words, where it said any
	cause error
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.cause }

func refusal(err error) *Error { return &Error{Kind: Refused, Text: err.Error(), cause: err} }

// wordings is in order of precedence: a command may report several tries, and
// one unclear try leaves the whole call unclear.
var wordings = []struct {
	kind Kind
	text func() *regexp.Regexp
}{
	{Unclear, lazyregexp.New(`Socket timed out|\((send|receive|shutdown) failure\)|Zero Bytes were transmitted|` +
		`Message (send|receive) failure|Communication shutdown failure|Unexpected message received|` +
		`Connection reset by peer|Transport endpoint is not connected|Unexpected missing socket error`)},
	{Unreachable, lazyregexp.New(`Unable to contact slurm controller|Communication connection failure|` +
		`in standby mode|Problem talking to the database|persistent connection|Connection refused|Rate limit exceeded`)},
	{Disabled, lazyregexp.New(`accounting storage is disabled`)},
	{TooLarge, lazyregexp.New(`Invalid job array specification`)},
	// "Job violates accounting/QOS policy (job submit limit, …)" is said of every
	// limit. Only the reason before it tells those that pass as jobs end.
	{Full, lazyregexp.New(`(Max|Grp)SubmitJob|Resource temporarily unavailable|Unable to create job record|` +
		`MaxJobCount limit reached|Requested nodes are busy|Required (partition|node) not available`)},
}

func classify(text string) Kind {
	for _, w := range wordings {
		if w.text().MatchString(text) {
			return w.kind
		}
	}
	return Refused
}

// unlessRefused returns err, or nil if it is of kind [Refused].
func unlessRefused(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Refused {
		return nil
	}
	return err
}

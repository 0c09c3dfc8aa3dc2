// Package usage marks the errors that the user can cure by asking for
// something else: a bad flag, configuration, task or input file. The command
// exits 2 for them, and Go programs know them as executor.ErrInvalid.
package usage

import (
	"errors"
	"fmt"
)

// Err is matched, through errors.Is, by every error from Errorf.
var Err = errors.New("invalid configuration or task")

// Errorf is fmt.Errorf for a usage error. The mark adds nothing to the text.
func Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...)}
}

type marked struct{ error }

func (m marked) Unwrap() []error { return []error{m.error, Err} }

// Package usage marks the errors that the user can cure by asking for
// something else: a bad flag, configuration, task or input file. The command
// exits 2 for them, and Go programs know them as executor.ErrInvalid.
package usage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Err is matched, through errors.Is, by every error from Errorf.
var Err = errors.New("invalid configuration or task")

// Errorf is fmt.Errorf for a usage error. The mark adds nothing to the text.
func Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...)}
}

type marked struct{ error }

func (m marked) Unwrap() []error { return []error{m.error, Err} }

// Nearest returns the known word that word may be a typo of, or "": one that is
// at most two edits away, or that holds word.
func Nearest(word string, known []string) (nearest string) {
	least := min(len(word), 3) // a match must need fewer edits than word has letters
	for _, candidate := range known {
		distance := smetrics.WagnerFischer(word, candidate, 1, 1, 1)
		if len(word) > 2 && strings.Contains(candidate, word) {
			distance = 1
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

package usage

import (
	"strings"

	"github.com/xrash/smetrics"
)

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

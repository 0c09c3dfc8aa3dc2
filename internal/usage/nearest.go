package usage

import (
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest returns the known word that word may be a slip for, or "".
func Nearest(word string, known []string) (nearest string) {
	least := min(len(word)-1, 2) + 1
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

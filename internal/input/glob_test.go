package input

import (
	"strings"
	"testing"
)

func TestAlternatives(t *testing.T) {
	for pattern, want := range map[string]int{
		"*.txt": 1, "a,b": 1, "{a,b}/{c,d,e}": 6, "{a,{b,c}{d,e},}": 6, `\{a,b\}[{,]{x,[,}]}`: 2,
		strings.Repeat("{a,b}", 13): 8192, strings.Repeat("{a,b}", 400): maxAlternatives + 1,
	} {
		if got := alternatives(pattern); got != want {
			t.Errorf("%.40s: got %d, want %d", pattern, got, want)
		}
	}
}

package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// maxAlternatives bounds the patterns that the braces of one glob stand for.
// Each is listed by itself, and their number doubles with every {a,b}.
const maxAlternatives = 10_000

// CheckGlob finds the faults that show without listing anything.
func CheckGlob(pattern string) error {
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf(`%q is no pattern; close its [ or {, or put \ before it`, pattern)
	}
	if alternatives(pattern) > maxAlternatives {
		return fmt.Errorf("the braces of %.60q stand for more than the limit of %d patterns: use [ab] or * for some", pattern, maxAlternatives)
	}
	return nil
}

// alternatives counts what the braces of a valid pattern stand for, up to just over the limit.
func alternatives(pattern string) int {
	// A level is one pair of braces: the patterns before its last comma, and those after it.
	type level struct{ before, after int }
	levels := []level{{0, 1}}
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch c, top := pattern[i], &levels[len(levels)-1]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			levels = append(levels, level{0, 1})
		case len(levels) == 1:
		case c == ',':
			*top = level{top.before + top.after, 1}
		case c == '}':
			levels = levels[:len(levels)-1]
			outer := &levels[len(levels)-1]
			outer.after = min(outer.after*(top.before+top.after), maxAlternatives+1)
		}
	}
	return levels[0].after
}

// Glob returns the paths that match any of the patterns, in order.
func Glob(patterns []string) (paths []string, err error) {
	for _, pattern := range patterns {
		matches, err := doublestar.FilepathGlob(pattern, doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", pattern, err)
		}
		paths = append(paths, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// CheckMatched returns a usage error if the patterns have matched no path.
func CheckMatched(patterns, paths []string) error {
	if len(paths) > 0 {
		return nil
	}
	return usage.Errorf("no file matches %s (from the directory of the run; ~ and variables are not expanded)", strings.Join(patterns, " or "))
}

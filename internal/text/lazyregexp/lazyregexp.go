// Package lazyregexp compiles regular expressions on first use. Compiled at start-up,
// jobfan's would take longer than a short task does.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that gives the compiled expression.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

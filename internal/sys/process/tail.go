package process

import "slices"

// tailSize is enough of the end of an output to explain a failure.
const tailSize = 2048

// A Tail keeps the end of what is written to it.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(0, len(p)-tailSize):]...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-tailSize))
	return len(p), nil
}

func (t *Tail) String() string { return string(*t) }

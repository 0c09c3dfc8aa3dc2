package supervisor

import (
	"bytes"
	"io"
)

// maxLine is the length at which a line without an end is passed on.
const maxLine = 1 << 20

// A lineWriter passes on whole lines, each after a tag. Several may share an
// os.File, which keeps each write in one piece.
type lineWriter struct {
	to   io.Writer
	tag  string
	open []byte // a line that has not ended
}

func (w *lineWriter) Write(p []byte) (int, error) {
	var whole []byte
	for piece := range bytes.Lines(p) {
		w.open = append(w.open, piece...)
		if piece[len(piece)-1] == '\n' || len(w.open) >= maxLine {
			whole = w.take(whole)
		}
	}
	if len(whole) == 0 {
		return len(p), nil
	}
	_, err := w.to.Write(whole)
	return len(p), err
}

// take ends the open line and appends it to whole.
func (w *lineWriter) take(whole []byte) []byte {
	whole = append(append(whole, w.tag...), bytes.TrimSuffix(w.open, []byte("\n"))...)
	w.open = w.open[:0]
	return append(whole, '\n')
}

// flush passes on a last line that has no end.
func (w *lineWriter) flush() {
	if len(w.open) > 0 {
		_, _ = w.to.Write(w.take(nil)) // there is nowhere left to report a failure
	}
}

package printer

import (
	"bufio"
	"bytes"
)

// A lineWriter puts a tag before each line, however long.
type lineWriter struct {
	to      *bufio.Writer // keeps its first error
	tag     []byte
	midLine bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if !w.midLine {
			_, _ = w.to.Write(w.tag)
		}
		if _, err := w.to.Write(line); err != nil {
			return 0, err
		}
		w.midLine = line[len(line)-1] != '\n'
	}
	return len(p), nil
}

// Close ends the last line, and flushes.
func (w *lineWriter) Close() error {
	if w.midLine {
		_ = w.to.WriteByte('\n')
	}
	return w.to.Flush()
}

// A lineFinder notes where the last whole line ends in what it is given.
type lineFinder struct{ seen, whole int64 }

func (f *lineFinder) Write(p []byte) (int, error) {
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		f.whole = f.seen + int64(i) + 1
	}
	f.seen += int64(len(p))
	return len(p), nil
}

package usage

import (
	"errors"
	"io"
	"testing"
)

func TestErrorfMarksAndWraps(t *testing.T) {
	err := Errorf("bad table: %w", io.EOF)
	if !errors.Is(err, Err) || !errors.Is(err, io.EOF) || err.Error() != "bad table: EOF" {
		t.Errorf("got %#v", err)
	}
}

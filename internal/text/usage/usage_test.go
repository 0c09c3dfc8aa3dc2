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

func TestNearest(t *testing.T) {
	known := []string{"jobs", "job-resources", "retries", "k"}
	for word, want := range map[string]string{"retrys": "retries", "job": "jobs", "resources": "job-resources", "x": "", "": "", "memory": ""} {
		if got := Nearest(word, known); got != want {
			t.Errorf("%q gives %q, want %q", word, got, want)
		}
	}
}

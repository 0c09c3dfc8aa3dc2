package record

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestInterleavedOutputHasFewExtents(t *testing.T) {
	const writes = 4096
	s := TempSegment()
	defer s.Close()
	capture := s.Capture(func(Printed) {})
	stdout, stderr := capture.Writers()
	for range writes {
		must(io.WriteString(stdout, strings.Repeat("o", 1000)))
		must(io.WriteString(stderr, strings.Repeat("e", 700)))
	}
	printed, tail := capture.Finish()
	if len(printed.Stdout) > 14 || len(printed.Stderr) > 14 || len(tail) != 2048 {
		t.Errorf("got %d and %d extents, and a tail of %d bytes", len(printed.Stdout), len(printed.Stderr), len(tail))
	}
	if out, _ := s.Outputs(printed); must(text(out)) != strings.Repeat("o", 1000*writes) {
		t.Error("stdout has changed")
	}
}

func TestAnyPieceOfOutputReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := TempSegment()
		defer s.Close()
		var streams [3]stream
		var want [3]string
		for _, i := range rapid.SliceOf(rapid.IntRange(0, 2)).Draw(t, "turns") {
			piece := anyBytes.Draw(t, "piece")
			check(t, s.write(&streams[i], []byte(piece)))
			want[i] += piece
		}
		for i, want := range want {
			out, _ := s.Outputs(Printed{Stdout: streams[i].extents})
			n := rapid.Int64Range(0, int64(len(want))).Draw(t, "cut")
			if first, rest := must(text(out.First(n))), must(text(out.After(n))); first != want[:n] || rest != want[n:] || out.Len() != int64(len(want)) {
				t.Errorf("got %q and %q, want %q", first, rest, want)
			}
		}
	})
}

func TestTrimmedOutputSaysThatItIsGone(t *testing.T) {
	l := lead(t, newRun(t))
	kept, _ := l.Outputs(attempt(l.Segment(), 1, Succeeded, "kept")[1].End.Printed)
	cut, _ := l.Outputs(attempt(l.Segment(), 2, Succeeded, "cut")[1].End.Printed)
	check(t, l.TrimOutput(5))
	if _, err := text(cut); must(text(kept)) != "kept" || !errors.Is(err, ErrOutputGone) {
		t.Errorf("the output that was cut reads with error %v", err)
	}
}

package supervisor

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLinesAreTaggedHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.StringOf(rapid.SampledFrom([]rune("ab\r\n")))).Draw(t, "writes")
		var got, want strings.Builder
		w := &lineWriter{to: &got, tag: "w 0\t"}
		for _, text := range writes {
			if n, err := w.Write([]byte(text)); n != len(text) || err != nil {
				t.Fatalf("Write(%q) = %d, %v", text, n, err)
			}
		}
		w.flush()
		for line := range strings.Lines(strings.Join(writes, "")) {
			want.WriteString(w.tag + strings.TrimSuffix(line, "\n") + "\n")
		}
		if got.String() != want.String() {
			t.Fatalf("got %q, want %q", got.String(), want.String())
		}
	})
}

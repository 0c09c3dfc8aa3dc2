package timerfile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

func TestWhatIsAppendedIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "file")
	t.Setenv(timerfile.Variable, path)
	rapid.Check(t, func(t *rapid.T) {
		want := timerfile.Span{
			Name:   string(rapid.SliceOfN(rapid.Byte(), 0, timerfile.MaxName).Draw(t, "name")),
			Start:  time.UnixMicro(rapid.Int64Range(0, 4e15).Draw(t, "start")),
			Length: time.Duration(rapid.Int64Range(0, 1e15).Draw(t, "length")),
		}
		if err := timerfile.Append(t.Context(), want); err != nil {
			t.Fatal(err)
		}
		want.Name = strings.NewReplacer("\n", " ", "\r", " ").Replace(want.Name)
		var got timerfile.Span
		if _, err := timerfile.Read(path, func(s timerfile.Span) { got = s }); err != nil || got != want {
			t.Fatalf("got %#v and %v, want %#v", got, err, want)
		}
	})
}

func TestGarbageIsPassedOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	lines := []string{
		"", "words and words", "1 NaN a", "1 -1 a", "1 1e99 a", "Inf 1 a", "1 1", "\x00\xff",
		strings.Repeat("1 1 ", 5000), "1 1e-05 two words\r", "1 2 a" + strings.Repeat("é", 200), "1 1 torn",
	}
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	var got []string
	_, err := timerfile.Read(path, func(s timerfile.Span) { got = append(got, s.String()) })
	if want := []string{"two words took 0.00001000s", "a" + strings.Repeat("é", 99) + " took 2.00000000s"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestNamedPipeIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := timerfile.Read(path, nil); err == nil {
		t.Error("it was read")
	}
}

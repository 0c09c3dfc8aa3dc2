package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/executor"
)

// repeat has the name and the types of the function in testdata/runs/v1-function.
// That one did not shout, which tells its results from new ones.
var repeat = executor.Define("repeat", func(_ context.Context, p executor.Pair[string, int]) (string, error) {
	return strings.ToUpper(strings.Repeat(p.First, p.Rest)), nil
})

func TestStoredRunOfAFunctionIsFinished(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "run")
	if err := os.CopyFS(dir, os.DirFS("testdata/runs/v1-function")); err != nil {
		t.Fatal(err)
	}
	ex, err := executor.New(t.Context(), executor.Config{RunDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer ex.Close()
	got, err := executor.Bind(repeat, "<é>").Map(t.Context(), ex, []int{2, 3, 300})
	if want := []string{"<é><é>", "<É><É><É>", strings.Repeat("<é>", 300)}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q with error %v, want %q", got, err, want)
	}
}

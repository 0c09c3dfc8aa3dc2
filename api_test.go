package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// released holds the SHA-256 of each release's listing, so that a break cannot
// be hidden by editing one. Add to it, and never change an entry.
var released = map[string]string{
	"testdata/api/v1.txt": "d54e6b75bc4cf1e1d0d78f6e2319b427b5e92d628e1d02b39e809696815797a8",
	"testdata/api/v2.txt": "ed022bca077dd09634d0f991cfae2664b1efd3c9cf38ffa0bb87e65cd3f62346",
}

// unreleased lists what is new since the last release, and so may still change.
const unreleased = "testdata/api/next.txt"

var update = flag.Bool("update", false, "rewrite "+unreleased)

// TestPublicAPI fails if anything that programs and scripts were written
// against in a release is gone, or if something new is in no listing.
func TestPublicAPI(t *testing.T) {
	t.Parallel()
	present, frozen := presentAPI(t), releasedAPI(t)
	for _, line := range without(frozen, present) {
		t.Errorf("released, and now gone, which breaks its users: %s", line)
	}
	added := without(present, frozen)
	if *update && !t.Failed() {
		var text strings.Builder
		for _, line := range added {
			fmt.Fprintln(&text, line)
		}
		must(t, os.WriteFile(unreleased, []byte(text.String()), 0o644))
	}
	text, err := os.ReadFile(unreleased)
	must(t, err)
	listed := splitLines(string(text))
	for _, line := range without(added, listed) {
		t.Errorf("new; if it is meant to stay for good, run this test with -update: %s", line)
	}
	for _, line := range without(listed, added) {
		t.Errorf("no longer belongs in %s; run this test with -update: %s", unreleased, line)
	}
}

func presentAPI(t *testing.T) []string {
	src := readSource(t)
	commands := commandFlags(t)
	lines := slices.Concat(goAPI(t, src), commandAPI(t, commands), variableAPI(t, src, commands), pipelineAPI(t, src, commands),
		outputAPI(t, src), warmAPI(t, src), serveAPI(t, src), storeAPI(t, src), pythonAPI(t))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// pythonAPI takes the listings' word for Python's names, so that this test needs
// no interpreter. python/tests/test_api.py compares them with the package.
func pythonAPI(t *testing.T) []string {
	text, err := os.ReadFile(unreleased)
	must(t, err)
	listed := slices.Concat(releasedAPI(t), splitLines(string(text)))
	return slices.DeleteFunc(listed, func(line string) bool { return !strings.HasPrefix(line, "Python: ") })
}

func releasedAPI(t *testing.T) (lines []string) {
	for file, want := range released {
		text, err := os.ReadFile(file)
		must(t, err)
		if fmt.Sprintf("%x", sha256.Sum256(text)) != want {
			t.Fatalf("%s is a release's listing, and was edited: restore it", file)
		}
		lines = append(lines, splitLines(string(text))...)
	}
	files, err := filepath.Glob("testdata/api/*.txt")
	must(t, err)
	for _, file := range files {
		if file != unreleased && released[file] == "" {
			t.Fatalf("%s is not frozen: add its SHA-256 to released", file)
		}
	}
	return lines
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

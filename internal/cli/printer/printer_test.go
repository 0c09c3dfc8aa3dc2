package printer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

// pieces is output that comes in arbitrary writes.
type pieces [][]byte

func (ps pieces) WriteTo(w io.Writer) (int64, error) {
	for _, p := range ps {
		if _, err := w.Write(p); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

var anyOutput = rapid.Custom(func(t *rapid.T) (ps pieces) {
	parts := rapid.SampledFrom([]string{"a", "\n", `"`, `\`, "\x00", "é", "€", "😀", "\ufffd", "\u2028", "\xff", "\xe2\x82"})
	rest := []byte(strings.Join(rapid.SliceOf(parts).Draw(t, "text"), ""))
	for len(rest) > 0 {
		n := rapid.IntRange(1, min(5, len(rest))).Draw(t, "size")
		ps, rest = append(ps, rest[:n]), rest[n:]
	}
	return ps
})

func TestJSONKeepsOutputHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		output := anyOutput.Draw(t, "output")
		var line bytes.Buffer
		buf := bufio.NewWriter(&line)
		if err := writeField(buf, "stdout", output); err != nil || buf.Flush() != nil {
			t.Fatal(err)
		}
		var got struct {
			Stdout string
			Raw    []byte `json:"stdout_base64"`
		}
		if err := json.Unmarshal([]byte(`{"task":1`+line.String()+"}"), &got); err != nil {
			t.Fatalf("%v in %s", err, &line)
		}
		want := bytes.Join(output, nil)
		if got.Stdout != string([]rune(string(want))) {
			t.Fatalf("got the text %q for %q", got.Stdout, want)
		}
		if utf8.Valid(want) && got.Raw != nil || !utf8.Valid(want) && !bytes.Equal(got.Raw, want) {
			t.Fatalf("got the bytes %q for %q", got.Raw, want)
		}
	})
}

func TestTagLeadsEachLineHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		output := anyOutput.Draw(t, "output")
		var got, want strings.Builder
		lines := lineWriter{to: bufio.NewWriter(&got), tag: []byte("tag\t")}
		if _, err := output.WriteTo(&lines); err != nil || lines.Close() != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(bytes.Join(output, nil)) {
			fmt.Fprintf(&want, "tag\t%s\n", bytes.TrimSuffix(line, []byte("\n")))
		}
		if got.String() != want.String() {
			t.Fatalf("got %q, want %q", &got, &want)
		}
	})
}

func TestKeepOrderHoldsManyResultsInLittleMemory(t *testing.T) {
	const count = 30_000
	path := filepath.Join(t.TempDir(), "out")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p := New(console.New(file, os.Stderr), &record.Run{Path: t.TempDir()}, Options{KeepOrder: true, JSON: true})
	give := func(index int) {
		if err := p.Print(executor.Result{Index: index, Number: index + 1}); err != nil {
			t.Fatal(err)
		}
	}
	order := rand.New(rand.NewPCG(1, 2)).Perm(count - 1)
	before := heapSize()
	for _, index := range order {
		give(index + 1)
	}
	if grown := heapSize() - before; grown > 16*count+2*shelfMemory {
		t.Errorf("%d waiting results take %d bytes", count, grown)
	}
	runtime.KeepAlive(order)
	give(0)

	out, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	number := 0
	for line := range bytes.Lines(out) {
		if number++; !bytes.HasPrefix(line, fmt.Appendf(nil, `{"task":%d,`, number)) {
			t.Fatalf("line %d is %s", number, line)
		}
	}
	if err := p.Close(); err != nil || number != count {
		t.Errorf("printed %d of %d results, with the error %v", number, count, err)
	}
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

package input

import (
	"bufio"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAdmitIsToldTheNumberOfTasks(t *testing.T) {
	numbers := func(text string) Source {
		source, err := Range(text)
		if err != nil {
			t.Fatal(err)
		}
		return source
	}
	huge, file := numbers("1-999999999999999"), Lines(writeFile(t, "list", "a\n\nb\nc\n"), false)
	_, paired, _ := Split([]string{":::", "a", "b", ":::+", "c", "d"}, nil)
	for name, c := range map[string]struct {
		sources       []Source
		perTask, want int
	}{
		"no source":           {nil, 0, 1},
		"steps":               {[]Source{numbers("0-100:10,5")}, 0, 12},
		"files":               {[]Source{file, Words("x", "y"), file}, 0, 18},
		"pairs":               {paired, 0, 2},
		"a short last task":   {[]Source{numbers("1-10")}, 3, 4},
		"an empty list":       {[]Source{huge, huge, Words()}, 0, 0},
		"a product overflows": {[]Source{huge, huge, huge}, 0, math.MaxInt},
		"a sum overflows":     {[]Source{numbers(strings.Repeat("1-999999999999999,", 20_000) + "1")}, 0, math.MaxInt / 2},
	} {
		got := 0
		admit := func(tasks int) error { got = tasks; return nil }
		if _, err := (Spec{Command: []string{"echo"}, Sources: c.sources, PerTask: c.perTask, Admit: admit}).Open(); err != nil || got != c.want {
			t.Errorf("%s: got %d, %v, want %d", name, got, err, c.want)
		}
	}
}

func TestOnlyWhatReachesTheCommandCountsAsArguments(t *testing.T) {
	paths := make([]string, 8000)
	for i := range paths {
		paths[i] = strings.Repeat("d", 1000) + "/f"
	}
	spec := Spec{Command: []string{"echo", "{/}"}, Sources: []Source{Words(paths...)}, PerTask: len(paths)}
	if tasks := mustTasks(t, spec); len(tasks) != 1 {
		t.Errorf("got %d tasks", len(tasks))
	}
	spec.Env = []string{"ALL={}"}
	wantRefusal(t, spec, "or one variable")
}

func TestRepeatedPlaceholdersCannotMakeAHugeTask(t *testing.T) {
	_, err := collect(Spec{Command: []string{"echo", strings.Repeat("{}", 1000)}, Sources: []Source{Words(strings.Repeat("x", 100_000))}})
	wantUsageError(t, err, "task 1 would exceed the limit of 64 MiB")
}

func TestALongLineIsSearchedOnce(t *testing.T) {
	const length = 10_000
	searched := 0
	lines := newLineReader(iotest.OneByteReader(strings.NewReader(strings.Repeat("x", length)+"\n")), "list",
		func(data []byte, atEOF bool) (int, []byte, error) {
			searched += len(data)
			return bufio.ScanLines(data, atEOF)
		})
	if line, err := lines.next(); len(line) != length || searched > 2*length {
		t.Errorf("got %d bytes and %v, after a search of %d", len(line), err, searched)
	}
}

// What is allocated stands in for time, which a test cannot rely on.
func TestWorkFollowsTheNumberOfPlaceholders(t *testing.T) {
	allocated := func(columns int) uint64 {
		names := make([]string, columns)
		for i := range names {
			names[i] = fmt.Sprint("c", i)
		}
		row := strings.Join(names, ",") + "\n"
		spec := Spec{
			Command: []string{"echo {" + strings.ToUpper(strings.Join(names, "} {{}} {")) + "}"}, Shell: true, PerTask: 2,
			Sources: []Source{Table(writeFile(t, "wide.csv", row+row+row))},
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustTasks(t, spec)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if narrow, wide := allocated(400), allocated(4000); wide > 20*narrow {
		t.Errorf("ten times the columns allocate %d bytes, against %d", wide, narrow)
	}
}

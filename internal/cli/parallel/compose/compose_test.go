package compose

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// open reads a line whose words are parted by spaces, with ␣ for a space in one. Options are --NAME or --NAME=VALUE.
func open(t *testing.T, line string, s Setting) (*Plan, error) {
	t.Helper()
	o, words := new(Options), strings.Split(line, " ")
	for i, w := range words {
		words[i] = strings.ReplaceAll(w, "␣", " ")
	}
	flags := o.Flags()
	for ; len(words) > 0 && strings.HasPrefix(words[0], "--"); words = words[1:] {
		name, value, _ := strings.Cut(words[0][2:], "=")
		i := slices.IndexFunc(flags, func(f Flag) bool { return slices.Contains(f.Names, name) })
		if err := flags[i].Set(value); err != nil {
			return nil, err
		}
	}
	p, err := o.Open(words, s)
	if err == nil {
		t.Cleanup(p.Close)
	}
	return p, err
}

func mustOpen(t *testing.T, line string, s Setting) *Plan {
	t.Helper()
	p, err := open(t, line, s)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func texts(p *Plan) (all []string, _ error) {
	for j, err := range p.Jobs() {
		if err != nil {
			return all, err
		}
		all = append(all, latebound.Fill(j.Text, 0, 7))
	}
	return all, nil
}

func TestTexts(t *testing.T) {
	for _, c := range [][3]string{ // the line, stdin, and the jobs
		{"e ::: a b ::: 1 2", "", "e a 1|e a 2|e b 1|e b 2"},
		{"e ::: a b c :::+ 1 2", "", "e a 1|e b 2"},
		{"--link e ::: a b c :::: -", "1\n2", "e a 1|e b 2|e c 1"},
		{"e ::: a ::: ::: b", "", "e a '' b"},
		{"e ::: :::", "x", ""},
		{"e", "a \n\nb\r\n\xff", "e 'a '|e ''|e 'b\r'|e '\xff'"},
		{"e", "a\x00b", `e 'a\0b'`},
		{"--r --E=end e", "a\n \nb\nend\nc", "e a|e b"},
		{"--0 e", "a\nb\x00it's\x00", "e 'a\nb'|e 'it'\"'\"'s'"},
		{`--d=\036\n e`, "a\x1e\nb", "e a|e b"},
		{"--L=2 e <{}>", "a \n\nb\nc\nd", "e <'a b'> <c>|e <d>"},
		{`--C=\s+ e {-1} {1} {4}`, "a\v\xa0 c", "e c a "},
		{"--header=: --C=, e {b.} {a} {c}", "a,b\r\n1, x.y\r\n", "e x 1 {c}"},
		{"--csv e", "a,\"b,\"\"c\"\"\n\nd\", é\r\n\n", "e a 'b,\"c\"\n\nd' ' é'|e ''"},
		{"--csv --C=; --header=: e {b}", "a;b\n1;\"2;3\"", "e '2;3'"},
		{"e {.} {/} {//} {/.} {#} {%} ::: a.b/c.d.e", "", "e a.b/c.d c.d.e a.b c.d 1 7"},
		{"--I=@ e @ {} {1} ::: a", "", "e a {} {1}"},
		{"--plus e {+/} {+.} {..} {/...} {+..} {##} ::: d/a.b.c.d", "", "e d d d/a.b a c.d 1"},
		{`--plus e {#.*a} {##.*a} {%a.*} {%%a.*} {//a/$1} {^^[ab]} {:1:2} ::: banana`, "", "e nana '' banan b 'b$1n$1n$1' BAnAnA an"},
		{"--plus e {//./-} {2:-x} ::: é ::: 0", "", "e -- - x"},
		{"--plus e {#} {choose_k} ::: a b c ::: a b c", "", "e 2 a b|e 3 a c|e 6 b c"},
		{"--plus e {uniq} ::: a b ::: a b", "", "e a b|e b a"},
		{"{} x ::: a␣b", "", "a b x"},
		{"v={} x ::: a␣b", "", "v='a b' x"},
		{"--q e a␣{} ; {%} ::: '", "", `e 'a '"'" ';' 7`},
		{"--n=2 e <{}> ::: a b c", "", "e <a b>|e <c>"},
		{"--N=0 e ::: a b", "", "e |e "},
		{"--X e x␣<{}>␣y ::: a b c", "", "e x <a> <b> y|e x <c> y"},
		{"--xargs --s=8 e ::: 1 2 3 4 5", "", "e 1 2 3|e 4 5"},
		{"--m --s=8 e ::: 1 2 3 4 5", "", "e 1 2 3|e 4|e 5"},
	} {
		p := mustOpen(t, c[0], Setting{Stdin: strings.NewReader(c[1]), Slots: 2})
		n, countErr := p.Count()
		got, err := texts(p)
		if err != nil || countErr != nil || strings.Join(got, "|") != c[2] || n != len(got) {
			t.Errorf("%s\ngot  %q, counted as %d (%v, %v)\nwant %q", c[0], strings.Join(got, "|"), n, err, countErr, c[2])
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{ // the line, stdin, and what the message says
		{"e {=␣s/a/b/␣=}", "", "runs no Perl"},
		{"--filter=1 e", "", "runs no Perl: filter the inputs"},
		{"--I= e", "", "the word is empty"},
		{"--n=2.5 e", "", "not a count"},
		{`--d=\x41 e`, "", "the escape"},
		{"--C=| e", "", "where there is nothing"},
		{"--C=(,) e", "", "captures"},
		{"--C=(?<=a), e", "", "(?"},
		{`--C=\h e`, "", `it has \h`},
		{"--C=,++ e", "", "repetition"},
		{`--csv --C=\t e`, "", "the one character"},
		{"--csv e", "a,b\"c\nd", "not a row of CSV"},
		{"--plus e {#*/}", "", "regular expression"},
		{"--plus e {host}", "", "remote hosts"},
		{"--plus --0 e {%a}", "a\n", "--trim r"},
		{"--plus --X e {##}", "", "-n or -N"},
		{"--header=: e {a+b}", "a+b", "such as {1}"},
		{"--a=- e :::+ a", "", "pairs the wrong sources"},
		{"--link e ::: a :::", "", "empty source"},
		{"--X e {}\nf", "", "line break"},
		{"--s=5 e ::: abc", "", "-s 5"},
		{"e :::: - -", "", "more than one source"},
		{"e :::: /no/such", "", "/no/such: no such file"},
		{"e :::: .", "", "is a directory"},
		{"e", strings.Repeat("x", 200_000), "the system allows"},
		{"e", strings.Repeat("x", maxLine+2), "more than 1 MiB"},
		{"--L=1 e", strings.Repeat("x \n", maxLine), "more than 1 MiB"},
	} {
		p, err := open(t, c[0], Setting{Stdin: strings.NewReader(c[1]), Room: 131071})
		if err == nil {
			_, err = texts(p)
		}
		if !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
}

func TestOtherTemplates(t *testing.T) {
	const template = "{x/}-{0#}-{0%}"
	p := mustOpen(t, "--plus --header=: e ::: x d/a␣b 2 3 4 5 6 7 8 9 10", Setting{Slots: 12, Templates: []string{template}})
	for j := range p.Jobs() {
		got := latebound.Fill(j.Expand(template, false)+" "+j.Expand(template, true), 0, 3)
		if want := "a b-01-03 'a b'-01-03"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		break
	}
}

func TestTotalLeavesAFileToBeRead(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("f", []byte("skipped\nname\n1\n2\n3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	p := mustOpen(t, "--skip-first-line --header=: --n=2 e :::: f", Setting{})
	n, known := p.Total()
	if got, _ := texts(p); n != 2 || !known || !slices.Equal(got, []string{"e 1 2", "e 3"}) {
		t.Errorf("got %q, and a total of %d, %v", got, n, known)
	}
}

func TestShuffleKeepsPairs(t *testing.T) {
	list := strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz", ""), " ")
	want, _ := texts(mustOpen(t, "e ::: "+list+" :::+ "+list, Setting{}))
	got, _ := texts(mustOpen(t, "--shuf e ::: "+list+" :::+ "+list, Setting{}))
	if slices.Equal(got, want) || !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got %q", got)
	}
}

func TestAJobComesBeforeTheNextInput(t *testing.T) {
	r, w := io.Pipe()
	go fmt.Fprint(w, "a\nb\n")
	p := mustOpen(t, "--n=2 e :::: - :::+ 1 2 3", Setting{Stdin: r})
	if _, known := p.Total(); known {
		t.Error("the total of an open pipe is known")
	}
	for j := range p.Jobs() {
		if j.Text != "e a 1 b 2" {
			t.Errorf("got %q", j.Text)
		}
		break
	}
}

type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) { return copy(p, "some/input\n"), nil }

func TestStdinIsNotKept(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	for _, line := range []string{"e", "--X e {/} {.}"} {
		before, inputs := heap(), 0
		for j, err := range mustOpen(t, line, Setting{Stdin: endlessLines{}, Slots: 2}).Jobs() {
			if err != nil || len(j.Text) >= fullLine {
				t.Fatalf("%s: %d bytes, %v", line, len(j.Text), err)
			}
			if inputs += len(j.Inputs); inputs > 100_000 {
				if grown := heap() - before; grown > 1<<20 {
					t.Errorf("%s: the heap has grown by %d bytes", line, grown)
				}
				break
			}
		}
	}
}

func TestTheShellReadsBackAnyInput(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stdin []byte
	for range 500 {
		for range random.IntN(6) {
			stdin = append(stdin, []byte{'\'', '\'', '"', byte(1 + random.IntN(255))}[random.IntN(4)])
		}
		stdin = append(stdin, 0)
	}
	for _, line := range []string{`--0 --xargs printf '%s\0'`, `--0 --xargs --q printf %s\0`} {
		jobs, err := texts(mustOpen(t, line, Setting{Stdin: strings.NewReader(string(stdin))}))
		if err != nil {
			t.Fatal(err)
		}
		if out, err := exec.Command("bash", "-c", jobs[0]).Output(); err != nil || string(out) != string(stdin) {
			t.Errorf("%s: got %q, %v", line, out, err)
		}
	}
}

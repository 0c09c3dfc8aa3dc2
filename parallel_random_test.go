package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobfan/jobfan/internal/text/escape"
)

var (
	parallelSeeds = flag.Int("parallel.seeds", 24, "how many random command lines TestParallelAtRandom tries")
	parallelFirst = flag.Int("parallel.first", 1, "the seed of the first of them")
)

// TestParallelAtRandom makes up command lines with awkward inputs. Each must give
// GNU parallel's stdout, files and exit status, or be refused for something that is named.
func TestParallelAtRandom(t *testing.T) {
	t.Parallel()
	here := parallelStandIn(t)
	var compared, refused atomic.Int32
	t.Cleanup(func() {
		t.Logf("%d compared, %d refused", compared.Load(), refused.Load())
		if *parallelSeeds >= 20 && refused.Load() > compared.Load()/2 {
			t.Error("too many lines are refused for the rest to show much")
		}
	})
	for seed := *parallelFirst; seed < *parallelFirst+*parallelSeeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			line := randomParallelLine(seed)
			got, ours := runLine(t, line, here+":")
			if got.Status == 255 && strings.Contains(ours, " not supported") {
				refused.Add(1)
				return
			}
			want, theirs := runWithGNU(t, line, here)
			if want.Status == 255 && strings.Contains(theirs, "too long") && strings.Contains(ours, "allows fewer") {
				got.Stdout, got.Files = want.Stdout, want.Files // both stop at that input, and how far the jobs before it get is chance
			}
			if strings.Contains(theirs, "Cannot write to") && strings.Contains(theirs, "\ndir/") {
				t.Skip("GNU parallel cannot make a directory for results with a line break in its name")
			}
			if strings.Contains(theirs, " in regex; marked by") {
				t.Skip("GNU parallel has crashed on a header's name, which it reads as a regular expression")
			}
			wantSame(t, line, want, got, theirs, ours)
			compared.Add(1)
		})
	}
}

// A lineMaker gathers the parts of a random command line.
type lineMaker struct {
	*rand.Rand
	before, flags []string
	// end ends an input, and separators may stand between its columns.
	end        string
	separators []string
	// holes are the replacement strings to choose from.
	holes  []string
	header bool
}

func (m *lineMaker) oneIn(n int) bool           { return m.IntN(n) == 0 }
func (m *lineMaker) pick(from ...string) string { return from[m.IntN(len(from))] }

// maybe adds one of the choices, once in n times, and returns it. Their words are split at spaces.
func (m *lineMaker) maybe(n int, choices ...string) string {
	if !m.oneIn(n) {
		return ""
	}
	choice := m.pick(choices...)
	m.flags = append(m.flags, strings.Split(choice, " ")...)
	return choice
}

func randomParallelLine(seed int) string {
	m := &lineMaker{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), end: "\n", flags: []string{"-k"}}
	m.holes = strings.Fields("{} {} {} {.} {/} {//} {/.} {#} {1} {2} {3} {-1} {-2} {1.} {2/} {-1//} {1/.} {0}")
	m.chooseFlags()
	// A command that inputs could break into is only printed.
	runs, after := m.oneIn(3), ""
	command := []string{"printf", "[%s]"}
	if runs {
		if !slices.Contains(m.flags, "-N0") && !slices.Contains(m.flags, "-n0") { // GNU parallel's jobs would share a directory
			if m.maybe(4, "--results res", "--results res/{#}.{/}", "--workdir w{#}") == "--results res" {
				m.flags = append(m.flags, "-j1") // or equal inputs would race for one directory
			}
		}
		m.maybe(6, "-v", "--line-buffer")
		if m.maybe(2, "--joblog log") != "" {
			after = "; status=$?; cut -f1,7- log | sort; rm -f log; exit $status"
		}
	} else {
		m.flags = append(m.flags, "--dry-run")
		command = []string{m.pick("e", "e", "e", "e", "e -x", "v="+m.pick(m.holes...), m.word(true))}[:min(1, m.IntN(12))]
	}
	for n := m.IntN(4); n > 0 && len(command) > 0; n-- {
		command = append(command, m.word(!runs))
	}
	if m.maybe(6, "--tag", "--tagstring") == "--tagstring" {
		// With several sources, GNU parallel may tag a job with a later one's number.
		m.flags = append(m.flags, strings.NewReplacer("{#}", "#", "{0#}", "#", "@@", "@").Replace(m.word(true)))
	}
	command = append(command, m.sources()...)
	words := append(m.flags, command...)
	for i, w := range words {
		words[i] = escape.ShellWord(w)
	}
	return strings.Join(m.before, "") + "parallel " + strings.Join(words, " ") + " < in" + after
}

func (m *lineMaker) chooseFlags() {
	if m.maybe(1, "-j1", "-j2", "-j3") == "-j1" {
		m.holes = append(m.holes, "{%}")
	}
	if choice := m.maybe(3, "-0", "--null", "-d ,", `-d \t`, "--delimiter=::", `-d \0`); choice != "" {
		m.end = map[string]string{"-d ,": ",", `-d \t`: "\t", "--delimiter=::": "::"}[choice]
		if m.end == "" {
			m.end = "\x00"
		}
	}
	if m.maybe(3, "--colsep ;", `-C \t`, `-C \s+`, `--colsep [;:]`, `-C \|`, `-C ;+|-`, `-C \W`, `-C [^a-z.]`) != "" {
		m.separators = []string{";", ";", "\t", " ", "|", " ; "}
	}
	if m.maybe(5, "--header :", "--header :", "--header :", "--header 1", "--header 0") != "" {
		m.header, m.separators = true, append(m.separators, "\t")
		m.holes = append(m.holes, "{id}", "{id}", "{path}", "{path.}", "{path/}", "{id//}", "{n/.}", "{f1}")
	}
	if m.maybe(3, "--plus") != "" {
		m.holes = append(m.holes, strings.Fields(`{+/} {+.} {..} {...} {/..} {/...} {+..} {+...} {##} {0#} {:-x} {:2} {:1:3} {#a} {#.*/} {##.*/}
			{%.gz} {%\..*} {%%\..*} {/a/b} {//a/} {//\W/_} {/#./x} {/%z/y} {^a} {^^[a-c]} {,B} {,,\w} {2:-d} {1%b} {-1/b/c} {2..} {1+.} {//./-} {#\s+} {%%\S} {#a|b}`)...)
	}
	if renamed := m.maybe(6, "-I @@", "-I {x}", "--er ,,", "--bnr @@", "--dnr @@", "--bner @@", "--seqreplace @@", "--replace=@@"); renamed != "" {
		m.holes = append(m.holes, "@@", "@@", "@@", "{x}", "{1x}", ",,")
	}
	m.maybe(3, "-n1", "-n2", "-n3", "-N1", "-N2", "-N3", "-N0", "-n0", "-L1", "-L2", "-l1", "--max-lines=2", "-L2 -n3")
	m.maybe(4, "-m", "-X", "-X", "--xargs")
	m.maybe(12, "-s 30", "-s 50", "--max-chars 80", "-x -s 40")
	m.maybe(6, "-q")
	m.maybe(6, "-r")
	m.maybe(7, "--link", "--xapply")
	m.maybe(7, "--trim l", "--trim r", "--trim lr", "--trim n")
	m.maybe(10, "-E b", "--eof=ab")
	m.maybe(10, "--skip-first-line")
}

// word returns a word for the command. Only a wild one has what means something to the shell.
func (m *lineMaker) word(wild bool) (word string) {
	texts := []string{"", "", "", "", "x", "d/", ".y", " ", "=", "-"}
	if wild {
		texts = append(texts, "'", `"`, ";", " | ", "$", "{", "}", "  z ", `\`, "é")
	}
	for range 1 + m.IntN(2) {
		word += m.pick(texts...) + m.pick(m.pick(m.holes...), m.pick(m.holes...), m.pick(m.holes...), "w")
	}
	return strings.TrimLeft(word, "-") + m.pick(texts...)
}

func (m *lineMaker) value() (value string) {
	for range m.IntN(4) {
		value += m.pick("a", "b", "B", "0", "ab", "dir/", "/", ".", ".gz", "c.tar.gz", "../", "x.d/", m.pick(
			" ", " ", "\t", "\n", "\r", "\v", "'", "''", `"`, `\`, "$x", "*", "~", "#", "{}", "{#}", "-n", "é", "\xff", "\xa0", "\x85", ",", "=", "+", "%s", "!", "&",
		), m.pick(" ", "'", "a b", "\n"))
	}
	return value
}

func (m *lineMaker) list(most int) (lines []string) {
	row := func(cell func() string) string {
		parts := []string{cell()}
		for n := m.IntN(3); n > 0 && m.separators != nil; n-- {
			parts = append(parts, m.pick(m.separators...), cell())
		}
		return strings.Join(parts, "")
	}
	if m.header && slices.Contains(m.flags, "--skip-first-line") { // only the first source skips it, so the others get awkward names
		lines = append(lines, row(m.value))
	}
	if m.header {
		lines = append(lines, row(func() string { return m.pick("id", "path", "n") }))
	}
	for n := max(m.IntN(most+1), m.IntN(most+1)); n > 0; n-- {
		lines = append(lines, row(m.value))
	}
	return lines
}

// file has the line write a list, which may lack its last end.
func (m *lineMaker) file(name string, most int) string {
	var format strings.Builder
	for _, c := range []byte(strings.Join(m.list(most), m.end) + m.pick(m.end, m.end, "")) {
		if c < ' ' || c > '~' || strings.IndexByte(`%\'`, c) >= 0 {
			fmt.Fprintf(&format, `\%03o`, c)
		} else {
			format.WriteByte(c)
		}
	}
	m.before = append(m.before, fmt.Sprintf("printf -- '%s' > %s; ", &format, name))
	return name
}

func (m *lineMaker) sources() (words []string) {
	n := max(0, m.IntN(5)-1)
	most := []int{6, 6, 3, 2}[n]
	m.file("in", most)
	stdin := "-"
	for i := range n {
		name, plus := "f"+strconv.Itoa(i), m.pick("", "", "+")
		switch {
		case i == 0 && m.oneIn(8):
			m.flags = append(m.flags, "-a", m.file(name, most))
		case m.oneIn(4):
			words = append(words, "::::"+plus, m.file(name, most))
		case stdin != "" && m.oneIn(8):
			words, stdin = append(words, "::::"+plus, stdin), ""
		default:
			words = append(append(words, ":::"+plus), m.list(most)...)
		}
	}
	return words
}

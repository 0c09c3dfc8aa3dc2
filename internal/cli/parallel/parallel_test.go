package parallel

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobfan/jobfan/internal/text/options"
)

func randomText(r *rand.Rand, pieces ...string) string {
	var b strings.Builder
	for range r.IntN(6) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func TestAnyLineIsReadOrRefused(t *testing.T) {
	r, own := rand.New(rand.NewPCG(1, 2)), options.New(flag.NewFlagSet("", flag.ContinueOnError))
	for range 500 {
		args := []string{"--plain"}
		for range r.IntN(4) {
			args = append(args, randomText(r, "-", "--", "k", "j", "l", "s", "0", "1", ".", "%", "=", ",", "halt", "now", "memfree", "termseq", "TERM", "timeout", "é"))
		}
		if l, err := Parse(args, own); err == nil && !slices.Equal(l.Words, args[len(args)-len(l.Words):]) {
			t.Errorf("%q: the command is %q", args, l.Words)
		}
	}
}

func TestQuotedWordsAreSplitBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var words, quoted []string
		for range r.IntN(4) {
			word := randomText(r, " ", "a", `"`, "'", `\`, "\n", "$x", "#", "\xff")
			words, quoted = append(words, word), append(quoted, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word)+`"`)
		}
		if got, err := splitWords(strings.Join(quoted, " \n")); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%q gave %q, %v", words, got, err)
		}
	}
}

func TestLogIsReadBackHoweverItWasSaved(t *testing.T) {
	r, path := rand.New(rand.NewPCG(5, 6)), filepath.Join(t.TempDir(), "log")
	for range 100 {
		j := job{Seq: 1 + r.IntN(99), Host: ":", Exit: r.IntN(2), Signal: r.IntN(2), Text: []byte(randomText(r, "\t", "\n", " ", "a", "\xff"))}
		text := logHeader + j.logLine(0)
		for _, saved := range []string{text, "\ufeff" + text + "\n", strings.ReplaceAll(text, "\n", "\r\n")} {
			if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			want := logged{}
			if j.Exit+j.Signal > 0 {
				want = logged{true, string(j.Text)}
			}
			if got, err := readLog(path, true); err != nil || len(got) != 1 || got[j.Seq] != want {
				t.Fatalf("%q gave %v, %v", saved, got, err)
			}
		}
	}
}

func TestSlotsFollowTheCPUs(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "3": 3, "+1": 7, "-2": 4, "-9": 1, "50%": 3, "75%": 5, "1%": 1} {
		if got, _, err := slots(text, 6); got != want || err != nil {
			t.Errorf("-j %s gave %d, %v; want %d", text, got, err, want)
		}
	}
}

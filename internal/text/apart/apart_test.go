package apart_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/text/apart"
)

func rowsOf(text string) (rows [][]string) {
	for row := range strings.SplitSeq(text, ";") {
		rows = append(rows, strings.Split(row, "|"))
	}
	return rows
}

func texts(rule apart.Rule, rows [][]string) (all []string) {
	for _, row := range rows {
		all = append(all, rule.Text(row))
	}
	return all
}

func TestWhatIsKept(t *testing.T) {
	long := strings.Repeat("x", 50)
	for rows, want := range map[string]string{
		"data/s1.fq;data/s2.fq":           "s1.fq;s2.fq",
		"data/A/reads.fq;data/B/reads.fq": "A;B",
		"data/A/;data/B/":                 "A;B",
		"/data/A/A.fq;/data/B/B.fq":       "A.fq;B.fq",
		"a/x.fq;a/y.fq;b/x.fq":            "a/x.fq;a/y.fq;b/x.fq",
		"a/b;a/b/c":                       "b;c",
		"d/my file 1;d/my file 2":         "my file 1;my file 2",
		"sample_1;sample_10":              "sample_1;sample_10",
		"gzip -9 a -v;gzip -9 b -v":       "a;b",
		"data/A/reads.fq":                 "reads.fq",
		"x|1;x|1":                         "x;x",
		"liver|30;lung|40":                "liver;lung",
		"hg38|liver|1;hg38|lung|2":        "liver;lung",
		"wt|a;wt|b;ko|c":                  "a;b;c",
		"a|1|p;a|2|q;b|1|r":               "a 1;a 2;b 1",
		"a|;|a;a|a":                       "a -;- a;a a",
		"a|b|c;d|e|f;g":                   "a;d;g",
		long + "1|7;" + long + "2|8":      "7;8",
	} {
		if got := strings.Join(texts(apart.Learn(rowsOf(rows), true), rowsOf(rows)), ";"); got != want {
			t.Errorf("%s: got %s, want %s", rows, got, want)
		}
	}
}

func TestARuleFromASampleKeepsWhatIsNew(t *testing.T) {
	rule := apart.Learn(rowsOf("hg38|d/a/1.fq|x;hg38|d/b/2.fq|y"), false)
	got := texts(rule, rowsOf("hg38|d/c/1.fq|z;hg38|e/a/1.fq|z;mm10|d/a/1.fq|z"))
	if want := []string{"c/1.fq", "e/a/1.fq", "mm10 a/1.fq"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRowsThatDifferGetTextsThatDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`[ab/]{1,6}`)
		width := rapid.IntRange(1, 3).Draw(t, "width")
		rows := rapid.SliceOfNDistinct(rapid.SliceOfN(cell, width, width), 1, 8, func(row []string) string { return fmt.Sprint(row) }).Draw(t, "rows")
		got := texts(apart.Learn(rows, true), rows)
		if slices.Contains(got, "") || len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(rows) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAnyTextIsCutWithinItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOfN(rapid.StringMatching(`[a /]{0,5}`), 1, 1), 1, 5).Draw(t, "rows")
		for i, text := range texts(apart.Learn(rows, rapid.Bool().Draw(t, "whole")), rows) {
			if rows[i][0] != "" && !strings.Contains(rows[i][0], text) {
				t.Fatalf("got %q of %q", text, rows[i])
			}
		}
	})
}

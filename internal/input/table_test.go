package input

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/tables/[a-z]*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no tables: %v", err)
	}
	for _, path := range paths {
		spec := Spec{Command: []string{"e", "{sample}", "{read file}", "{read_file.}", "{Count}"}, Sources: []Source{Table(path)}}
		if got, want := show(mustTasks(t, spec)), "007|café.fq|café|1;B2|b, c.fq|b, c|2"; got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestTables(t *testing.T) {
	for _, c := range []struct{ name, content, words, want, warning string }{
		{"whole rows", "a,b\n1,2\n", "{} {1} x{}", "1|2|1|2|x1 2", ""},
		{"appended", "a;b\n1,5;2\n", "", "1,5|2", ""},
		{"other braces", "a\n1\n", "{a} {$1} ${a} {{a}} {{print}} {2} {a,b}", "1|{$1}|${a}|{a}|{print}|{2}|{a,b}", ""},
		{"odd names", "#id,No.,w(kg),2020,n,N\n1,2,3,4,5,6\n", "{id} {no.} {w(kg)} {2020} {n} {N}", "1|2|3|4|5|6", ""},
		{"case in any script", "STRASSE,ΜΈΓΕΘΟΣ,Cafe\u0301\n1,2,3\n", "{straße} {μέγεθος} {CAFÉ}", "1|2|3", ""},
		{"quotes", "a,b\r\n\"x\r\n\r\n\"\"y\"\"\",\" z \"\r\n5\" disk, \"\" \r\n", "{a} {b}", "x\r\n\r\n\"y\"| z ;5\" disk|", "line 5 has an empty cell"},
		{"total", "a,b,c\nx,1,\n,1,\n", "{a}", "x;", "line 3 has an empty cell for a placeholder"},
		{"empty cells", "a\tb\tc\n\t\t3\n1\t\t\n", "{}", "||3;1||", ""},
		{"unnamed index", ",a\n0,x\n", "{}", "0|x", ""},
		{"commas.tsv", "a\nx, y\n", "{a}", "x, y", ""},
		{"separator line", "sep=|\na|b\n1,5|2\n", "{a}", "1,5", ""},
		{"one column", "a\n1\n2\n", "{}", "1;2", ""},
		{"title", "[Data]\n\na,b\n1,2\n", "{}", "1|2", "line 3 is taken as the header"},
		{"title that is a name", "A\na;b\n1;2\n", "{a}", "1", "line 2 is taken as the header"},
		{"two headers", "In,,Out\na,b,c\n1,2,3\n", "{c}", "3", "line 2 is taken as the header"},
		{"repeated header", "a,b\n1,2\na,b\n", "{a}", "1;a", "line 3 repeats the header"},
		{"no-break space", "a\n\u00a0x\u00a0y\n", "{a}", "x\u00a0y", "line 2 has a no-break space"},
		{"Windows-1252", "a\n\x80\n\xe9\n", "{a}", "€;é", "Windows-1252"},
		{"unmarked UTF-16", "a\x00\n\x00\xe9\x00", "{a}", "é", ""},
		{"header only", "a,b\n", "{a}", "", ""},
		{"empty", "", "{a}", "", ""},
		{"JSON values", `{"a":1.50,"b":9007199254740993,"c":{"x": [1]},"d":null,"e":true,"f":" \ufffd"}`, "{}", "1.50|9007199254740993|{\"x\": [1]}||true| \ufffd", ""},
		{"unused JSON keys", "{\"a\":1,\"b\":2}\n{\"c\":3,\"a\":4}", "{a}", "1;4", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var warnings []string
			spec := line(t, "e "+c.words)
			spec.Sources, spec.Warn = []Source{Table(writeFile(t, c.name, c.content))}, func(m string) { warnings = append(warnings, m) }
			if got := show(mustTasks(t, spec)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if len(warnings) != min(len(c.warning), 1) || !strings.Contains(strings.Join(warnings, ""), c.warning) {
				t.Errorf("got the warnings %q, want %q", warnings, c.warning)
			}
		})
	}
}

func TestTableAmongOtherSources(t *testing.T) {
	x, y := Table(writeFile(t, "x.csv", "a,b\n1,2\n3,4\n")), Table(writeFile(t, "y.csv", "Title\nb,c\n5,6\n"))
	spec := Spec{Command: []string{"e", "{c}", "{a}", "{1}", "{2}"}, Sources: []Source{Words("w"), x, y}}
	if got, want := show(mustTasks(t, spec)), "6|1|w|1|2;6|3|w|3|4"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	spec.Command = []string{"e", "{b}"}
	wantRefusal(t, spec, "{b} could be")
}

func TestBadTablesAreRefusedBeforeAnyTask(t *testing.T) {
	for _, c := range []struct{ content, word, want string }{
		{"Title\na,b\n1,2\n", "{c}", `has "a", "b"; for the text itself write {{c}}`},
		{"a,b\n1,2\n", "{a b}", "names no column"},
		{"a,b\n1,2\n3\n", "{a}", `line 3 ("3") does not fit the header on line 1, which has 2 columns, not 1`},
		{"a,b\n1,2,3\n4,5,6\n", "{}", "line 2 (\"1,2,3\") does not fit"},
		{"a,b,\n\"x\ny\",2,\n1,2,3\n", "{a}", "line 4 (\"1,2,3\") does not fit"},
		{"In,,Out\na,b,c\n1,2,3\n", "{}", "line 1 has columns with no name"},
		{"\na,b,a\n1,2,3\n", "{b}", `line 2 has two columns named "a"`},
		{"Id,ID\n1,2\n", "{id}", "could be"},
		{"a,b\n1,\"2\n3,4\n", "{a}", "line 2 opens a quote that is never closed"},
		{"a,b\n1,\"2\" x\n", "{a}", `line 2 has " x" after the closing quote`},
		{"a,b\n1,\"" + strings.Repeat("xxxxxxx\n", maxLine/4), "{a}", "line 2 opens a quote that is not closed within the limit"},
		{strings.Repeat("a,", maxColumns+1), "{}", "limit of 16384 columns"},
		{"a,b\n1,\x00\n", "{a}", "line 2 holds a NUL"},
		{"PK\x03\x04\x14\x00", "{a}", "save it again as .xlsx or CSV"},
		{"\x1f\x8b\x08", "{a}", "zcat"},
		{"[\n{\"a\":1}\n]", "{a}", "jq -c '.[]'"},
		{"{\n\"a\":1\n}", "{a}", "put each on one line"},
		{"{\"a\":1}\n{\"a\":2},", "{a}", "follows its closing brace"},
		{"{\"a\":1}\n{\"a\":NaN}", "{a}", "line 2 (\"{\\\"a\\\":NaN}\") is not one whole JSON object"},
		{"{\"a\":1}\nnull", "{a}", "object: remove it"},
		{"{\"a\":1}\n{\"b\":1}", "{a}", `line 2 has no key "a"`},
		{"{\"a\":1}\n{\"a\":1,\"a\":2}", "{a}", "line 2 has two columns"},
		{"{\"a\":1,\"b\":1}\n{\"a\":1,\"b\":1,\"c\":1}", "{}", "line 2 has more keys"},
		{`{"a":"\u0000"}`, "{a}", "holds a NUL"},
		{`{"a":"caf\udce9"}`, "{a}", "not a character"},
	} {
		t.Run(c.want, func(t *testing.T) {
			wantRefusal(t, Spec{Command: []string{"e", c.word}, Sources: []Source{Table(writeFile(t, "t", c.content))}}, c.want)
		})
	}
}

func TestTableReadsWhatACSVWriterWrote(t *testing.T) {
	path := writeFile(t, "t", "")
	cell := rapid.StringMatching(`([a-zé0"',;{][a-z"',;\t\n ]{0,6}[a-z",;])?`)
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.SliceOfN(cell, 3, 3), 0, 5).Draw(t, "rows")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "CRLF")
		if err := w.WriteAll(append([][]string{{"x", "y", "z"}}, rows...)); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		var got [][]string
		for _, task := range mustTasks(t, Spec{Command: []string{"e"}, Sources: []Source{Table(path)}}) {
			got = append(got, task.Labels)
		}
		want := slices.DeleteFunc(rows, func(row []string) bool { return strings.Join(row, "") == "" })
		for _, row := range want {
			for i := range row {
				if w.UseCRLF { // it changes those in cells too
					row[i] = strings.ReplaceAll(row[i], "\n", "\r\n")
				}
			}
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("read %q as %q", text.String(), got)
		}
	})
}

func TestObjectIsCutIntoItsMembers(t *testing.T) {
	text, space := rapid.StringMatching(`[aé"\\{}\[\]:, \n<]{0,6}`), rapid.SampledFrom([]string{"", " ", "\t "})
	rapid.Check(t, func(t *rapid.T) {
		quote := func(s string) string {
			quoted, _ := json.Marshal(s)
			return string(quoted)
		}
		pad := func(s string) string { return space.Draw(t, "before") + s + space.Draw(t, "after") }
		keys := rapid.SliceOfN(text, 0, 4).Draw(t, "keys")
		var values, members []string
		for _, key := range keys {
			value := text.Draw(t, "value")
			raw := quote(value)
			if rapid.Bool().Draw(t, "nested") {
				raw = fmt.Sprintf("[%s,{%s:%[1]s},-1e3,[]]", pad(raw), quote(key))
				value = raw
			}
			values, members = append(values, value), append(members, pad(quote(key))+":"+pad(raw))
		}
		line := "{" + pad(strings.Join(members, ",")) + "}"
		var o object
		if err := o.parse(line); err != nil || !slices.Equal(o.keys, keys) || !slices.Equal(o.values, values) {
			t.Fatalf("%s gives %q and %q with error %v", line, o.keys, o.values, err)
		}
	})
}

// BenchmarkTable makes the tasks of 10,000 rows.
func BenchmarkTable(b *testing.B) {
	const first = `{"sample": "s", "file": "f", "count": 0, "ok": true, "note": "caf\u00e9"}`
	for _, c := range []struct{ name, header, row string }{
		{"CSV", "sample,file,count,ok,note", "s%d,data/reads_%[1]d.fq,%[1]d,true,none"},
		{"JSON", first, `{"sample": "s%d", "file": "data/reads_%[1]d.fq", "count": %[1]d, "ok": true, "note": "none"}`},
		{"JSON in another order", first, `{"file": "data/reads_%d.fq", "sample": "s%[1]d", "count": %[1]d, "ok": true, "note": "none"}`},
	} {
		lines := []string{c.header}
		for i := range 10_000 {
			lines = append(lines, fmt.Sprintf(c.row, i))
		}
		path := writeFile(b, "t", strings.Join(lines, "\n"))
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				mustTasks(b, Spec{Command: []string{"e", "{sample}", "{file}"}, Sources: []Source{Table(path)}})
			}
		})
	}
}

func TestAnyTableIsReadOrRefusedAtOnce(t *testing.T) {
	path := writeFile(t, "t", "")
	fragments := []string{"a", "b", ",", ";", "\t", `"`, " ", "\n", "\r", "sep=", "{", "}", `{"a":1}`, "[", "\xff", "\xfe", "\x00", "#", "\n#", "\n[a]\n", "\n[b],\n"}
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Join(rapid.SliceOf(rapid.SampledFrom(fragments)).Draw(t, "content"), "")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		word := rapid.SampledFrom([]string{"{}", "{a}", "{1}"}).Draw(t, "word")
		how := rapid.SampledFrom([]Reading{{}, comment("#"), comment(""), inSection("a"), {NoHeader: true}}).Draw(t, "how")
		tasks, err := Spec{Command: []string{"e", word}, Sources: []Source{Table(path)}, Reading: how}.Open()
		if err != nil {
			return
		}
		for task, err := range tasks {
			if err != nil || len(task.Args) < 2 || strings.Contains(strings.Join(task.Args, ""), "\x00") {
				t.Fatalf("%q passed Open and gave %q, %v", content, task.Args, err)
			}
		}
	})
}

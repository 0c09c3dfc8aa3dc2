package input

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// A readingCase is a table, and the tasks or the refusal that it gives.
type readingCase struct {
	name, content string
	how           Reading
	words, want   string
	// refusal is a part of the error, and warnings has a part of each.
	refusal  string
	warnings []string
}

func (c readingCase) check(t *testing.T, path string) {
	t.Helper()
	var warnings []string
	spec := line(t, strings.TrimSpace("e "+c.words))
	spec.Sources, spec.Reading = append([]Source{Table(path)}, spec.Sources...), c.how
	spec.Warn = func(m string) { warnings = append(warnings, m) }
	if c.refusal != "" {
		wantRefusal(t, spec, c.refusal)
		return
	}
	if got := show(mustTasks(t, spec)); got != c.want {
		t.Errorf("got %.300q, want %q", got, c.want)
	}
	same := len(warnings) == len(c.warnings)
	for i := 0; same && i < len(warnings); i++ {
		same = strings.Contains(warnings[i], c.warnings[i])
	}
	if !same {
		t.Errorf("got the warnings %q, want %q", warnings, c.warnings)
	}
}

func checkReading(t *testing.T, cases []readingCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.check(t, writeFile(t, "t.csv", c.content)) })
	}
}

func comment(sign string) Reading     { return Reading{Comment: &sign} }
func inSection(name string) Reading   { return Reading{Sections: []string{name}} }
func warned(parts ...string) []string { return parts }

func TestComments(t *testing.T) {
	vcf := "##fileformat=VCFv4.2\n##INFO=<ID=DP,Description=\"Depth, \"raw\"\">\n" + strings.Repeat("##contig=<ID=c,length=1>\n", 5000) +
		"#CHROM\tPOS\tID\n1\t10\ta,b\n2\t20\t.\n"
	checkReading(t, []readingCase{
		{name: "a full row", content: "a,b\n1,2\n#3,4\n", words: "{a}", want: "1;#3", warnings: warned("line 3 starts with #, but is a full row")},
		{name: "skipped", content: "a,b\n1,2\n#3,4\n \t#5,6\n\"#7\",8\n", how: comment("#"), words: "{a}", want: "1;#7", warnings: warned("line 5 has its # inside quotes")},
		{name: "kept", content: "a,b\n#3,4\n# x,\n", how: comment(""), words: "{a}", want: "#3;# x"},
		{name: "another sign", content: "// x,y\na,b\n//1,2\n#3,4\n", how: comment("//"), words: "{a}", want: "#3"},
		{name: "no rows", content: "# x\n#\na,b,c\n# y, \"open\n1,2,3\n  # z\n# w,,\n\"# v, u\",,\n4,5,6\n#end", words: "{}", want: "1|2|3;4|5|6"},
		{name: "a row of several lines", content: "a,b\n#1,\"x\ny\"\n", words: "{b}", want: "x\ny", warnings: warned("line 2 starts with #")},
		{name: "an empty first cell", content: "a\tb\n\t#x\n", how: comment("#"), words: "{b}", want: "#x"},
		{name: "colours", content: "Title\na,b\n#f00,r\n#0f0,g\n", words: "{a}", want: "#f00;#0f0", warnings: warned("line 2 is taken as the header", "line 3 starts")},
		{name: "all lines", content: "#a,b\n#f00,r\n", words: "{a}", want: "#f00", warnings: warned("line 2 starts")},
		{name: "all but a title", content: "x,\n#a,b\n#f00,r\n", words: "{}", want: "#f00|r", warnings: warned("line 2 starts", "line 3 starts")},
		{name: "only comments", content: "# x\n# y\n", words: "{a}"},
		{name: "an old header", content: "# a,b\na,b\n1,2\n", words: "{a}", want: "1"},
		{name: "after the header", content: "Title\na,b\n# x\n1,2\n", words: "{}", want: "1|2", warnings: warned("line 2 is taken as the header")},
		{name: "header or comment", content: "# x, y\na,b\n1,2\n", words: "{}", want: "a|b;1|2", warnings: warned("line 1 starts with #, and is taken as the header; if it is a comment, add --comment '#'")},
		{name: "comment or header", content: "# x, y\na,b\n1,2\n", how: comment("#"), words: "{}", want: "1|2", warnings: warned("and line 1 as a comment")},
		{name: "a header with the sign", content: "# x\n#a,b\n#1,2\n3,4\n", how: comment("#"), words: "{a}", want: "3"},
		{name: "VCF", content: vcf, words: "{CHROM} {id}", want: "1|a,b;2|."},
		{name: "VCF and the flag", content: vcf, how: comment("#"), words: "{POS}", want: "10;20"},
		{name: "VCF by ##", content: vcf, how: comment("##"), words: "{}", want: "1|10|a,b;2|20|."},
		{name: "VCF and a slip", content: vcf, words: "{CHR}", refusal: `has "#CHROM", "POS", "ID"`},
		{name: "JSON Lines", content: "# x\n{\"a\":1}\n  # y\n{\"a\":2}\n", words: "{a}", want: "1;2"},
		{name: "before the separator", content: "# x\nsep=|\na|b\n1|2\n", words: "{b}", want: "2"},
		{name: "in a stage", content: "a\n#1\n", how: Reading{InStage: true}, words: "{a}", want: "#1", warnings: warned(`add comment: "#"`)},
		{name: "no sign", content: "a\n", how: comment("echo"), refusal: "--comment echo: give the sign"},
	})
}

func TestSections(t *testing.T) {
	const v1 = "[Header]\nIEMFileVersion,4\nDescription,run\nDate,1/2/2024\n\n[Reads]\n151\n151\n\n[Settings]\n\n[Data]\nSample_ID,Description,index\na,x,AC\nb,y,GT\n"
	const v2 = "[Header]\nFileFormatVersion,2\n[Convert_Data]\nSample_ID,Index\na,AC\nb,GT\n\n[Cloud_Settings]\nVersion,1\n[Cloud_Data]\nSample_ID,Project,Library\na,p,l\n"
	pad := func(sheet string) (padded string) {
		for line := range strings.Lines(sheet) {
			padded += strings.TrimSpace(line) + strings.Repeat(",", 3-strings.Count(line, ",")) + "\r\n"
		}
		return padded
	}
	for name, save := range map[string]func(string) string{
		"plain":      func(s string) string { return s },
		"padded":     pad,
		"semicolons": func(s string) string { return strings.ReplaceAll(pad(s), ",", ";") },
		"quoted":     func(s string) string { return strings.NewReplacer("[", `"[`, "]", `]"`).Replace(pad(s)) },
		"commented":  func(s string) string { return "# x\n" + strings.ReplaceAll(s, "]\n", "]\n# y,,,,z\n") },
		"titled":     func(s string) string { return "Run 7\n" + s },
	} {
		t.Run(name, func(t *testing.T) {
			checkReading(t, []readingCase{
				{name: "v1", content: save(v1), words: "{Sample_ID}", want: "a;b"},
				{name: "a name among the settings", content: save(v1), words: "{Description}", want: "x;y"},
				{name: "v2", content: save(v2), words: "{Sample_ID}", want: "a;b", warnings: warned("add --section Cloud_Data")},
				{name: "one has the names", content: save(v2), words: "{Sample_ID} {Index}", want: "a|AC;b|GT"},
				{name: "a later one has", content: save(v2), words: "{Sample_ID} {Project}", want: "a|p"},
				{name: "chosen", content: save(v2), how: inSection("[cloud_data]"), words: "{}", want: "a|p|l"},
				{name: "no names", content: save(v1), words: "{}", refusal: `("Header", "Reads", "Settings", "Data"): choose one, as with --section Data`},
				{name: "a slip", content: save(v1), words: "{Sample}", refusal: `has "Sample_ID", "Description"`},
				{name: "no such section", content: save(v1), how: inSection("Date"), refusal: `has no section "Date": it has "Header", "Reads"`},
				{name: "empty", content: save(v1), how: inSection("Settings"), words: "{a}"},
				{name: "no header", content: save(v1), how: Reading{Sections: []string{"Reads"}, NoHeader: true}, words: "{1}", want: "151;151"},
			})
		})
	}
	checkReading(t, []readingCase{
		{name: "far down", content: "[A]\nx,y\n" + strings.Repeat("1,2\n", 500) + "[B]\na,b\n3,4\n", words: "{a}", want: "3"},
		{name: "twice", content: "[A]\na,b\n1,2\n[A]\na,b\n3,4\n", how: inSection("A"), words: "{a}", want: "1", warnings: warned("line 4 starts [A] again")},
		{name: "a cell in brackets", content: "a\n[x]\n[::1]\n", words: "{a}", want: "[x];[::1]"},
		{name: "a header in brackets", content: "[mM]\n1\n2\n", words: "{}", want: "1;2"},
		{name: "a title in a cell", content: "[A]\na,b\n1,\"\n[B]\n\"\n", words: "{b}", want: "\n[B]\n"},
		{name: "a cell or a title", content: "[A]\na\n1\n[x]\n", words: "{a}", want: "1", warnings: warned("line 4 starts [x], which is not read")},
		{name: "a title alone", content: "a,b\n1,2\n[B],\n", words: "{a}", want: "1;[B]", warnings: warned("line 3 looks like the title of a section")},
		{name: "none", content: "a,b\n1,2\n", how: inSection("A"), refusal: "leave out --section A"},
		{name: "JSON Lines", content: `{"a":1}`, how: inSection("A"), refusal: "has no sections"},
	})

	path := writeFile(t, "t", v2)
	spec := Spec{Command: []string{"e", "{Index}", "{Project}"}, Sources: []Source{Table(path), Table(path)}}
	spec.Reading.Sections = []string{"Convert_Data", "Cloud_Data"}
	if got, want := show(mustTasks(t, spec)), "AC|p;GT|p"; got != want {
		t.Errorf("with a section for each table: got %q, want %q", got, want)
	}
	spec.Sources = spec.Sources[:1]
	wantRefusal(t, spec, "2 sections are named")
}

func TestNoHeader(t *testing.T) {
	none := Reading{NoHeader: true}
	checkReading(t, []readingCase{
		{name: "forgotten", content: "a,x\nb,y\n", words: "{1} {2}", refusal: "add --no-header"},
		{name: "forgotten, in a word", content: "a\tx\nb\ty\n", words: "out/{2/.}", refusal: "add --no-header"},
		{name: "only {1}", content: "a,x\nb,y\n", words: "{1}", want: "b|y", warnings: warned("line 1 is taken as the header; if it is a row, add --no-header")},
		{name: "one row", content: "a,x\n", words: "{}", warnings: warned("add --no-header")},
		{name: "equal cells", content: "a,a\nb,y\n", words: "{1} {2}", refusal: "add --no-header"},
		{name: "an empty cell", content: "a,,x\nb,,y\n", words: "{1} {3}", refusal: "add --no-header"},
		{name: "a repeat in a pattern", content: "a,b\n1,2\n", words: "x{2} {a} x{12}", want: "x{2}|1|x{12}"},
		{name: "a second source", content: "a,b\n1,2\n", words: "{2} {1} ::: z", want: "z|1|2"},
		{name: "a column named 2", content: "1,2\na,b\n", words: "{2}", want: "b"},
		{name: "numbers", content: "a,x.fq\nb,y.fq\n", how: none, words: "{2.} {1} {} {{3}}", want: "x|a|a|x.fq|{3};y|b|b|y.fq|{3}"},
		{name: "a list after it", content: "a,x\n", how: none, words: "{3} {2} ::: p q", want: "p|x;q|x"},
		{name: "empty cells", content: ",,x\nb,,\n", how: none, words: "{}", want: "||x;b||"},
		{name: "one column", content: "a\nb\n", how: none, words: "{1}", want: "a;b"},
		{name: "commas in TSV", content: "a\t1,2,3\nb\t4,5,6\n", how: none, words: "{2}", want: "1,2,3;4,5,6"},
		{name: "a semicolon in CSV", content: "a;b;c,x\nd,y\n", how: none, words: "{2}", want: "x;y"},
		{name: "decimal commas", content: "a;1,5\nb;2,5\n", how: none, words: "{2}", want: "1,5;2,5", warnings: warned("put the line sep=,")},
		{name: "a stated separator", content: "sep=,\na;1,5\n", how: none, words: "{2}", want: "5"},
		{name: "comments", content: "# x\n\na,x\n# y\nb,y\n", how: none, words: "{1}", want: "a;b"},
		{name: "a header as a comment", content: "#p,q\na,x\n", how: Reading{NoHeader: true, Comment: new("#")}, words: "{1}", want: "a"},
		{name: "empty", content: "\n", how: none, words: "{1} {2}"},
		{name: "too far", content: "a,x\n", how: none, words: "{3}", refusal: "has 2 numbered columns"},
		{name: "a name", content: "a,x\n", how: none, words: "{a}", refusal: "is read with no header"},
		{name: "ragged", content: "a,x\nb\n", how: none, refusal: "does not fit the first row on line 1"},
		{name: "sections", content: "[A],\na,x\n", how: none, refusal: "--section A"},
		{name: "JSON Lines", content: `{"a":1}`, how: none, refusal: "leave out --no-header"},
	})
	wantRefusal(t, Spec{Command: []string{"e"}, Sources: []Source{Words("a")}, Reading: none}, "--no-header is for a table")

	spec := Spec{Command: []string{"e", "{1}", "{2}"}, Sources: []Source{Table(writeFile(t, "t", "a,x\nb,x\n"))}, Reading: none, GroupBy: []string{"2"}}
	if got, want := show(mustTasks(t, spec)), "a|b|x"; got != want {
		t.Errorf("grouped: got %q, want %q", got, want)
	}
	spec.Command, spec.GroupBy, spec.Warm = []string{"e"}, nil, true
	if got, want := fmt.Sprintf("%s", mustTasks(t, spec)[0].Input), `["a","x"]`; got != want {
		t.Errorf("a worker gets %s, want %s", got, want)
	}
}

func TestQuotedCellsKeepTheirLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell, end := rapid.StringMatching(`[x\r\n#]{0,8}`).Draw(t, "cell"), rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		text := "a,b" + end + `1,"` + cell + `"` + rapid.SampledFrom([]string{end, ""}).Draw(t, "last")
		next, err := (&table{}).read(iotest.OneByteReader(strings.NewReader(text)), func(string) {})
		if err != nil {
			t.Fatal(err)
		}
		if row, err := next(); err != nil || row[1] != cell {
			t.Fatalf("%q gives %q, %v", text, row, err)
		}
	})
}

func TestWhatPythonWritesThatIsNoJSON(t *testing.T) {
	for content, want := range map[string]string{
		`{"a": NaN}`:                    `JSON has no NaN, though Python's json writes it: write null`,
		`{"b": "NaN", "a": [Infinity]}`: "JSON has no Infinity",
		`{"a":-Infinity}`:               "JSON has no -Infinity",
		`{"a": nan}`:                    "nan is Python",
		`{"a": -inf}`:                   "-inf is Python",
		`{"a": None}`:                   "None is Python",
		`{"a": True}`:                   "True is Python",
		`{"a": np.float64(1.5)}`:        "np.float64(1.5) is Python",
		`{'a': 1, 'b': 2}`:              "'a' is Python and not JSON: write each line with json.dumps",
		`[{'a': 1}]`:                    "starts a JSON array",
		`["x", 1]`:                      "jq -r @csv",
		`{"a": 1}{"a": 2}`:              "put each on one line",
		`{"a": oops}`:                   "invalid character 'o'",
	} {
		wantRefusal(t, Spec{Command: []string{"e"}, Sources: []Source{Table(writeFile(t, "t", content))}}, want)
	}
}

func TestCommentsInLists(t *testing.T) {
	const text = "#!/bin/sh\r\n\r\n# one \r\na # two\r\n \t# three\r\n//b\r\n"
	for _, c := range []struct {
		name, text, want string
		spec             Spec
	}{
		{"commands", text, "a # two;//b", Spec{Shell: true}},
		{"commands of several lines", "# x\na\x00# y\n\n#z\x00\x00b", "# x\na;b", Spec{Shell: true, Nul: true}},
		{"inputs", "#x\ny\n", "#x;y", Spec{Command: []string{"e"}}},
		{"inputs to a shell", "#x\ny\n", "#x;y", Spec{Command: []string{"e"}, Shell: true}},
		{"inputs and the flag", text, "a # two;//b", Spec{Command: []string{"e"}, Reading: comment("#")}},
	} {
		c.spec.Sources = []Source{Lines(writeFile(t, "list", c.text), c.spec.Nul)}
		c.spec.Warn = func(m string) { t.Errorf("%s: %s", c.name, m) }
		var got []string
		for _, task := range mustTasks(t, c.spec) {
			got = append(got, task.Labels...)
		}
		if got := strings.Join(got, ";"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	wantRefusal(t, Spec{Command: []string{"e"}, Sources: []Source{Words("a")}, Reading: comment("#")}, "no input comes from one")
}

func TestWorkbooks(t *testing.T) {
	for _, c := range []readingCase{
		{name: "sheets.xlsx", refusal: `has the sheets "Cells", "Doubts", "Merged lanes", "Formula", "Fraction", "Secret": choose one, as with --section Cells`},
		{name: "sheets.xlsx", how: inSection("cells"), words: "{v}", want: "007;1E5;1.00E+05;12.5%;0.3;123456789012345;TRUE;\"a\"\tb\nc;29.02.2024;36:00:00"},
		{
			name: "sheets.xlsx", how: inSection("Doubts"), words: "{v}", want: "2024-03-01;1.23456789012346E+19;#N/A;hidden",
			warnings: warned("cell A2 has a date", "cell A3 is a number too long", "cell A4 holds the error #N/A", "line 5 is hidden"),
		},
		{name: "sheets.xlsx", how: inSection("Merged lanes"), words: "{sample} {v}", want: "a|x;a|y;b|z", warnings: warned("line 2 is taken as the header")},
		{name: "sheets.xlsx", how: Reading{Sections: []string{"Secret"}, NoHeader: true}, words: "{1}", want: "v;s"},
		{name: "sheets.xlsx", how: inSection("Formula"), refusal: "has in cell B1 a formula that has not been calculated"},
		{name: "sheets.xlsx", how: inSection("Fraction"), refusal: `has in cell A1 the number 0.5 in the format "# ?/?"`},
		{name: "sheets.xlsx", how: inSection("Other"), refusal: `has no sheet "Other": it has "Cells"`},
		{name: "uncalculated.xlsx", how: inSection("Formula"), refusal: "has in cell A2 a formula"},
		{name: "uncalculated.xlsx", how: inSection("Inline"), words: "{v}", want: "a\r\nb;_x0041_;29 Feb 2024"},
		{name: "samples.ods", refusal: "is an OpenDocument file (.ods): save it as .xlsx or CSV"},
		{name: "../tables/xlsxwriter.xlsx", words: "{}", want: "007|café.fq|1;B2|b, c.fq|2", warnings: warned("line 3 is taken as the header")},
		{name: "../tables/xlsxwriter.xlsx", how: inSection("Data"), refusal: `has no sheet "Data": it has "Sheet1"`},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(t, "../../testdata/workbooks/"+c.name) })
	}
	whole, err := os.ReadFile("../../testdata/tables/pandas.xlsx")
	if err != nil {
		t.Fatal(err)
	}
	checkReading(t, []readingCase{
		{name: "cut short", content: string(whole[:len(whole)/2]), refusal: "is damaged or cut short"},
		{name: "old or encrypted", content: "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", refusal: "(.xls), or one with a password"},
	})
}

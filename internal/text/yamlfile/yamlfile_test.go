package yamlfile

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/text/usage"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, can still ask for another seed.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// show writes a tree on one line.
func show(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, show(item))
	}
	for _, p := range n.Pairs {
		parts = append(parts, p.Key+":"+show(p.Value))
	}
	inner := strings.Join(parts, " ")
	return map[Kind]string{Null: "<" + n.Text + ">", Scalar: strconv.Quote(n.Text), List: "[" + inner + "]", Map: "{" + inner + "}"}[n.Kind]
}

func TestValues(t *testing.T) {
	wantTrees(t, map[string]string{
		"":                          "<>",
		"# nothing\n---\n":          "<>",
		"---\n---\na: 1":            `{a:"1"}`,
		"a: 1\n---\n# no\n":         `{a:"1"}`,
		"%YAML 1.2\n---\na: 1\n...": `{a:"1"}`,
		"[1:30:00, 007, no, 1e3, 0x10, 1.10, True, .inf]":  `["1:30:00" "007" "no" "1e3" "0x10" "1.10" "True" ".inf"]`,
		"{time: 1:30:00, gres: gpu:a100:1, 010: 1_0}":      `{time:"1:30:00" gres:"gpu:a100:1" 010:"1_0"}`,
		"a:\nb: ~\nc: null\nd: 'null'\ne: {}\nf: []":       `{a:<> b:<~> c:<null> d:"null" e:{} f:[]}`,
		`["\t\u00e9{}", 'it''s', "“x”", l’été]`:            `["\té{}" "it's" "“x”" "l’été"]`,
		"a: gzip {} > {/.}.gz # note\nb:\t'x\ty'\t# note":  `{a:"gzip {} > {/.}.gz" b:"x\ty"}`,
		"a: |\n  x: “y”\n  \t# z\n  ---\nb: >-\n  p\n  q":  `{a:"x: “y”\n\t# z\n---\n" b:"p q"}`,
		"a: x\n  -y\n  --z\n\nb: 1":                        `{a:"x -y --z" b:"1"}`,
		"a: |\nb: 1":                                       `{a:"" b:"1"}`,
		"{\n\t\"a\": [\n\t\t1\n\t]\n}":                     `{a:["1"]}`,
		"-\n  a: 1\n- [b: 2]":                              `[{a:"1"} [{b:"2"}]]`,
		"a: &x\nb: *x":                                     `{a:<> b:<>}`,
		"[&x 1, &y [*x], &x 2, *y, *x]":                    `["1" ["1"] "2" ["1"] "2"]`,
		"- &x {a: 1, b: 1}\n- b: 2\n  <<: *x":              `[{a:"1" b:"1"} {b:"2" a:"1"}]`,
		"- &x {a: 1}\n- &y {a: 2, b: 2}\n- {<<: [*x, *y]}": `[{a:"1"} {a:"2" b:"2"} {a:"1" b:"2"}]`,
	})
}

func TestFaults(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x]\n")
	for i := range 15 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	deep := strings.Repeat("[", 15) + "%s" + strings.Repeat("]", 15)
	for text, want := range map[string]string{
		"a:\n\tb: 1":                     "f:2: .*indented with a tab",
		"a:\n  b: 1\n  \tc: 2":           "f:3: .*indented with a tab",
		"a:\n\u00a0\u00a0b: 1":           `f:2: .*U\+00A0`,
		"a: 1\nb:\u00a02":                `f:2: .*U\+00A0`,
		"a: “x”":                         "f:1: a curly quote",
		"a: echo ‘x’":                    "f:1: a curly quote",
		"a: \"x”":                        "f:1: a curly quote",
		"a: 1\nb: 'x\nc: 2":              "f:2: .*close the quote",
		`a: "\d"`:                        "f:1: .*single quotes",
		"a: 1\nb: 2\n'a': 3":             "f:3: .*already set on line 1",
		"a: 1\n---\nb: 2":                "f:3: a second document",
		"a: 1\n...\nb: 2":                "f:3: a second document",
		"a: [x, {}]":                     "f:1: .*braces",
		"a:\n- x\n- {/.}":                "f:3: .*braces",
		"a: [x, out/{/.}.png]":           "f:1: .*braces",
		"a: {/.}.png":                    "f:1: .*braces",
		"a: {} x":                        "f:1: .*braces",
		"a: [{#}]\nb: 1":                 "f:1: .*braces",
		"a: {%}":                         "f:1: .*braces",
		"a: {mem: {mem}}":                "f:1: .*braces",
		"a: {partition: x,y}":            `f:1: "y" has no value`,
		"a: echo b: c":                   "f:1: a second key",
		"a: *.csv":                       `f:1: .*write "\*.csv"`,
		"a: &x [*x]":                     "f:1: .*alias of no value",
		"a: ! grep x":                    "f:1: .*put the value in quotes",
		"```yaml\na: 1\n```":             "f:1: this is a Markdown fence",
		"a: x\n  -y # z":                 "f:\\d: this value runs on",
		"a: x\n  -y\n    -z\nb: 1":       "f:\\d: this value runs on",
		"{" + strings.Repeat("a,", 5000): "limit of 4000 keys",
		"a: @file":                       "f:1: .*in quotes",
		"a:\n-\nb: 1":                    "f:2: nothing follows the dash",
		"<<: 1":                          "f:1: << merges only maps",
		"a: 1\nb: \x00":                  "f:2: this is not text",
		bomb.String():                    "limit of 200000 values",
		strings.Repeat("#", maxSize+1):   "limit of 256 KiB",
		strings.Repeat("[", 1000):        "limit of 20 levels",
		strings.Repeat("- ", 99) + "x":   "limit of 20 levels",
		strings.Repeat("a:\n", 4001):     "f:4001: .*limit of 4000 keys",
		strings.Repeat("k", 101) + ":":   "limit of 100 bytes",
		fmt.Sprintf("a: &x "+deep+"\nb: "+deep, "1", "*x"):                       "limit of 20 levels",
		"[&x " + strings.Repeat("x", 10_000) + strings.Repeat(", *x", 500) + "]": "4 MiB",
	} {
		_, err := Parse("f", []byte(text))
		if !errors.Is(err, usage.Err) || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.yaml")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, usage.Err) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte("a: 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	if n, err := Read(path); err != nil || show(n) != `{a:"1"}` {
		t.Errorf("got %v, %v", n, err)
	}
	if _, err := Read("/dev/zero"); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("an endless file: %v", err)
	}
}

var (
	plain   = rapid.StringMatching(`-?[0-9a-fxoé][0-9a-fx:._é -]{0,8}[0-9a-f]|no|True|[0-9]`)
	anyText = rapid.StringMatching(`[ -~é€“]{0,12}`)
)

// blockEnd marks the lines of a block, where blanks at the end would be text.
const blockEnd = "\x00"

// drawMap appends a map to lines, and returns its pairs.
func drawMap(t *rapid.T, lines *[]string, indent string) (pairs []Pair) {
	add := func(text string) int {
		*lines = append(*lines, indent+text)
		return len(*lines)
	}
	scalar := func(prefix string) *Node {
		text := anyText.Draw(t, "text")
		written := strconv.Quote(text)
		switch rapid.IntRange(0, 2).Draw(t, "style") {
		case 0:
			text = strings.ReplaceAll(plain.Draw(t, "plain"), ": ", ":0")
			written = text
		case 1:
			written = "'" + strings.ReplaceAll(text, "'", "''") + "'"
		}
		return &Node{Kind: Scalar, Text: text, Line: add(prefix + written)}
	}
	for i := range rapid.IntRange(1, 4).Draw(t, "keys") {
		if rapid.Bool().Draw(t, "gap") {
			add(rapid.SampledFrom([]string{"", "# é"}).Draw(t, "filler"))
		}
		p := Pair{Key: fmt.Sprint("k", i), Line: len(*lines) + 1}
		switch rapid.IntRange(0, 4-len(indent)/6).Draw(t, "kind") {
		case 0:
			p.Value = scalar(p.Key + ": ")
		case 1:
			p.Value = &Node{Line: add(p.Key + ":")}
		case 2:
			text := "x" + strings.TrimSpace(anyText.Draw(t, "block"))
			p.Value = &Node{Kind: Scalar, Text: text + "\n\n" + text + "\n", Line: add(p.Key + ": |")}
			add("  " + text + blockEnd)
			add(blockEnd)
			add("  " + text + blockEnd)
			add("# end")
		case 3:
			dash := rapid.SampledFrom([]string{"- ", "  - "}).Draw(t, "dash")
			p.Value = &Node{Kind: List, Line: add(p.Key+":") + 1, Items: []*Node{scalar(dash), scalar(dash)}}
		case 4:
			add(p.Key + ":")
			inner := drawMap(t, lines, indent+"  ")
			p.Value = &Node{Kind: Map, Line: inner[0].Line, Pairs: inner}
		}
		pairs = append(pairs, p)
	}
	return pairs
}

func TestAnySavedFormGivesTheSameTreeAndLines(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, charmap.Windows1252,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	}
	rapid.Check(t, func(t *rapid.T) {
		lines := []string{rapid.SampledFrom([]string{"", "---"}).Draw(t, "start")}
		want := drawMap(t, &lines, "")
		lines = append(lines, rapid.SampledFrom([][]string{nil, {""}, {"..."}}).Draw(t, "end")...)
		end := rapid.StringMatching(`[ \t]{0,2}\n`).Draw(t, "line end")
		text := strings.ReplaceAll(strings.Join(lines, end), blockEnd+end, "\n")
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line break"))
		data, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		if regexp.MustCompile(`é[€“]{2}`).MatchString(text) {
			t.Skip("these bytes of Windows-1252 are UTF-8 too")
		}
		got, err := Parse("f", []byte(data))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if !reflect.DeepEqual(got.Pairs, want) {
			t.Fatalf("%q gave\n%s, want these values, on their lines:\n%s", text, show(got), show(&Node{Kind: Map, Pairs: want}))
		}
	})
}

func TestAnyTextGivesATreeOrALineAndACure(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "b: ", "c:", "1", ":", " ", "  ", "\n", "\n", "\n  ", "\t", "- ", "-", "[", "]", "{", "}", ",", `"`, "'", `\`, `\u`, `\x`,
		"&x ", "*x ", "&", "*", "<<: ", "|", ">", "|2", "#", "? ", "!", "%", "---", "...", "~", "é", "\xff",
	})
	form := regexp.MustCompile(`(?s)^f:[1-9]\d*: .+; .+`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 14).Draw(t, "pieces"), "")
		n, err := Parse("f", []byte(text))
		if err == nil && n == nil || err != nil && (!errors.Is(err, usage.Err) || !form.MatchString(err.Error())) {
			t.Fatalf("%q gave %v, %v", text, n, err)
		}
	})
}

package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func wantTrees(t *testing.T, trees map[string]string) {
	t.Helper()
	for text, want := range trees {
		if n, err := Parse("f", []byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := show(n); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestBlocksAreReadAsWritten(t *testing.T) {
	for block, want := range map[string]string{
		"|\n  cat <<EOF\n  x\t\n  EOF":     "cat <<EOF\nx\t\nEOF\n",
		"|\n  cat <<-EOF\n  \tx\n  \tEOF":  "cat <<-EOF\n\tx\n\tEOF\n",
		"|\n  \tx\n  y":                    "\tx\ny\n",
		"&x |\t# note\n\n  \t# x\n  y":     "\n\t# x\ny\n",
		"|\n  x\ty  \n  \t\n\t\n    \n  z": "x\ty  \n\t\n\n  \nz\n",
		"|\n    \n  x":                     "\nx\n",
		"|2\n    \n   \tx\n  y\t":          "  \n \tx\ny\t\n",
		"|2-\n   x\n  \t":                  " x\n\t",
		"|-\n  x\t \n":                     "x\t ",
		"|-\n  x\n  \t":                    "x\n\t",
		"|+\n  x\t\n\n  \t\n\n":            "x\t\n\n\t\n\n",
		">\n  x\t\n  y\tz \n\n  w":         "x\t y\tz \nw\n",
		">-\n  x\n  \ty\n  z\n  w\t":       "x\n\ty\nz w\t",
		">+\n  \tx\n\n  y\n\n":             "\tx\n\ny\n\n",
	} {
		block = "a: " + strings.TrimSuffix(block, "\n") + "\n"
		wantTrees(t, map[string]string{
			block:                                   fmt.Sprintf("{a:%q}", want),
			block + "b: 1":                          fmt.Sprintf(`{a:%q b:"1"}`, want),
			strings.ReplaceAll(block, "\n", "\r\n"): fmt.Sprintf("{a:%q}", want),
		})
	}
}

func TestTabs(t *testing.T) {
	wantTrees(t, map[string]string{
		"a: \"\tx\t\ty\t\"\nb: 1":           `{a:"\tx\t\ty\t" b:"1"}`,
		"a: \"\\\t\\\\\t\\x41\"":            `{a:"\t\\\tA"}`,
		"a: \"x\t\n  \ty\tz\"":              `{a:"x y\tz"}`,
		"a: '\tx''\t\n \ty\t'":              `{a:"\tx' y\t"}`,
		"a: it's\t \tx\t\nb: 1\t2":          `{a:"it's\t \tx" b:"1\t2"}`,
		"a: x\t\n  \ty\n  -z\tw":            `{a:"x y -z\tw"}`,
		"a\tb\t:\tx\t# y\n\t# z\nc:\t\n- 1": "{a\tb:\"x\" c:[\"1\"]}",
		"-\tx\n-\t&y\t'z'\t\n-\t*y\t# w":    `["x" "z" "z"]`,
		"a: x\n  '\ty'":                     `{a:"x '\ty'"}`,
		"a:\t%j.log":                        `{a:"%j.log"}`,
		"a:\t[\tx\ty\t,\t{b:\t1,\tc: 2}\t]": `{a:["x\ty" {b:"1" c:"2"}]}`,
		"a: { # note\n\tb: 1\n\t}":          `{a:{b:"1"}}`,
	})
}

func TestTabsDoNotIndent(t *testing.T) {
	for text, line := range map[string]int{
		"\ta: 1":                     1,
		"a:\n\t- x":                  2,
		"a:\n  \tb: 1":               2,
		"a: 1\n\tb: 2":               2,
		"a: x\n\ty":                  2,
		"a: 'x\n\n\ty'":              3,
		"a: |\n\tx":                  2,
		"a: |\n  x\n\ty":             3,
		"a: |\n  x\n \ty":            3,
		"a: |\n  x\n\t# y\nb: 1":     3,
		"a:\n  b: |\n  \tx":          3,
		"a:\n  b: |\n   x\n\t\tc: 1": 4,
		"-\ta:\n    b: 1":            1,
		"-\t- x":                     1,
	} {
		want := fmt.Sprintf("f:%d: %s", line, tabAdvice)
		if _, err := Parse("f", []byte(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestColonsAndBraces(t *testing.T) {
	wantTrees(t, map[string]string{
		"{c: [x, 1:30:00]}":                   `{c:["x" "1:30:00"]}`,
		"{c: [[1:30], {d: [a::b, :c, ::1]}]}": `{c:[["1:30"] {d:["a::b" ":c" "::1"]}]}`,
		"{c: [a:'b, c:#d, e:@f, g:*h, i:|j]}": `{c:["a:'b" "c:#d" "e:@f" "g:*h" "i:|j"]}`,
		"{c: &t 1:30, d: # note\n  2:30}":     `{c:"1:30" d:"2:30"}`,
		"{a: [docker://x/y:1.2]}":             `{a:["docker://x/y:1.2"]}`,
		`{mem: "{mem:-4G}", time: 1:30:00}`:   `{mem:"{mem:-4G}" time:"1:30:00"}`,
		`{mem:4G, a:[1:2], time:1:30, "b":1}`: `{mem:"4G" a:["1:2"] time:"1:30" b:"1"}`,
		`{a: [b: 1:30, "c":2]}`:               `{a:[{b:"1:30"} {c:"2"}]}`,
		"writes: lanes/{sample}.{lane}.bam":   `{writes:"lanes/{sample}.{lane}.bam"}`,
		`writes: {bam: "bam/{sample}.bam"}`:   `{writes:{bam:"bam/{sample}.bam"}}`,

		"shell: bwa mem -t {%cpus} {ref} | sort -o {out}": `{shell:"bwa mem -t {%cpus} {ref} | sort -o {out}"}`,
	})
}

func TestAnyValueIsReadAsWritten(t *testing.T) {
	var (
		gap   = rapid.StringMatching(`[ \t]{1,2}`)
		end   = rapid.StringMatching(`([ \t]{1,2}(# x\t\|)?)?\n`)
		words = rapid.StringMatching(`[a1é]((:|::|:/|:#|:'|:@|[ \t]{1,2})[a1é]){0,4}`)
		line  = rapid.StringMatching(`[ \t\tx#:'"\\|{-]{0,6}`)
	)
	rapid.Check(t, func(t *rapid.T) {
		var text, want string
		switch style := rapid.SampledFrom([]string{"plain", "'", `"`, "|", "|-", "|+"}).Draw(t, "style"); style {
		case "plain":
			want = words.Draw(t, "words")
			text = want
		case "'":
			want = line.Draw(t, "text")
			text = "'" + strings.ReplaceAll(want, "'", "''") + "'"
		case `"`:
			want = line.Draw(t, "text")
			text = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(want) + `"`
		default:
			want = rapid.StringMatching(`\t{0,2}x`).Draw(t, "start") + strings.Join(rapid.SliceOfN(line, 1, 4).Draw(t, "lines"), "\n")
			text = style + end.Draw(t, "header end") + "  " + strings.ReplaceAll(want, "\n", "\n  ") + "\n"
			want = map[string]string{"|": strings.TrimRight(want, "\n") + "\n", "|-": strings.TrimRight(want, "\n"), "|+": want + "\n"}[style]
		}
		want = strconv.Quote(want)
		if text[0] != '|' {
			for _, isList := range rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(t, "lists") {
				if g := gap.Draw(t, "gap"); isList {
					text, want = "[1:2,"+g+text+g+"]", `["1:2" `+want+"]"
				} else {
					text, want = "{k:"+g+text+g+"}", "{k:"+want+"}"
				}
			}
			text += end.Draw(t, "end")
		}
		text, want = "a:"+gap.Draw(t, "gap")+text+"b: 1", "{a:"+want+` b:"1"}`
		n, err := Parse("f", []byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if got := show(n); got != want || n.Pairs[1].Line != strings.Count(text, "\n")+1 {
			t.Fatalf("%q gave %s with b on line %d, want %s", text, got, n.Pairs[1].Line, want)
		}
	})
}

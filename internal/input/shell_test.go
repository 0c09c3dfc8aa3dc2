package input

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

func TestMain(m *testing.M) {
	// The seed is a default: -rapid.seed=0 on the command line picks one at random.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// anyInput draws any bytes but NUL, and often those that a shell acts on.
var anyInput = rapid.Custom(func(t *rapid.T) string {
	fragment := rapid.OneOf(
		rapid.SampledFrom([]string{
			"'", `"`, `\`, "$", "`", " ", "\n", "\r", "\t", "*", "?", "~", "#", ";", "&", "|", "!", "=", ",", "-", "(", ")",
			"{", "}", "[", "]", "<", ">", "{}", "{#}", "{a,b}", "$(echo no)", "<(echo no)", "${x}", "$'", `\n`, "\\\n",
			"\x01", "\x7f", "\xc3", "\xff", "é", "if", "2", "a",
		}),
		rapid.Map(rapid.ByteMin(1), func(c byte) string { return string([]byte{c}) }),
	)
	return strings.Join(rapid.SliceOfN(fragment, 0, 8).Draw(t, "fragments"), "")
})

// useDash leaves dash on the path as sh, and no bash.
func useDash(t *testing.T) {
	t.Helper()
	dash, err := exec.LookPath("dash")
	if err != nil {
		t.Skip("dash is not installed")
	}
	dir := t.TempDir()
	if err := os.Symlink(dash, filepath.Join(dir, "sh")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
}

// output runs the task as number 7 in slot 3.
func output(t rapid.TB, task executor.Task, dir string, env ...string) string {
	t.Helper()
	args := latebound.FillAll(task.Args, 7, 3)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

// contexts are commands that print want, with the input in place of V.
var contexts = []struct {
	text, want string
	bashOnly   bool
}{
	{text: `printf '[%s]' {}`, want: "[V]"},
	{text: `printf '[%s]' a{}b {}{}`, want: "[aVb][VV]"},
	{text: `printf '[%s]' '{}' 'a {} b' '\{}'`, want: `[V][a V b][\V]`},
	{text: `printf '[%s]' "{}" "a {} b" "'{}'"`, want: "[V][a V b]['V']"},
	{text: `printf '[%s]' \{} \\{} "\{}" "\\{}"`, want: `[V][\V][\V][\V]`},
	{text: `printf '[%s]' "$(printf '%s.' {} "{}" '{}')"`, want: "[V.V.V.]"},
	{text: `x=.; printf '[%s]' $x{} "$x{}" ${x}{} $1{}`, want: "[.V][.V][.V][V]"},
	{text: `x={} y="{}"; printf '[%s]' "$x" "$y"`, want: "[V][V]"},
	{text: `printf '[%s]' ${u:-{}} ${u:-"{}"} ${u:-'{}'}`, want: "[V][V][V]"},
	{text: `printf '[%s]' "${u:-{}}"`, want: "[V]"},
	{text: `printf '[%s]' "${u:-a"b{}c"d}"`, want: "[abVcd]"},
	{text: `x=a{}b; printf '[%s]' "${x#a{}}" "${x%"{}"b}" ${x#a{}}`, want: "[b][a][b]"},
	{text: `for x in {}; do printf '[%s]' "$x"; done`, want: "[V]"},
	{text: `case a{} in a{}) printf same;; esac; case {}b in {}) printf glob;; esac`, want: "same"},
	{text: "printf '[%s]' {} # {}\nprintf .", want: "[V]."},
	{text: `printf '[%s]' {}>&1 ~nobody{}x`, want: "[V][~nobodyVx]"},
	{text: "printf '[%s]' \xe9\r#'{}'", want: "[\xe9\r#V]"},
	{text: `f() { printf '[%s]' {}; }; (f) | { f; }`, want: "[V]"},
	{text: `printf '[%s]' $'{}' $'\t{}\t' $'\{}' $'\x4{}' $"{}"`, want: "[V][\tV\t][\\V][\x04V][V]", bashOnly: true},
	{text: `x=a{}; [[ $x == a{} && $x =~ ^(a{})$ && $(printf %s. {}) != "" ]] && printf same`, want: "same", bashOnly: true},
	{text: `a=({} "{}"); declare d={}; printf '[%s]' "${a[@]}" "$d" {a,b{}}`, want: "[V][V][V][a][bV]", bashOnly: true},
	{text: `x=-; printf '[%s]' "${x/-/{}}" .${x/-/.}`, want: "[V][..]", bashOnly: true},
	{text: `cat <(printf %s {}) - <<< {}`, want: "VV\n", bashOnly: true},
}

func TestAnyInputSurvivesTheShell(t *testing.T) {
	for _, name := range []string{"bash", "dash"} {
		t.Run(name, func(t *testing.T) {
			if name == "dash" {
				useDash(t)
			}
			var texts []string
			var want string
			for _, c := range contexts {
				if !c.bashOnly || name == "bash" {
					texts, want = append(texts, c.text, "echo"), want+c.want+"\n"
				}
			}
			dir := t.TempDir()
			rapid.Check(t, func(t *rapid.T) {
				value := anyInput.Draw(t, "input")
				locale := rapid.SampledFrom([]string{"LC_ALL=C", "LC_ALL=C.UTF-8"}).Draw(t, "locale")
				tasks := mustTasks(t, Spec{Command: []string{strings.Join(texts, "\n")}, Shell: true, Sources: []Source{Words(value)}})
				if got, want := output(t, tasks[0], dir, locale), strings.ReplaceAll(want, "V", value); got != want {
					t.Fatalf("\n got %q\nwant %q", got, want)
				}
			})
			if made, _ := os.ReadDir(dir); len(made) > 0 {
				t.Errorf("an input made the file %q", made[0].Name())
			}
		})
	}
}

func TestShell(t *testing.T) {
	ab, cd := Words("a", "b b"), Words("c")
	for _, c := range []struct {
		text    string
		sources []Source
		perTask int
		want    string
	}{
		{"echo {}", []Source{Words(">s1", `"`, "it's")}, 1, ">s1\n\"\nit's\n"},
		{"p", []Source{ab}, 1, "[a][b b]"},
		{"p\n", []Source{ab}, 2, "[a][b b]"},
		{"p >&1", []Source{ab}, 1, "[a][b b]"},
		{`p {} "{}" '{}' x{} "x {}"`, []Source{Words("a"), cd}, 1, "[a][c][a][c][a][c][xa c][x a c]"},
		{`x={}; p "$x"`, []Source{Words("a"), cd}, 1, "[a c]"},
		{`p in/{}.txt . "{}"`, []Source{ab}, 2, "[in/a.txt][in/b b.txt][.][a][b b]"},
		{`p {1}-{2} {#}`, []Source{ab, cd}, 2, "[a-c][b b-c][7]"},
		{`p "$(p {})" "{}=$(p {})"`, []Source{ab}, 2, "[[a][b b]][a=[a]][b b=[b b]]"},
		{`for x in {}; do p "$x"; done`, []Source{ab}, 2, "[a][b b]"},
		{"x=.; p $(({#} * {%})) `echo {#}` $x{#} {#}>&1 $'\\{#}' {1..{%}}", []Source{cd}, 1, `[21][7][.7][7][\7][1][2][3]`},
		{"cat <<E\n{#}\nE", []Source{cd}, 1, "7\n"},
		{"{} x", []Source{Words("p")}, 1, "[x]"},
		{"{} 2>/dev/null || p $?", []Source{Words("x=1", "if", "p a")}, 1, "[127][127][127]"},
		{"false | true || p failed{}", []Source{cd}, 1, "[failedc]"},
		{"[[ $(p {} | wc -c) -eq 3 ]] && p three", []Source{cd}, 1, "[three]"},
	} {
		t.Run(c.text, func(t *testing.T) {
			var got strings.Builder
			dir := t.TempDir()
			spec := Spec{Command: []string{`p() { printf '[%s]' "$@"; };`, c.text}, Shell: true, Sources: c.sources, PerTask: c.perTask}
			for _, task := range mustTasks(t, spec) {
				got.WriteString(output(t, task, dir))
			}
			if made, _ := os.ReadDir(dir); got.String() != c.want || len(made) > 0 {
				t.Errorf("got %q and the files %v, want %q", got.String(), made, c.want)
			}
		})
	}
}

func TestShellRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"cat <<E\n{}\nE":           "here-document",
		"cat <<'E'\n{}\nE":         "here-document",
		"cat <<E\n$(echo {})\nE":   "here-document",
		"echo `echo {.}`":          "{.} cannot be quoted safely in backquotes",
		"echo \"`echo $(ls {})`\"": "backquotes",
		"echo $(({} + 1))":         "arithmetic",
		"echo $[{}]":               "arithmetic",
		"(( {} ))":                 "arithmetic",
		"let x={}":                 "arithmetic",
		"echo ${a[{}]}":            "arithmetic",
		"echo ${a:{}}":             "cannot be quoted",
		"a[{}]=1":                  "arithmetic",
		"a=([{}]=1)":               "arithmetic",
		`[[ "{}" -eq 1 ]]`:         "arithmetic",
		"[[ -v {} ]]":              "arithmetic",
		"for ((;{};)); do :; done": "arithmetic",
		"echo >&{}":                "expands a word twice",
		"x{}=1":                    "set a variable first",
		"echo ${x{}}":              "set a variable first",
		"echo $\\\n{}":             "set a variable first",
		`echo "${x:-'{}'}"`:        "set a variable first",
		"[[ a == @({}|b) ]]":       "set a variable first",
		"echo '{}":                 "cannot be read as bash",
		"echo hi # note":           "appended to a comment",
		"echo hi # {}":             "appended to a comment",
		"echo hi;":                 "not be an argument",
		"echo hi &":                "not be an argument",
		"echo hi |":                "not be an argument",
		"x=1":                      "not be an argument",
		`echo hi\`:                 "not be an argument",
		"(echo hi)":                "cannot be appended",
		"echo {= s/a/b/ =}":        "Perl",
	} {
		t.Run(text, func(t *testing.T) {
			wantRefusal(t, Spec{Command: []string{text}, Shell: true, Sources: []Source{Words("a")}}, want)
		})
	}
	wantRefusal(t, Spec{Command: []string{"cat > {}"}, Shell: true, PerTask: 2, Sources: []Source{Words("a")}}, "room for one word")
	wantRefusal(t, Spec{Shell: true, Sources: []Source{Words("a"), Words("b")}}, "whole shell command")
}

func TestShellText(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Command: []string{"gzip", "<", "{}", ">", "out/{/.}.gz"}, Sources: []Source{Words("in/a.csv")}}, "gzip < in/a.csv > out/a.gz"},
		{Spec{Command: []string{"echo {} {#}"}, Sources: []Source{Words("a b")}}, "echo 'a b' {#}"},
		{Spec{Sources: []Source{Words("echo {} | wc")}}, "echo {} | wc"},
		{Spec{Sources: []Source{Words("-x")}}, " -x"},
		{Spec{Command: []string{"echo 'the shell will say"}}, "echo 'the shell will say"},
	} {
		c.spec.Shell = true
		args := mustTasks(t, c.spec)[0].Args
		if got := CommandLine(args); got != c.want || !slices.Equal(args[:4], []string{"bash", "-o", "pipefail", "-c"}) {
			t.Errorf("%q shows as %q, want %q", args, got, c.want)
		}
	}
}

func TestCommandLine(t *testing.T) {
	for want, args := range map[string][]string{
		"gzip -9 --suffix=.z é/a.csv": {"gzip", "-9", "--suffix=.z", "é/a.csv"},
		`'a=b' '' 'it'\''s' '*'`:      {"a=b", "", "it's", "*"},
		`'if' if $'a\n\xff\''`:        {"if", "if", "a\n\xff'"},
		"sh -c 'echo hi'":             {"sh", "-c", "echo hi"},
	} {
		if got := CommandLine(args); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(anyInput, 1, 10).Draw(t, "args")
		locale := rapid.SampledFrom([]string{"LC_ALL=C", "LC_ALL=C.UTF-8"}).Draw(t, "locale")
		line := CommandLine(append([]string{"printf", `%s\0`}, args...))
		got := output(t, executor.Command("bash", "-c", line), dir, locale)
		if got != strings.Join(args, "\x00")+"\x00" || strings.Contains(line, "\n") {
			t.Fatalf("bash read %s as %q", line, got)
		}
	})
}

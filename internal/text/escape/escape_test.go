package escape

import (
	"os/exec"
	"testing"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`café "\ �`: `café "\ �`, "a\nb\x1b[0m": `a\nb\x1b[0m`, "\xff": `\xff`, "a\u202eb": `a\u202eb`,
	} {
		if got := Terminal(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestBriefCountsCharacters(t *testing.T) {
	if whole, cut := Brief("éé\t", 3), Brief("é\téé", 3); whole != `éé\t` || cut != `é\té...` {
		t.Errorf("got %s and %s", whole, cut)
	}
}

func TestShellWordIsReadBack(t *testing.T) {
	for _, text := range []string{"", "it's", `'\''`, "$HOME `x` * \\ \"\n\xff"} {
		if got, err := exec.Command("sh", "-c", "printf %s "+ShellWord(text)).Output(); string(got) != text || err != nil {
			t.Errorf("%q comes back as %q with error %v", text, got, err)
		}
	}
}

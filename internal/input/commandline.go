package input

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/gang/roster"
	runs "github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

// CommandLine writes args as one line that bash reads back as the same args.
// For a task that was made under [Spec.Shell] it returns the shell text.
func CommandLine(args []string) string {
	args = latebound.FillAll(args, 0, 0)
	if text, ok := shellText(args); ok {
		return text
	}
	for i, arg := range args {
		special := i == 0 && (strings.Contains(arg, "=") || syntax.IsKeyword(arg))
		switch {
		case !utf8.ValidString(arg) || strings.ContainsFunc(arg, func(r rune) bool { return !unicode.IsPrint(r) }):
			args[i] = escapeQuote(arg)
		case special || !isPlain(arg):
			args[i] = escape.ShellWord(arg)
		}
	}
	return strings.Join(args, " ")
}

// TaskLine is CommandLine for a task of any kind: a function is written as a
// call, a warm worker with its request after a "<", and a gang as its members' command.
func TaskLine(t executor.Task) string {
	const most = 1000
	raw, _ := t.Input.(json.RawMessage)
	input := string(raw[:min(len(raw), most)])
	if len(raw) > most {
		input = strings.ToValidUTF8(input, "") + "..."
	}
	switch block, piped := t.Input.(*runs.Block); {
	case piped:
		return Piped(block, CommandLine(t.Args), t.Args)
	case t.Func != "" && len(t.Args) > 0: // only its worker can read the input
		return t.Func + "(" + strings.Join(t.Labels, ", ") + ")"
	case t.Func != "":
		return t.Func + "(" + input + ")"
	case raw != nil:
		return CommandLine(t.Args) + " < " + input
	}
	return CommandLine(roster.Command(t.Args))
}

// Piped returns a line that gives a block to the line of a command with these args.
// The blocks of a stream cannot be had again, so a comment stands for them.
func Piped(b *runs.Block, line string, args []string) string {
	if b.Path == "" {
		return line + " # on stdin: " + b.String()
	}
	read := func(e runs.Extent) string {
		return fmt.Sprintf("tail -c +%d %s | head -c %d", e[0]+1, CommandLine([]string{string(b.Path)}), e[1])
	}
	source := read(b.Body)
	if b.Header[1] > 0 {
		source = "{ " + read(b.Header) + "; " + source + "; }"
	}
	if _, isText := shellText(args); isText && line == CommandLine(args) { // it may be several commands, or end in a comment
		line = CommandLine([]string{"eval", line})
	}
	return source + " | " + line
}

// escapeQuote writes s as $'…'. It escapes bytes, where syntax.Quote writes \u,
// which depends on the locale.
func escapeQuote(s string) string {
	var b strings.Builder
	b.WriteString("$'")
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch i := strings.IndexRune("\n\r\t'\\", r); {
		case i >= 0:
			b.WriteString(`\` + `nrt'\`[i:i+1])
		case unicode.IsPrint(r) && r != utf8.RuneError:
			b.WriteRune(r)
		default:
			for _, c := range []byte(s[:size]) {
				fmt.Fprintf(&b, `\x%02x`, c)
			}
		}
		s = s[size:]
	}
	return b.String() + "'"
}

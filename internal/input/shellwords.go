package input

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// This file finds shell syntax in a command that gets no shell.

// shellSyntax matches a word that is an operator or a redirection, ends in an operator, has one after a placeholder, or is to be expanded.
var shellSyntax = lazyregexp.New(`^(?:[;&|]{1,2}|(?:\d?>>?|&>>?|<|<<<)(?:[^\s<>=][^\s<>]*)?|\S*(?:;|&&|\|)|\S*(?:\{[^\s{}]{0,3}\}(?:;|&&|\||>)\S+)|` +
	"[^\\s$`]*(?:\\$\\([^\\d].*|\\$\\{?[A-Z_]{2}\\S*|`.+))$")

var assignment = lazyregexp.New(`^[A-Za-z_]\w*=`)

// shellWords returns the words of a command that only a shell would act on, but for those that its program is known to want.
func shellWords(command []string) (words []string) {
	program := filepath.Base(command[0])
	if slices.Contains([]string{"cd", "export", "source"}, command[0]) || syntax.IsKeyword(command[0]) && program != "time" ||
		strings.Contains(command[0], "=") && assignment().MatchString(command[0]) {
		words = append(words, command[0])
	}
	// pattern says that the next word which is no option is a pattern or a script.
	pattern := strings.HasSuffix(program, "grep") || strings.HasSuffix(program, "awk") || slices.Contains([]string{"rg", "sed", "jq"}, program)
	executes := false
	for i, word := range command[1:] {
		before := command[i]
		switch {
		case strings.HasPrefix(word, "-"):
			executes = executes || strings.HasPrefix(word, "-exec") || strings.HasPrefix(word, "-ok") || word == "-x"
		case strings.Trim(word, "0123456789") == "": // an option's value
		case before == "-F" && strings.HasSuffix(program, "awk"), takesText(program, before):
			pattern = pattern && before != "-e"
		case pattern:
			pattern = false
		case program == "tr", program == "expr", program == "test", word == ";" && executes:
		case strings.ContainsAny(word, ";&|<>$`") && shellSyntax().MatchString(word): // so that most runs never compile the expression
			words = append(words, word)
		}
	}
	return words
}

// takesText reports whether the value of a program's option is a separator or a script.
func takesText(program, option string) bool {
	switch option {
	case "-c":
		return strings.HasSuffix(program, "sh") || strings.HasPrefix(program, "python")
	case "-d", "-t":
		return slices.Contains([]string{"cut", "paste", "sort", "join"}, program)
	case "-e", "-ne", "-pe", "--delimiter", "--separator", "--sep":
		return program != "echo"
	}
	return false
}

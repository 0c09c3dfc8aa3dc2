package runner

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// This file finds what set-up lines have done to their shell besides its environment, and writes bash that does it again.

// A shellState holds text by key: "umask", "soft", "hard", "nice", "options", "aliases", "functions", and "$NAME" for each variable.
type shellState map[string]string

// printState returns bash that prints a shellState, with a NUL after each key and each text,
// and then an empty key. It needs no new process on Linux, as a limit may now forbid one.
func printState() string {
	var names strings.Builder
	for _, first := range "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" {
		fmt.Fprintf(&names, ` "${!%c@}"`, first)
	}
	// It is one line, so that bash numbers the set-up lines as if it were not there.
	return strings.ReplaceAll(`{ builtin printf 'options\0'; builtin set +o; builtin shopt -p
builtin printf '\0umask\0'; builtin umask
builtin printf '\0soft\0'; builtin ulimit -Sa
builtin printf '\0hard\0'; builtin ulimit -Ha
builtin printf '\0aliases\0'; builtin alias -p
builtin printf '\0functions\0'; builtin declare -f
builtin printf '\0nice\0'
if [[ -r /proc/self/stat ]]; then IFS=' ' builtin read -ra _jobfan </proc/self/stat; builtin printf %s "${_jobfan[18]}"; else /bin/ps -o nice= -p $$; fi
builtin unset _jobfan
for _jobfan in`+names.String()+`; do builtin printf '\0$%s\0' "$_jobfan"; builtin declare -p "$_jobfan"; done
builtin unset _jobfan; builtin printf '\0\0'; } 2>/dev/null || :
`, "\n", "; ")
}

// cutState reads what printState prints. The state is nil if that is not all there.
func cutState(fields []string) (state shellState, rest []string) {
	state = shellState{}
	for ; len(fields) > 1 && fields[0] != ""; fields = fields[2:] {
		state[fields[0]] = fields[1]
	}
	if len(fields) < 2 {
		return nil, nil
	}
	return state, fields[1:]
}

var limitLine = lazyregexp.New(`(?m)(-[a-zA-Z])\) (\w+)$`)

// limits returns the values of "soft" or "hard" by the options of ulimit.
func (s shellState) limits(key string) map[string]string {
	limits := map[string]string{}
	for _, m := range limitLine().FindAllStringSubmatch(s[key], -1) {
		limits[m[1]] = m[2]
	}
	return limits
}

// launcher returns the words that start a command with the limits, the umask and the priority of after, or nil if those are as before.
func launcher(before, after shellState, exported []string, bash string) []string {
	var steps []string
	soft, hard := after.limits("soft"), after.limits("hard")
	oldSoft, oldHard := before.limits("soft"), before.limits("hard")
	for _, option := range slices.Sorted(maps.Keys(soft)) {
		if hard[option] != oldHard[option] {
			steps = append(steps, "ulimit "+option+" "+hard[option])
		}
		if hard[option] != oldHard[option] || soft[option] != oldSoft[option] {
			steps = append(steps, "ulimit -S "+option+" "+soft[option])
		}
	}
	if after["umask"] != before["umask"] {
		steps = append(steps, "umask "+strings.TrimSpace(after["umask"]))
	}
	start := `exec -- "$@"`
	was, _ := strconv.Atoi(strings.TrimSpace(before["nice"]))
	if is, err := strconv.Atoi(strings.TrimSpace(after["nice"])); err == nil && is != was {
		start = fmt.Sprintf(`exec %s -n %d -- "$@"`, escape.ShellWord(systemProgram("nice")), is-was)
	} else if len(steps) == 0 {
		return nil
	}
	if strings.Contains(after["options"], "set -o posix") { // it counts files in other blocks
		steps = slices.Insert(steps, 0, "set -o posix")
	}
	// With -p, bash reads no BASH_ENV, and no exported function takes the place of a builtin.
	// It also passes on its own options in the place of exported ones, so those are set again.
	if options, _ := lookUp(exported, "BASHOPTS"); options != "" {
		steps = append(steps, "shopt -s "+strings.ReplaceAll(options, ":", " "))
	}
	if options, _ := lookUp(exported, "SHELLOPTS"); options != "" {
		steps = append(steps, "set +p -o "+strings.ReplaceAll(options, ":", " -o "))
	}
	return []string{bash, "-p", "-c", strings.Join(append(steps, start), " && "), "set-up"}
}

// systemProgram returns a path that does not depend on a task's PATH, if there is one in the usual places.
func systemProgram(name string) string {
	for _, dir := range []string{"/usr/bin/", "/bin/"} {
		if _, err := os.Stat(dir + name); err == nil {
			return dir + name
		}
	}
	return name
}

var functionHead = lazyregexp.New(`(?m)^(\S+) \(\) \n\{ $`)

// functions returns the definitions by their names.
func (s shellState) functions() map[string]string {
	text, functions := s["functions"], map[string]string{}
	for _, at := range slices.Backward(functionHead().FindAllStringSubmatchIndex(text, -1)) {
		functions[text[at[2]:at[3]]], text = text[at[0]:], text[:at[0]]
	}
	return functions
}

// ownOptions make the set-up lines strict or talkative. As with a script that a job script calls, they are not a task's.
var ownOptions = []string{"set -o errexit\n", "set -o nounset\n", "set -o xtrace\n", "set -o verbose\n"}

// maxPrelude is well within what one variable may hold.
const maxPrelude = 96 << 10

// prelude returns bash for the options, aliases, functions and unexported variables that are
// new in after. The largest of those that do not fit are left out, and named in tooLarge.
func prelude(before, after shellState, exported []string) (text string, tooLarge []string) {
	type definition struct{ name, text string }
	var all []definition
	old := before.functions()
	for name, text := range after.functions() {
		if text != old[name] {
			all = append(all, definition{name, text})
		}
	}
	for key, text := range after {
		name, isVariable := strings.CutPrefix(key, "$")
		_, inherited := lookUp(exported, name)
		// bash makes some of its own as it goes.
		if isVariable && before[key] == "" && !inherited && !strings.HasPrefix(name, "BASH") && name != "PIPESTATUS" && name != "FUNCNAME" && text != "" {
			all = append(all, definition{name, fmt.Sprintf("[[ ${%s+set} ]] || %s", name, text)}) // a task's own --env wins
		}
	}
	if after["aliases"] != before["aliases"] {
		all = append(all, definition{"alias", after["aliases"]})
	}
	slices.SortFunc(all, func(a, b definition) int { return cmp.Or(len(a.text)-len(b.text), strings.Compare(a.name, b.name)) })

	// A function may need extglob to be read at all, while noglob or allexport is only for the task.
	var first, last strings.Builder
	for line := range strings.Lines(after["options"]) {
		switch {
		case strings.Contains("\n"+before["options"], "\n"+line):
		case slices.Contains(ownOptions, line):
		case strings.HasPrefix(line, "shopt"):
			first.WriteString(line)
		default:
			last.WriteString(line)
		}
	}
	needsExtglob := !strings.Contains(after["options"], "shopt -s extglob") && len(all) > 0
	if needsExtglob { // it may have been on only while the function was defined
		first.WriteString("shopt -s extglob\n")
	}
	for _, d := range all {
		if first.Len()+len(d.text) > maxPrelude {
			tooLarge = append(tooLarge, d.name)
		} else {
			first.WriteString(d.text)
		}
	}
	if needsExtglob {
		first.WriteString("shopt -u extglob\n")
	}
	return first.String() + last.String(), tooLarge
}

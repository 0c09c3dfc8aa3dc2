package resource

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// This file reads the #SBATCH lines of a job script, as sbatch does.

const shortOptions = "a=array A=account b=begin B=extra-node-info c=cpus-per-task C=constraint d=dependency D=chdir e=error F=nodefile G=gpus " +
	"h=help H=hold i=input J=job-name k=no-kill L=licenses m=distribution M=clusters n=ntasks N=nodes o=output O=overcommit p=partition q=qos " +
	"Q=quiet s=oversubscribe S=core-spec t=time v=verbose V=version w=nodelist W=wait x=exclude"

var (
	directiveLine = lazyregexp.New(`^#(?:SBATCH|SLURM)`)
	// pairLine is one that only a file of pairs would hold.
	pairLine = lazyregexp.New(`^(?:#SBATCH\s+|--)?[a-z][\w-]*\s*=|^--`)
	// otherDirective is for another scheduler. sbatch translates some of those.
	otherDirective = lazyregexp.New(`^#(?:PBS|BSUB)\b`)
)

func hasShebang(lines []string) bool { return strings.HasPrefix(lines[0], "#!") }

// isScript tells a job script from pairs, among which there may be #SBATCH lines too.
func isScript(lines []string) bool {
	if hasShebang(lines) {
		return true
	}
	var directives, pairs, commands bool
	for _, line := range lines {
		line = strings.TrimSpace(line)
		switch first, _, _ := strings.Cut(line, ","); {
		case pairLine().MatchString(line), slices.Contains(switches, first):
			pairs = true
		case directiveLine().MatchString(line):
			directives = true
		case line != "" && line[0] != '#':
			commands = true
		}
	}
	return directives && (commands || !pairs)
}

// A word is an argument for sbatch, and the number of its line.
type word struct {
	text string
	line int
}

// addScript returns notices of all in the script that has no effect.
func (s Set) addScript(lines []string) (notices []string, err error) {
	words, notices, err := directivesOf(lines)
	for len(words) > 0 && err == nil {
		line := words[0].line
		if words, err = s.addOption(words[0].text, words[1:]); err != nil {
			err = fmt.Errorf("line %d: %w", line, err)
		}
	}
	if _, ignored := s["ignore-pbs"]; !ignored && slices.ContainsFunc(lines, otherDirective().MatchString) {
		notices = append(notices, "its #PBS or #BSUB lines are not read: write what they ask for as #SBATCH lines")
	}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, arrayIndex) }) {
		notices = append(notices, indexNotice(s["array"]))
	}
	return slices.Concat(s.leaveOutReserved(), s.chooseGPUs(), notices), err
}

const arrayIndex = "SLURM_ARRAY_TASK_ID"

// indexNotice is for a script that picks its sample by its index. With that of jobfan's own array it would pick another, and succeed.
func indexNotice(array string) string {
	numbers, limit, limited := strings.Cut(array, "%")
	flags := "--range " + cmp.Or(numbers, "1-N")
	if limited {
		flags += " --jobs " + limit
	}
	return fmt.Sprintf("$%s is not the task's input, unless you say so: %s --env '%[1]s={}'", arrayIndex, flags)
}

// directivesOf returns the words on the #SBATCH lines before the first command.
func directivesOf(lines []string) (words []word, notices []string, err error) {
	body, size := 0, 0
	var ignored []string
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		mark := directiveLine().FindString(trimmed)
		switch {
		case mark == "":
			if body == 0 && trimmed != "" && trimmed[0] != '#' {
				body = i + 1
			}
		case body > 0, line[0] != '#' && hasShebang(lines): // without that line, sbatch has no opinion
			ignored = append(ignored, fmt.Sprint(i+1))
		default:
			texts, err := splitDirective(trimmed[len(mark):])
			if err != nil {
				return nil, nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			for _, text := range texts {
				words = append(words, word{text, i + 1})
			}
		}
		if body == 0 {
			size += len(line) + 1
		}
	}
	if size > maxText {
		return nil, nil, fmt.Errorf("more than %d KiB come before its first command: give only the #SBATCH lines", maxText>>10)
	}
	if len(ignored) > 0 {
		notices = append(notices, fmt.Sprintf("an #SBATCH that is indented or follows a command is only a comment, as for sbatch (line %.60s)", strings.Join(ignored, ", ")))
	}
	if body > 0 {
		notices = append(notices, fmt.Sprintf("its commands, from line %d on, are not run: give those that prepare with --setup, and the rest as COMMAND", body))
	}
	return words, notices, nil
}

// splitDirective is no shell: a backslash works inside either kind of quotes, and a # ends the line even inside a word.
func splitDirective(line string) (words []string, err error) {
	var text []byte
	var quote byte
	begun := false
	for i := 0; i < len(line) && (quote != 0 || line[i] != '#'); i++ {
		switch c := line[i]; {
		case quote == 0 && (c == ' ' || c == '\t'):
			if begun {
				words, text, begun = append(words, string(text)), nil, false
			}
			continue
		case c == '\\':
			if i++; i < len(line) {
				text = append(text, line[i])
			} else if !begun {
				continue
			}
		case c == quote && quote != 0:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			text = append(text, c)
		}
		begun = true
	}
	if quote != 0 {
		return nil, fmt.Errorf("the quote %c is not closed: close it, or remove it", quote)
	}
	if begun {
		words = append(words, string(text))
	}
	return words, nil
}

// addOption reads the option in text, whose value may be the first of the words that follow, and returns the others.
func (s Set) addOption(text string, rest []word) (_ []word, err error) {
	var key, value string
	var joined bool
	switch {
	case text == ":", strings.EqualFold(text, "hetjob"), strings.EqualFold(text, "packjob"):
		return nil, errors.New("it is a heterogeneous job, and a task has one set of resources: keep one part's lines, or make each part a stage of a pipeline")
	case text == "--":
		return rest, nil
	case strings.HasPrefix(text, "--"):
		key, value, joined = strings.Cut(text, "=")
		if key, err = longOption(key); err != nil {
			return nil, err
		}
	case len(text) > 1 && text[0] == '-':
		_, names, known := strings.Cut(" "+shortOptions, " "+text[1:2]+"=")
		if !known {
			return nil, fmt.Errorf("sbatch has no option %.40q: correct it, or remove it", text)
		}
		key, _, _ = strings.Cut(names, " ")
		if value, joined = text[2:], len(text) > 2; joined && !needsValue(key) && key != "no-kill" {
			s.assign(key, "")
			return s.addOption("-"+value, rest)
		}
	default:
		return nil, fmt.Errorf("%.40q is neither an option nor a value: put a value with spaces in quotes, no spaces around =, and # before a comment", text)
	}
	// One that a site has added has a value if one follows, since sbatch would refuse a word by itself.
	added := !slices.Contains(knownOptions(), key)
	if !joined && len(rest) > 0 && (needsValue(key) || added && !strings.HasPrefix(rest[0].text, "-")) {
		value, joined, rest = rest[0].text, true, rest[1:]
	}
	switch {
	case needsValue(key) && !joined:
		return nil, fmt.Errorf("%.40s needs a value", text)
	case needsValue(key) && value == "":
		delete(s, key)
	default:
		s.assign(key, strings.TrimSpace(value))
	}
	return rest, nil
}

func knownOptions() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(interpreted, valued, switches, slices.Collect(maps.Keys(reserved))))))
}

// longOption returns the key for an option that may be cut short.
func longOption(written string) (string, error) {
	key := normalKey(written)
	switch {
	case !keyForm().MatchString(key):
		return "", fmt.Errorf("%.40q is not an option's name: correct it, or remove it", written)
	case key == "cluster":
		return "clusters", nil
	case key == "workdir": // its name before Slurm 17
		return "chdir", nil
	}
	full := slices.DeleteFunc(append(knownOptions(), "tasks-per-node"), func(name string) bool { return !strings.HasPrefix(name, key) })
	switch {
	case len(full) == 0, slices.Contains(full, key):
		return key, nil
	case len(full) > 1:
		return "", fmt.Errorf("%s may be short for --%s: write it in full", written, strings.Join(full, " or --"))
	}
	return normalKey(full[0]), nil
}

// assign lets a later option win, and spells its value as the rest of this package expects.
func (s Set) assign(key, value string) {
	switch {
	case key == "mail-type" && s[key] != "" && !strings.EqualFold(s[key], "none"): // these add up
		if strings.EqualFold(value, "none") {
			return
		}
		value = s[key] + "," + value
	case key == "exclusive":
		delete(s, "oversubscribe")
		value = strings.TrimPrefix(strings.ToLower(value), "exclusive")
	case key == "oversubscribe":
		delete(s, "exclusive")
	case key == "time", key == "time-min":
		if strings.HasSuffix(value, "-") {
			value += "0"
		}
	case key != "gres" && slices.Contains(gpuKeys, key):
		if gpuTypeForm().MatchString(value) && !gpuCountForm().MatchString(value) {
			value += ":1"
		}
	}
	s[key] = value
}

// leaveOutReserved removes the options that are jobfan's to set. The one that describes a task stays, for Check to refuse.
func (s Set) leaveOutReserved() (notices []string) {
	byCure := map[string][]string{}
	for _, key := range s.keys() {
		if cure, ok := reserved[key]; ok && key != "tres-per-task" {
			cure = strings.TrimSuffix(cure, "; remove it")
			byCure[cure] = append(byCure[cure], "--"+key)
			delete(s, key)
		}
	}
	for cure, keys := range byCure {
		notices = append(notices, fmt.Sprintf("left out %s: %s", strings.Join(keys, ", "), cure))
	}
	slices.Sort(notices)
	return notices
}

// chooseGPUs keeps the largest of several requests for GPUs. Slurm meets them all with the same devices.
func (s Set) chooseGPUs() (notices []string) {
	keys := s.given(gpuKeys)
	if len(keys) < 2 {
		return nil
	}
	ranks, _ := parseCount(s["ntasks"])
	perNode, _ := parseCount(s["ntasks-per-node"])
	times := map[string]int{"gpus": 1, "gpus-per-task": max(ranks, max(perNode, 1)*s.Nodes()), "gpus-per-node": s.Nodes(), "gres": s.Nodes()}
	weight := func(key string) float64 { // of equal ones, that which names a type is the longer
		return countGPUs(key, s[key])*float64(times[key]) + float64(strings.Count(strings.ReplaceAll(s[key], "gpu:", ""), ":"))/100
	}
	best := keys[0]
	for _, key := range keys {
		if weight(key) > weight(best) {
			best = key
		}
	}
	for _, key := range keys {
		if key != best {
			notices = append(notices, fmt.Sprintf("left out the GPUs of --%s=%s, as --%s=%s asks for them too", key, s[key], best, s[best]))
			s.withdraw(key)
		}
	}
	return notices
}

package resource

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/charset"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

const maxText = 64 << 10

// Parse reads resources from a JSON object, from key=value pairs between commas
// or line ends, or from @FILE, which holds either or a job script. It reads the
// form only: the content is for [Set.Check].
//
// Among pairs, what follows a comma goes on with the value before it
// (partition=a,b), unless it is a pair itself or an option that needs no value
// (exclusive). Any value may be put in quotes. "#" starts a comment, but
// #SBATCH lines are read.
func Parse(text string) (Set, error) {
	s, _, err := ParseWithNotice(text)
	return s, err
}

// ParseWithNotice also says what in a job script has no effect, if anything.
func ParseWithNotice(text string) (_ Set, notice string, err error) {
	source := "job resources"
	if path, ok := strings.CutPrefix(strings.TrimSpace(text), "@"); ok {
		if text, err = readFile(path); err != nil {
			return nil, "", usage.Errorf("%s: %w", source, err)
		}
		source += " in " + path
	} else if isFile(text) {
		return nil, "", usage.Errorf("%s: to read that file, write @%s", source, text)
	}
	s := Set{}
	lines := strings.Split(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n")
	switch {
	case strings.Contains(text, "#") && isScript(lines):
		var notices []string
		notices, err = s.addScript(lines)
		// With no #!, lines that sbatch would refuse may be pairs, such as #SBATCH --mem=1G,time=30.
		if pairs := (Set{}); (err != nil || s.Check() != nil) && !hasShebang(lines) && len(text) <= maxText && pairs.addLines(lines) == nil && pairs.Check() == nil {
			return pairs, "", nil
		} else if len(notices) > 0 {
			notice = strings.Join(append([]string{source + ":"}, notices...), "\n")
		}
	case len(text) > maxText:
		err = fmt.Errorf("more than %d KiB: give only options, as in mem=1G,time=30", maxText>>10)
	case strings.HasPrefix(strings.TrimSpace(text), "{"):
		err = s.addJSON(text)
	default:
		err = s.addLines(lines)
	}
	if err != nil {
		return nil, "", usage.Errorf("%s: %w", source, err)
	}
	return s, notice, nil
}

// isFile reports whether text can be no option, and names a file.
func isFile(text string) bool {
	if strings.ContainsAny(text, "={#") || !strings.ContainsAny(text, "./") {
		return false
	}
	info, err := os.Stat(text)
	return err == nil && !info.IsDir()
}

// readFile returns the start of a file as UTF-8: enough to tell if it is too long.
func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, 4*maxText))
	if err != nil {
		return "", err
	}
	if len(data) == 0 {
		return "", fmt.Errorf("%s is empty: write options in it, as in mem=1G", path)
	}
	return charset.Whole(data), nil
}

func (s Set) add(key, value string) error {
	name, value := normalKey(key), normalValue(value)
	if !keyForm().MatchString(name) {
		return fmt.Errorf(`%.40q is not an option's name: write mem=1G,time=30 or {"mem": "1G", "time": 30}`, key)
	}
	if old, ok := s[name]; ok && old != value {
		return fmt.Errorf("%s is given twice, as %q and %q: keep one", name, old, value)
	}
	s[name] = value
	return nil
}

func (s Set) addJSON(text string) error {
	text = strings.TrimSpace(text)
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return fmt.Errorf(`not valid JSON (%w): write {"mem": "1G"}, with double quotes, or mem=1G`, err)
	}
	// Tokens, unlike a map, show a key that is given twice. None can fail now.
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	_, _ = dec.Token()
	for dec.More() {
		key, _ := dec.Token()
		token, _ := dec.Token()
		value := fmt.Sprint(token)
		switch token := token.(type) {
		case json.Delim:
			return fmt.Errorf(`%.40q must be text, a number, true or false: write a list as "a,b"`, key)
		case json.Number: // Python writes 4.0
			if n, err := token.Float64(); err == nil && strings.ContainsAny(value, ".eE") {
				value = strconv.FormatFloat(n, 'f', -1, 64)
			}
		case nil:
			value = unset
		}
		if err := s.add(fmt.Sprint(key), value); err != nil {
			return err
		}
	}
	return nil
}

func (s Set) addLines(lines []string) error {
	for i, line := range lines {
		err := s.addPairs(strings.TrimPrefix(strings.TrimSpace(line), "#SBATCH"))
		if err != nil && len(lines) > 1 {
			err = fmt.Errorf("line %d: %w", i+1, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// field matches what stands before the next comma or comment. Its groups are
// the key, if there is one, and a value in double quotes, in single quotes or bare.
var field = lazyregexp.New(`^(?:([^=,#]+)=)?(?:\s*("(?:[^"\\]|\\.)*")|\s*'([^']*)'|([^,]*?))(?:\s*,|\s+#.*|\s*$)`)

// runOn matches a second pair inside a value: "1G time=5".
var runOn = lazyregexp.New(`[\s;][\w-]+=`)

// cutField returns the first field of a line, and the rest.
func cutField(line string) (key, value, rest string, err error) {
	m := field().FindStringSubmatch(line)
	bare := strings.TrimSpace(m[4])
	key, value, rest = m[1], m[3]+bare, strings.TrimSpace(line[len(m[0]):])
	switch {
	case m[2] != "":
		if value, err = strconv.Unquote(m[2]); err != nil {
			err = fmt.Errorf(`%.40s holds a bad escape: write \\ for a backslash`, m[2])
		}
	case strings.IndexAny(bare, `"'`) == 0:
		err = fmt.Errorf("the quote in %.40s is not closed at the value's end: close it, or remove it", bare)
	case runOn().MatchString(bare):
		err = fmt.Errorf("%.40q holds more than one option: put a comma between them, or the value in quotes", m[0])
	}
	return key, value, rest, err
}

func (s Set) addPairs(line string) error {
	type pair struct{ key, value string }
	var pairs []pair
	for line = strings.TrimSpace(line); line != "" && line[0] != '#'; {
		key, value, rest, err := cutField(line)
		if err != nil {
			return err
		}
		line = rest
		var open *pair // the pair whose value this field may go on with
		if n := len(pairs); n > 0 && pairs[n-1].value != "" {
			open = &pairs[n-1]
		}
		switch {
		case open != nil && goesOn(open.key, cmp.Or(key, value)):
			open.value += "," + strings.TrimPrefix(key+"="+value, "=")
		case key != "":
			pairs = append(pairs, pair{key, value})
		case value == "": // a spare comma
		case open != nil && !standsAlone(value):
			open.value += "," + value
		default:
			pairs = append(pairs, pair{key: value})
		}
	}
	for _, p := range pairs {
		if err := s.add(p.key, p.value); err != nil {
			return err
		}
	}
	return nil
}

// goesOn reports whether a word belongs to an option's list, though it looks like an option itself.
func goesOn(key, word string) bool {
	switch normalKey(key) {
	case "mail-type":
		return strings.EqualFold(word, "requeue")
	case "export":
		return word != strings.ToLower(word)
	case "acctg-freq":
		return word == "task" || word == "energy" || word == "filesystem"
	case "gpu-freq":
		return word == "memory"
	}
	return false
}

// standsAlone reports whether a word after a comma is an option rather than
// more of a list.
func standsAlone(word string) bool {
	return strings.HasPrefix(word, "--") || slices.Contains(switches, normalKey(word))
}

// String returns key=value,… sorted by key, in the form that [Parse] reads.
func (s Set) String() string {
	pairs := make([]string, 0, len(s))
	for _, key := range s.keys() {
		switch {
		case s[key] != "":
			pairs = append(pairs, key+"="+quoteIfNeeded(s[key]))
		case standsAlone(key):
			pairs = append(pairs, key)
		default:
			pairs = append(pairs, key+"=true")
		}
	}
	return strings.Join(pairs, ",")
}

var plainValue = lazyregexp.New(`^[\w.:/@%+*&|(){}\[\]-]+$`)

func quoteIfNeeded(value string) string {
	for i, part := range strings.Split(value, ",") {
		if !plainValue().MatchString(part) || i > 0 && standsAlone(part) {
			return strconv.Quote(value)
		}
	}
	return value
}

package input

import (
	"os/exec"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A shell is a program that runs text.
type shell struct {
	// prefix comes before the text. The name is bare, as nodes may differ.
	prefix   []string
	language syntax.LangVariant
}

var (
	bash  = &shell{[]string{"bash", "-o", "pipefail", "-c"}, syntax.LangBash}
	posix = &shell{[]string{"sh", "-c"}, syntax.LangPOSIX}
)

// shellFor returns the shell of a dialect.
func shellFor(d Dialect) *shell {
	sh := findShell()
	if d == Strict {
		return &shell{slices.Insert(slices.Clone(sh.prefix), 1, stopAtFailure), sh.language}
	}
	return sh
}

const stopAtFailure = "-e"

// A multitude says how many inputs a task may have.
type multitude int

const (
	oneInput multitude = iota
	severalInputs
	// aGroup is several inputs, which may agree where there is room for one.
	aGroup
)

func findShell() *shell {
	if _, err := exec.LookPath("bash"); err != nil {
		return posix
	}
	return bash
}

func (sh *shell) args(text string) []string {
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		text = " " + text // or the shell would take it for an option
	}
	return append(slices.Clip(sh.prefix), text)
}

// shellText undoes args. Where there is bash, sh -c is the user's own command.
func shellText(args []string) (text string, ok bool) {
	if len(args) > 2 && args[1] == stopAtFailure && args[0] == bash.prefix[0] {
		args = slices.Delete(slices.Clone(args), 1, 2)
	}
	last := len(args) - 1
	if last > 0 && (slices.Equal(args[:last], bash.prefix) || slices.Equal(args[:last], posix.prefix) && findShell() == posix) {
		return args[last], true
	}
	return "", false
}

// A script is a template as the shell's parser sees it.
type script struct {
	// text is the template with a 0 for each hole, which parses nearly anywhere.
	text string
	// places has an entry for each piece of the template, which is nil unless that is a hole.
	places []*place
	// holes are their offsets in text.
	holes []int
	file  *syntax.File
}

func (sh *shell) parse(t template) (*script, error) {
	var text strings.Builder
	var holes, offsets []int // in t, and in text
	for i, p := range t {
		if p.hole != nil {
			holes, offsets = append(holes, i), append(offsets, text.Len())
			p.text = "0"
		}
		text.WriteString(p.text)
	}
	s := &script{text: text.String(), places: make([]*place, len(t))}
	// To a shell these bytes are letters, but the parser takes CR for a space
	// and refuses what is not UTF-8.
	masked := []byte(s.text)
	valid := utf8.Valid(masked)
	for i, c := range masked {
		if c == '\r' || c >= utf8.RuneSelf && !valid {
			masked[i] = '%'
		}
	}
	parser := syntax.NewParser(syntax.Variant(sh.language), syntax.KeepComments(true))
	file, err := parser.Parse(strings.NewReader(string(masked)), "")
	if err != nil {
		return nil, err
	}
	s.holes, s.file = offsets, file
	for i, at := range locateAll(file, s.text, offsets) {
		s.places[holes[i]] = at
	}
	return s, nil
}

// dropCommentedHoles leaves the placeholders in comments as they are written.
// Filled in, a line break would end the comment.
func (sh *shell) dropCommentedHoles(t template) template {
	s, err := sh.parse(t)
	if err != nil {
		return t
	}
	kept := slices.Clone(t)
	for i, at := range s.places {
		if at != nil && at.comment {
			kept[i].hole = nil
		}
	}
	return kept
}

// compileAppended is compile for t and then input, as its last arguments.
func (sh *shell) compileAppended(t, input template, inputs multitude) ([]template, error) {
	if last := len(t) - 1; last >= 0 && t[last].hole == nil {
		t = append(slices.Clone(t[:last]), piece{text: strings.TrimRight(t[last].text, "\n")})
	}
	t = slices.Concat(t, template{{text: " "}}, input)
	const cure = "write {} where it belongs"
	s, err := sh.parse(t)
	if err != nil {
		return nil, usage.Errorf("the input cannot be appended to the command (%v): %s", err, cure)
	}
	if at := s.places[len(t)-1]; at.comment {
		return nil, usage.Errorf("the input would be appended to a comment: %s", cure)
	} else if !at.operand || at.end-at.start != 1 {
		return nil, usage.Errorf("the appended input would not be an argument of the last command: %s", cure)
	}
	return sh.compile(t, inputs)
}

// compile gives each hole its quoting. It returns t in parts, such that a part
// that takes input can be repeated if a task has several.
func (sh *shell) compile(t template, inputs multitude) ([]template, error) {
	s, err := sh.parse(t)
	if err != nil && t.takesInput() {
		return nil, usage.Errorf("the command cannot be read as %s, so its input cannot be quoted (%v): correct it, or move it to a script", sh.prefix[0], err)
	} else if err != nil {
		return []template{t}, nil
	}
	var words []*place
	plain := map[[2]int]bool{} // by a word's bounds, as one may hold thousands of holes
	for i, p := range t {
		at := s.places[i]
		switch {
		case at == nil:
			continue
		case p.isMark() && (at.refusal != "" || !at.glued):
			continue // digits need no quotes
		case at.refusal != "":
			return nil, usage.Errorf("%s cannot be quoted safely %s", p.text, strings.ReplaceAll(at.refusal, "{}", p.text))
		case p.isInput() && !at.repeatable && ((inputs == aGroup && p.varies()) || (p.hole.list && at.operand && (inputs == oneInput || !p.varies()))):
			p.hole.single = true
		case inputs != oneInput && p.varies() && !at.repeatable:
			return nil, usage.Errorf("with -n, %s stands for several inputs, but there is room for one word where it is: use it as an argument, or write for x in %[1]s; do …; done", p.text)
		case inputs != oneInput && p.varies():
			words = append(words, at)
		}
		word := [2]int{at.start, at.end}
		if _, known := plain[word]; !known {
			plain[word] = isPlain(s.text[at.start:at.end])
		}
		at.apply(p.hole, s.text, plain[word])
	}
	return cutAround(t, words), nil
}

// cutAround cuts t at both ends of each word that is not inside another.
func cutAround(t template, words []*place) []template {
	cuts := map[int]bool{}
	slices.SortFunc(words, func(a, b *place) int { return a.start - b.start })
	reached := 0
	for _, w := range words {
		if w.end >= reached {
			cuts[w.start], cuts[w.end], reached = true, true, w.end
		}
	}
	var parts []template
	var part template
	offset := 0
	for _, p := range t {
		for rest := p.text; rest != ""; {
			if cuts[offset] && part != nil {
				parts, part = append(parts, part), nil
			}
			if p.hole != nil {
				part, offset = append(part, p), offset+1
				break
			}
			n := 1
			for n < len(rest) && !cuts[offset+n] {
				n++
			}
			part = append(part, piece{text: rest[:n]})
			rest, offset = rest[n:], offset+n
		}
	}
	return append(parts, part)
}

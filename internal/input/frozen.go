package input

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/input/snapshot"
	"github.com/jobfan/jobfan/internal/text/escape"
)

// This file points a plan to the copy of a snapshot. It changes templates and
// never tasks, so what comes from an input stays as it is.

// UsesSnapshot reports whether anything in the tasks leads to the copy of s.Snapshot.
func (s Spec) UsesSnapshot() bool {
	s.Warn = func(string) {}
	p, err := parsePlan(s, s.scope(nil))
	return err != nil || p.freeze(s.Snapshot) || strings.Contains(strings.Join(slices.Concat(s.Command, s.Env), " "), snapshot.Variable)
}

// known splits a word into what a snapshot can judge, and the rest. That is all of it, or else its [snapshot.Head].
func (t template) known() (text string, rest template) {
	first := slices.IndexFunc(t, func(p piece) bool { return p.hole != nil })
	if first < 0 {
		return t.String(), nil
	}
	start := t[:first].String()
	if text = snapshot.Head(start); text == start {
		return text, t[first:]
	}
	return text, slices.Concat(template{{text: start[len(text):]}}, t[first:])
}

// freeze reports whether it has pointed anything to the copy.
func (p *plan) freeze(s *snapshot.Snapshot) bool {
	at := s.Start()
	if dir, rest := p.dir.known(); rest != nil {
		at = at.After("")
	} else if dir != "" {
		at = at.After(dir)
	}
	var env []variable
	for _, pair := range s.Env(at) {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(p.env, func(own variable) bool { return own.name == name }) {
			env = append(env, variable{name, template{{text: value}}})
		}
	}
	for _, v := range p.env {
		value, rest := v.value.known()
		if changed := s.Setting(at, v.name, value); changed != value {
			v.value = slices.Concat(template{{text: changed}}, rest)
		}
		env = append(env, v)
	}
	if p.env = env; p.shell != nil {
		p.command[0] = p.shell.freeze(p.command[0], s, at)
		return at.UsesCopy()
	}
	words, rests := make([]string, len(p.command)), make([]template, len(p.command))
	for i, t := range p.command {
		words[i], rests[i] = t.known()
	}
	var command []template
	for i, change := range s.Words(at, words) {
		if change == nil {
			command = append(command, p.command[i])
		}
		for _, word := range change {
			command = append(command, slices.Concat(template{{text: word}}, rests[i]))
		}
	}
	p.command = command
	return at.UsesCopy()
}

// An edit replaces text[start:end] of a script.
type edit struct {
	start, end int
	text       string
}

// A freezer collects the edits that point a script to a copy.
type freezer struct {
	*script
	snapshot *snapshot.Snapshot
	edits    []edit
}

func (sh *shell) freeze(t template, s *snapshot.Snapshot, at snapshot.Place) template {
	parsed, err := sh.parse(t)
	if err != nil { // the shell will say what is wrong
		return t
	}
	f := freezer{script: parsed, snapshot: s}
	f.walk(parsed.file, at)
	slices.SortFunc(f.edits, func(a, b edit) int { return a.start - b.start })
	var edited template
	offset, edits := 0, f.edits
	for i, p := range t {
		if parsed.places[i] != nil {
			edited, offset = append(edited, p), offset+1
			continue
		}
		text, end := "", offset+len(p.text)
		for ; len(edits) > 0 && edits[0].end <= end; edits = edits[1:] {
			text, offset = text+parsed.text[offset:edits[0].start]+edits[0].text, edits[0].end
		}
		edited, offset = append(edited, piece{text: text + parsed.text[offset:end]}), end
	}
	return edited
}

// walk visits the commands of one shell in order, and follows its cd.
func (f *freezer) walk(shell syntax.Node, at snapshot.Place) {
	syntax.Walk(shell, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			if node != shell {
				f.walk(node, at)
				return false
			}
		case *syntax.Redirect:
			if word := f.known(n.Word); n.Op == syntax.RdrIn {
				f.replaceKnown(n.Word, word, f.snapshot.Path(at, word))
			} else if strings.Contains(n.Op.String(), ">") {
				at.Writes(word)
			}
		case *syntax.Assign:
			if n.Name == nil || n.Value == nil {
				break
			}
			if value := f.plain(n.Value.Parts); value != "" {
				f.replace(n.Value, value, f.snapshot.Setting(at, n.Name.Value, value))
			} else if first := f.plain(n.Value.Parts[:1]); strings.HasSuffix(first, ":") { // as in PYTHONPATH=src:$PYTHONPATH
				f.replace(n.Value.Parts[0], first, f.snapshot.Setting(at, n.Name.Value, first))
			}
		case *syntax.CallExpr:
			at = f.call(n.Args, at)
		}
		return true
	})
}

// call edits the words of a command, and returns the place of the next.
func (f *freezer) call(args []*syntax.Word, at snapshot.Place) snapshot.Place {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = f.known(arg)
	}
	if len(words) > 0 && slices.Contains([]string{"cd", "pushd", "popd"}, words[0]) {
		if len(words) == 2 && words[1] != "-" {
			return at.After(f.plain(args[1].Parts))
		}
		return at.After("")
	}
	for i, change := range f.snapshot.Words(at, words) {
		if change != nil {
			f.replaceKnown(args[i], words[i], change...)
		}
	}
	return at
}

// known returns what a word stands for, or else its [snapshot.Head].
func (f *freezer) known(word *syntax.Word) string {
	if text := f.plain(word.Parts); text != "" {
		return text
	}
	start, end := bounds(word)
	if i := slices.IndexFunc(f.holes, func(at int) bool { return start <= at && at < end }); i >= 0 {
		end = f.holes[i]
	}
	source := f.text[start+len(f.quoteAt(start)) : end]
	if i := strings.IndexAny(source, "$`\\*?[{(~'\""); i >= 0 {
		source = source[:i]
	}
	return snapshot.Head(source)
}

func (f *freezer) quoteAt(offset int) string {
	if c := f.text[offset]; c == '"' || c == '\'' {
		return string(c)
	}
	return ""
}

// replaceKnown replaces the part of a word that known has returned.
func (f *freezer) replaceKnown(word *syntax.Word, old string, words ...string) {
	if f.plain(word.Parts) != "" {
		f.replace(word, old, words...)
	} else if words[0] != old {
		start, _ := bounds(word)
		quote := f.quoteAt(start)
		f.edits = append(f.edits, edit{start, start + len(quote) + len(old), quoted(words) + quote})
	}
}

// plain returns what the parts of a word stand for, or "" if that depends on an input or an expansion.
func (f *freezer) plain(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		start, end := bounds(part)
		if slices.ContainsFunc(f.holes, func(at int) bool { return start <= at && at < end }) {
			return ""
		}
		source, special := f.text[start:end], "$`\\"
		switch source[0] {
		case '\'':
			source, special = source[1:len(source)-1], ""
		case '"':
			source = source[1 : len(source)-1]
		default:
			special += "*?[{(~"
		}
		if strings.ContainsAny(source, special) {
			return ""
		}
		text.WriteString(source)
	}
	return text.String()
}

func (f *freezer) replace(node syntax.Node, old string, words ...string) {
	if start, end := bounds(node); !slices.Equal(words, []string{old}) {
		f.edits = append(f.edits, edit{start, end, quoted(words)})
	}
}

func quoted(words []string) string {
	for i, word := range words {
		if !isPlain(word) {
			words[i] = escape.ShellWord(word)
		}
	}
	return strings.Join(words, " ")
}

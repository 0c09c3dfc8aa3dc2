package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A section is the lines after a [title], up to the next one, as in a sequencer's sample sheet.
type section struct {
	title string
	// line is that of the title.
	line int
	// top is its first row that is no title or comment, if there is one.
	top candidate
}

// likelier reports whether s is the better one for a message to name.
func (s section) likelier(other section) bool {
	weights := func(s section) []int {
		return []int{s.top.matches, strings.Count(foldName(s.title), "data"), len(s.top.filled())}
	}
	return slices.Compare(weights(s), weights(other)) > 0
}

// sectionTitle returns the name in a line such as [Data], which a spreadsheet may have padded or quoted, or "".
func sectionTitle(line string) string {
	rest, opened := strings.CutPrefix(strings.TrimLeft(line, `" `), "[")
	if !opened {
		return ""
	}
	if title, rest, closed := strings.Cut(rest, "]"); closed && strings.Trim(rest, "\",; \t") == "" {
		return strings.TrimSpace(title)
	}
	return ""
}

// nextSection stops after the next title. With keep, one can go back to the
// lines before it, and the search ends before those take too much memory.
func (t *table) nextSection(lines *tableLines, separators []string, keep bool) (s section, err error) {
	for s.title == "" {
		if !keep {
			lines.forget()
		} else if lines.size > maxHeld/2 {
			return s, io.EOF
		}
		line, err := lines.next()
		if err != nil {
			return s, err
		}
		s.title, s.line = sectionTitle(line.text), lines.number
	}
	lines.inSection = true
	for titles := 0; titles <= maxTitles; {
		c, err := t.readCandidate(lines, separators)
		if err != nil {
			break // a fault is met again, if this is the section that is read
		} else if c.comment && c.matches == 0 {
			continue
		}
		if s.top, titles = c, titles+1; c.matches > 0 || len(c.filled()) > 1 {
			break
		}
	}
	lines.number = s.line
	return s, nil
}

// namesSection reports whether the user has named the section of this title.
func (t *table) namesSection(title string) bool {
	return t.section != "" && foldName(title) == foldName(cmp.Or(sectionTitle(t.section), t.section))
}

// enterNamedSection stops after the title that the user has named.
func (t *table) enterNamedSection(lines *tableLines, separators []string) error {
	var titles []string
	for {
		s, err := t.nextSection(lines, separators, false)
		switch {
		case errors.Is(err, io.EOF) && len(titles) == 0:
			return usage.Errorf("%s has no section %q, as no line is a title such as [Data]: leave out %s", t.name, t.section, t.setting("section", t.section))
		case errors.Is(err, io.EOF):
			return usage.Errorf("%s has no section %q: it has %s", t.name, t.section, listNames(titles))
		case err != nil:
			return err
		case t.namesSection(s.title):
			t.part = s.title
			return nil
		case len(titles) < maxColumns:
			titles = append(titles, s.title)
		}
	}
}

// chooseSection stops after the title of the first section that has the wanted
// names. It reports false if there is only one, whose title may be any title.
func (t *table) chooseSection(lines *tableLines, separators []string) (chosen bool, err error) {
	var best section
	var titles []string
	for !best.top.hasNames() {
		s, err := t.nextSection(lines, separators, true)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, err
		}
		if titles = append(titles, s.title); best.title == "" || s.top.hasNames() || s.likelier(best) {
			best = s
		}
	}
	switch t.firstSection = len(titles) == 1; {
	case best.top.hasNames():
	case len(titles) < 2 && !t.NoHeader:
		return false, nil
	case !t.requiresNames():
		return false, usage.Errorf("%s is in sections (%s): choose one, as with %s", t.name, listNames(titles), t.setting("section", best.title))
	}
	t.part, lines.number = best.title, best.line
	return true, nil
}

// warnOfLaterSections reads the rest of the file, and points to the sections that might have been meant as well.
func (t *table) warnOfLaterSections(lines *tableLines, separators []string) error {
	for {
		switch s, err := t.nextSection(lines, separators, false); {
		case err != nil:
			return err
		case foldName(s.title) == foldName(t.part):
			lines.warnOnce(s.line, fmt.Sprintf("starts [%s] again, and only the first is read: join them, or rename one", t.part))
		case t.section == "" && (s.top.hasNames() || t.firstSection):
			t.firstSection = false
			lines.warnOnce(s.line, fmt.Sprintf("starts [%s], which is not read, as a table ends with its section; to read it instead, add %s", s.title, t.setting("section", s.title)))
		}
	}
}

// hasTitle reports whether one of the kept lines up to the given one is the title of a section.
func (l *tableLines) hasTitle(last int) bool {
	return slices.ContainsFunc(l.kept[:last-l.forgotten], func(line tableLine) bool { return sectionTitle(line.text) != "" })
}

package compose

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// basics are the replacement strings that need no --plus, and can be renamed.
var basics = [...]string{"{}", "{.}", "{/}", "{//}", "{/.}", "{#}", "{%}"}

type edit func(value string) string

// A hole is a replacement string. It stands for a fact about the job, or else for edited values.
type hole struct {
	fact func(Job) string
	edit edit
	// position is 0 for all values, and counts from the end if it is negative.
	position int
	// numbered says that a position was written, if only 0.
	numbered bool
}

func (h *hole) takesAll() bool { return h != nil && h.fact == nil && h.position == 0 }

// uses says what the templates need of the plan.
type uses struct {
	// total is {##} or {0#}, ascending is {choose_k} and distinct is {uniq}.
	total, ascending, distinct bool
	// edits is any that changes a value.
	edits bool
	// end is a pattern that is anchored at the end.
	end bool
	// repeatedBreak is a tab or a line break in what is repeated for each value.
	repeatedBreak bool
}

func holdsPerl(text string) bool {
	_, after, found := strings.Cut(text, "{=")
	return found && strings.Contains(after, "=}")
}

// holeAt returns the replacement string that text starts with, if any, and its length.
func (p *Plan) holeAt(text string, u *uses) (h *hole, length int, err error) {
	// A position may follow the brace: {2.} is {.} for the second value.
	position, rest := "", ""
	if after, ok := strings.CutPrefix(text, "{"); ok {
		unsigned := strings.TrimPrefix(after, "-")
		if tail := strings.TrimLeft(unsigned, "0123456789"); tail != unsigned {
			position, rest = after[:len(after)-len(tail)], strings.TrimLeft(tail, space)
		}
	}
	if h, length, err = p.unpositioned(text, u); h != nil || err != nil || position == "" {
		return h, length, err
	}
	end := min(len(rest), maxReplacement)
	if h, length, err = p.unpositioned("{"+rest[:end], u); h == nil {
		return nil, 0, err
	}
	length, h.numbered = length+len(text)-len(rest)-1, true
	if h.position, err = strconv.Atoi(position); err != nil || h.fact != nil || h.position == 0 && position != "0" {
		return nil, 0, usage.Errorf("%s is not supported: a position counts from 1, and goes only with a replacement string for inputs", text[:length])
	}
	return h, length, nil
}

// maxReplacement bounds the search for the end of a replacement string.
const maxReplacement = 4096

func (p *Plan) unpositioned(text string, u *uses) (h *hole, length int, err error) {
	found := ""
	for i, basic := range basics {
		written := cmp.Or(p.options.renamed[i], basic)
		if strings.HasPrefix(text, written) && len(written) > length {
			found, length = basic, len(written)
		}
	}
	if found != "" {
		h = basicHole(found)
		u.edits = u.edits || h.fact == nil && found != "{}"
		return h, length, nil
	}
	if !p.options.plus || text[0] != '{' {
		return nil, 0, nil
	}
	inside, _, closed := strings.Cut(text[1:min(len(text), maxReplacement)], "}")
	if !closed {
		return nil, 0, nil
	}
	if h, err = p.plusHole(inside, u); err == nil && h != nil && strings.Contains(inside, "{") {
		err = errors.New("it has a { inside")
	}
	if err != nil {
		return nil, 0, usage.Errorf("{%s} is not supported: %w. Let the shell do it, as in $(echo {} | sed …), or leave out --plus if it is meant for the shell", inside, err)
	}
	return h, len(inside) + 2, nil
}

func basicHole(basic string) *hole {
	switch basic {
	case "{.}":
		return &hole{edit: dropExtensions(1)}
	case "{/}":
		return &hole{edit: base}
	case "{//}":
		return &hole{edit: directory}
	case "{/.}":
		return &hole{edit: ofBase(dropExtensions(1))}
	case "{#}":
		return &hole{fact: func(j Job) string { return strconv.Itoa(j.number) }}
	case "{%}":
		return &hole{fact: func(Job) string { return latebound.Slot }}
	}
	return &hole{edit: unchanged}
}

// plusHole returns nil for what is no replacement string.
func (p *Plan) plusHole(inside string, u *uses) (*hole, error) {
	var e edit
	switch inside {
	case "##":
		u.total = true
		return &hole{fact: func(Job) string { return strconv.Itoa(p.total) }}, nil
	case "0#":
		u.total = true
		return &hole{fact: func(j Job) string {
			number := strconv.Itoa(j.number)
			return strings.Repeat("0", max(0, len(strconv.Itoa(p.total))-len(number))) + number
		}}, nil
	case "0%":
		return &hole{fact: func(Job) string { return latebound.PaddedSlot(len(strconv.Itoa(p.setting.Slots))) }}, nil
	case "slot":
		return &hole{fact: func(Job) string { return "${PARALLEL_JOBSLOT}" }}, nil
	case "host", "sshlogin", "agrp", "hgrp":
		return nil, errors.New("jobfan has no remote hosts, and $(hostname) names the one that runs the job")
	case "choose_k":
		u.ascending, e = true, unchanged
	case "uniq":
		u.distinct, e = true, unchanged
	case "..", "...":
		e = dropExtensions(len(inside))
	case "/..", "/...":
		e = ofBase(dropExtensions(len(inside) - 1))
	case "+/":
		e = func(v string) string {
			if i := strings.LastIndexByte(v, '/'); i >= 0 {
				return v[:i]
			}
			return dropLastLine(v)
		}
	case "+.", "+..", "+...":
		e = keepExtensions(len(inside) - 1)
	default:
		var err error
		if e, err = bashEdit(inside, u); e == nil {
			return nil, err
		}
	}
	u.edits = true
	return &hole{edit: e}, nil
}

// bashEdit reads the forms that look like bash's ${v#a}, but take regular expressions.
func bashEdit(inside string, u *uses) (edit, error) {
	if fallback, ok := strings.CutPrefix(inside, ":-"); ok && fallback != "" {
		return func(v string) string {
			if v == "" || v == "0" { // both are false to Perl
				return fallback
			}
			return v
		}, nil
	}
	if span, ok := strings.CutPrefix(inside, ":"); ok {
		return substring(span), nil
	}
	nothing := func([]string) string { return "" }
	rest := func(groups []string) string { return groups[1] }
	upper := func(groups []string) string { return shiftCase(groups[0], 'a', 'A') }
	lower := func(groups []string) string { return shiftCase(groups[0], 'A', 'a') }
	for _, form := range []struct {
		// The pattern after start may not begin with one of unless.
		start, unless, before, after string
		manner                       manner
		// with is nil where the text follows the pattern.
		with func([]string) string
	}{
		{"##", "#", "^", "", 0, nothing},
		{"#", "#", "^", "(.*)", shortest | noGroups, rest},
		{"%%", "", "", "$", 0, nothing},
		{"%", "", "(.*)", "$", shortest, rest},
		{"^^", "", "", "", everywhere, upper},
		{"^", "", "^(?:", ")", 0, upper},
		{",,", "", "", "", everywhere, lower},
		{",", "", "^(?:", ")", 0, lower},
		{"//", "", "", "", everywhere, nil},
		{"/#", "", "^", "", 0, nil},
		{"/%", "", "", "$", 0, nil},
		{"/", "#%/", "", "", 0, nil},
	} {
		perl, ok := strings.CutPrefix(inside, form.start)
		if !ok || perl == "" || strings.Contains(form.unless, perl[:1]) {
			continue
		}
		if form.with == nil {
			old, text, ok := strings.Cut(perl[1:], "/")
			if !ok {
				continue
			}
			perl, form.with = perl[:1]+old, func([]string) string { return text }
		}
		re, err := compile(form.before, perl, form.after, form.manner)
		if err != nil {
			return nil, errors.New("its pattern is a regular expression, and " + err.Error())
		}
		u.end = u.end || re.anchored
		return re.replace(form.manner&everywhere != 0, form.with), nil
	}
	return nil, nil
}

// substring reads FROM or FROM:LENGTH, which count bytes.
func substring(span string) edit {
	first, second, limited := strings.Cut(span, ":")
	from, err := strconv.ParseUint(first, 10, 62)
	length := uint64(maxLine)
	if limited && err == nil {
		length, err = strconv.ParseUint(second, 10, 62)
	}
	if err != nil {
		return nil
	}
	return func(v string) string { return v[min(from, uint64(len(v))):min(from+length, uint64(len(v)))] }
}

// shiftCase changes ASCII letters alone.
func shiftCase(s string, from, to byte) string {
	shifted := []byte(s)
	for i, c := range shifted {
		if c-from < 26 {
			shifted[i] = c - from + to
		}
	}
	return string(shifted)
}

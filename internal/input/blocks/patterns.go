package blocks

import (
	"io"
	"regexp"
)

// Patterns find the ends of records as GNU parallel's --regexp does. They take each byte for a character.
type Patterns struct {
	// The first group of each ends where a record does.
	record, stray, last, start *regexp.Regexp
}

// NewPatterns takes the regular expressions for the end and the start of a record. One may be "", but none may match nothing.
func NewPatterns(end, start string) (_ *Patterns, err error) {
	compile := func(text string) (re *regexp.Regexp) {
		if err == nil {
			re, err = regexp.Compile("^" + text)
		}
		return re
	}
	end, start = "(?:"+end+")", "(?:"+start+")"
	p := &Patterns{
		record: compile("(" + start + "(?s:.*?)" + end + ")" + start), stray: compile("((?s:.*?)" + end + ")" + start),
		last: compile("((?s:.*)" + end + ")" + start), start: compile(start),
	}
	return p, err
}

// A lookahead reads only as far as a pattern needs, and leaves all of that held.
type lookahead struct {
	*cutter
	at, limit int
	err       error
}

func (l *lookahead) ReadRune() (rune, int, error) {
	if l.at == len(l.held) && l.at < l.limit && !l.ended && l.err == nil {
		l.err = l.more()
	}
	if l.at >= min(len(l.held), l.limit) {
		return 0, 0, io.EOF
	}
	l.at++
	return rune(l.held[l.at-1]), 1, nil
}

// match returns where a group ends in what is held, or -1 if the pattern does not match between from and limit.
func (c *cutter) match(re *regexp.Regexp, group, from, limit int) (int, error) {
	ahead := &lookahead{cutter: c, at: from, limit: limit}
	if found := re.FindReaderSubmatchIndex(ahead); found != nil {
		return from + found[2*group+1], ahead.err
	}
	return -1, ahead.err
}

// passMatched passes on a block of so many Records. What comes before the first start is a block of its own.
func (c *cutter) passMatched(to io.Writer) error {
	pattern, wanted := c.Patterns.record, c.Records
	if end, err := c.match(c.Patterns.start, 0, 0, unlimited); err != nil {
		return err
	} else if end < 0 {
		pattern, wanted = c.Patterns.stray, 1
	}
	for range wanted {
		end, err := c.match(pattern, 1, 0, unlimited)
		if err != nil {
			return err
		} else if end < 0 {
			return c.passRest(to)
		} else if err := c.pass(to, end); err != nil {
			return err
		}
	}
	return nil
}

// passToLastMatch passes on the records that end within the Size, which it must hold, and grows that as Growing does.
func (c *cutter) passToLastMatch(to io.Writer) error {
	for ; ; c.grow() {
		for int64(len(c.held)) < c.Size {
			if c.ended {
				return c.passRest(to)
			} else if err := c.more(); err != nil {
				return err
			}
		}
		// Patterns are slow, so ever more of the tail is searched.
		for size, from, tail := int(c.Size), 1, 256; from > 0; tail *= 4 {
			from = max(0, size-tail)
			if end, _ := c.match(c.Patterns.last, 1, from, size); end > 0 { // nothing is read, so nothing fails
				return c.pass(to, end)
			}
		}
	}
}

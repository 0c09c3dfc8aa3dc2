package blocks

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
)

// MaxRecord bounds a record, and a header, as each must fit in memory.
const MaxRecord = 64 << 20

// A Rule says where blocks end. They end only where records do.
type Rule struct {
	// End closes a line and Start opens one, so a line ends where the two meet. With neither, every byte is one.
	End, Start string
	// Patterns, unless it is nil, says where records end instead. Fit is then Growing, and a block of some Size must fit in MaxRecord.
	Patterns *Patterns
	// Lines make one record. The default is 1.
	Lines int
	// Records make one block. If it is 0, Size and Fit decide.
	Records int
	Size    int64
	Fit     Fit
	// Header is the number of lines at the top, each with a newline, that every block begins with.
	Header int
	// HeaderPattern, unless it is nil, matches the header instead. It takes each byte for a character.
	HeaderPattern *regexp.Regexp
	// Hands, unless it is 0, joins the blocks into at most so many, which get them in turn. All of the input is read first.
	Hands int
	// Bare removes End and Start from the blocks.
	Bare bool
	// Strict refuses input that was hardly meant to be cut like this: compressed, UTF-16, or ending within a record.
	Strict bool

	shared bool
}

// Whole returns the rule by which all of the input is one block, which every task gets.
func Whole() Rule { return Rule{Size: 1 << 62, shared: true} }

// A Fit says how records fill a block of some size.
type Fit int

const (
	// Within takes the records that fit, or one that is larger.
	Within Fit = iota
	// Growing takes those that fit, and raises the size for good where none does. So does GNU parallel's --pipe.
	Growing
	// Beyond takes one record more than fit, as GNU parallel's --pipepart does.
	Beyond
)

var (
	errLongRecord = errors.New("a record is too long")
	errCutRecord  = errors.New("the last record is not whole")
)

// A cutter holds only the records that it has yet to pass on, so its memory does not follow the size of a block.
type cutter struct {
	Rule
	from io.Reader
	// joint is End and Start together.
	joint      []byte
	linesGiven bool
	// held is the part of buf that was read and not passed on. It begins with a record.
	buf, held []byte
	ended     bool
	// offset counts the bytes that were passed on.
	offset  int64
	longest int
}

const (
	bufferSize = 256 << 10
	unlimited  = math.MaxInt
)

func newCutter(from io.Reader, rule Rule) *cutter {
	c := &cutter{Rule: rule, from: from, joint: []byte(rule.End + rule.Start), longest: MaxRecord, linesGiven: rule.Lines > 0}
	c.Lines = max(1, c.Lines)
	return c
}

// more reads on, or finds the end of the input. Call it only if no record ends in what is held.
func (c *cutter) more() error {
	// One byte more shows whether the input ends with a record of just that length.
	most := c.longest + len(c.Start) + 1
	if len(c.held) >= most {
		return errLongRecord
	}
	if size := min(max(bufferSize, 2*len(c.held)), most); size > len(c.buf) {
		c.buf = make([]byte, size)
	}
	kept, least := copy(c.buf, c.held), 1
	if kept >= bufferSize { // it is searched from its start each time
		least = min(kept/2, len(c.buf)-kept)
	}
	n, err := io.ReadAtLeast(c.from, c.buf[kept:], least)
	c.held = c.buf[:kept+n]
	if c.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); c.ended {
		return nil
	}
	return err
}

// exhausted waits for a further byte, and reports whether there is none.
func (c *cutter) exhausted() (_ bool, err error) {
	if len(c.held) == 0 && !c.ended {
		err = c.more()
	}
	return len(c.held) == 0, err
}

// header takes the lines at the top. An input with fewer has none.
func (c *cutter) header() ([]byte, error) {
	size := 0
	if c.HeaderPattern != nil {
		end, err := c.match(c.HeaderPattern, 0, 0, unlimited)
		if err != nil {
			return nil, err
		}
		size = max(0, end)
	}
	for lines := 0; lines < c.Header; {
		if i := bytes.IndexByte(c.held[size:], '\n'); i >= 0 {
			size, lines = size+i+1, lines+1
		} else if c.ended {
			return nil, nil
		} else if err := c.more(); err != nil {
			return nil, err
		}
	}
	header := bytes.Clone(c.held[:size])
	c.held, c.offset = c.held[size:], int64(size)
	return header, nil
}

// whole returns the length and the number of the first records that end in p, at most so many.
func (c *cutter) whole(p []byte, most int) (length, records int) {
	if len(c.joint) == 0 {
		records = min(len(p)/c.Lines, most)
		return records * c.Lines, records
	}
	if most == math.MaxInt && c.Lines == 1 { // nobody needs the number
		if i := bytes.LastIndex(p, c.joint); i >= 0 {
			length = i + len(c.End)
		}
		return length, 0
	}
	for at, lines := 0, 0; records < most; {
		if c.End == "" { // or it would find the Start of this very line
			at = min(at+1, len(p))
		}
		i := bytes.Index(p[at:], c.joint)
		if i < 0 {
			break
		}
		if at, lines = at+i+len(c.End), lines+1; lines == c.Lines {
			length, records, lines = at, records+1, 0
		}
	}
	return length, records
}

// pass writes the first n bytes that are held, which are whole records or the last of the input.
func (c *cutter) pass(to io.Writer, n int) error {
	if n == 0 {
		return nil
	}
	p := c.held[:n]
	c.held, c.offset = c.held[n:], c.offset+int64(n)
	if c.Bare {
		p = bytes.TrimSuffix(bytes.TrimPrefix(bytes.ReplaceAll(p, c.joint, nil), []byte(c.Start)), []byte(c.End))
	}
	_, err := to.Write(p)
	return err
}

// passRest passes on what follows the last end of a record.
func (c *cutter) passRest(to io.Writer) error {
	if len(c.held) > c.longest {
		return errLongRecord
	}
	// Blank lines at the very end are an editor's, and no record.
	if c.Strict && c.linesHeld() < c.Lines && len(bytes.Trim(c.held, "\r\n")) > 0 {
		return errCutRecord
	}
	return c.pass(to, len(c.held))
}

func (c *cutter) linesHeld() int {
	return bytes.Count(bytes.TrimSuffix(c.held, c.joint), c.joint) + 1
}

// next writes the next block, without the header. The input must not be exhausted.
func (c *cutter) next(to io.Writer) error {
	switch {
	case c.Patterns != nil && c.Records > 0:
		return c.passMatched(to)
	case c.Patterns != nil:
		return c.passToLastMatch(to)
	case c.Records > 0 && c.Fit == Growing && len(c.joint) > 0:
		return c.passJoints(to, c.Records*min(c.Lines, math.MaxInt/c.Records))
	case c.Records > 0:
		return c.passRecords(to, c.Records)
	}
	for start := c.offset; ; c.grow() {
		limit := start + c.Size
		if c.Fit == Beyond && len(c.joint) > 0 { // what begins within the size counts
			limit += int64(len(c.joint)) - 1
		}
		full, err := c.passUpTo(to, limit)
		switch taken := c.offset > start; {
		case err != nil:
			return err
		case !full && taken && c.Fit == Growing && c.linesGiven: // there the rest is a block of its own
			return nil
		case !full:
			return c.passRest(to)
		case c.Fit == Beyond && len(c.joint) > 0, c.Fit == Within && !taken:
			return c.passRecords(to, 1)
		case taken:
			return nil
		}
	}
}

func (c *cutter) grow() { c.Size += (3*c.Size+9)/10 + 1 }

// passUpTo passes on the records that end within an offset, and reports whether the input reaches that far.
func (c *cutter) passUpTo(to io.Writer, limit int64) (full bool, err error) {
	for {
		room := limit - c.offset
		full = int64(len(c.held)) >= room
		length, _ := c.whole(c.held[:min(int64(len(c.held)), room)], math.MaxInt)
		if err := c.pass(to, length); err != nil || full || c.ended {
			return full, err
		}
		if err := c.more(); err != nil {
			return false, err
		}
	}
}

func (c *cutter) passRecords(to io.Writer, wanted int) error {
	for {
		length, records := c.whole(c.held, min(wanted, math.MaxInt-1))
		if err := c.pass(to, length); err != nil {
			return err
		}
		if wanted -= records; wanted == 0 {
			return nil
		} else if c.ended {
			return c.passRest(to)
		}
		if err := c.more(); err != nil {
			return err
		}
	}
}

// passJoints counts as GNU parallel's -N does: joints that overlap count each, and one at the very start of the block does not.
func (c *cutter) passJoints(to io.Writer, wanted int) error {
	for from := 1; ; {
		// What is settled can go, as no later joint begins within it.
		var length, found, settled, settledJoints int
		for at := from; ; {
			i := bytes.Index(c.held[min(at, len(c.held)):], c.joint)
			if i >= 0 && at+i >= length || i < 0 && len(c.held) >= length+len(c.joint)-1 {
				settled, settledJoints = length, found
			}
			if i < 0 {
				break
			}
			if length, found, at = at+i+len(c.End), found+1, at+i+1; found == wanted {
				return c.pass(to, length)
			}
		}
		if err := c.pass(to, settled); err != nil {
			return err
		} else if c.ended {
			return c.passRest(to)
		}
		if wanted -= settledJoints; settled > 0 && c.End != "" {
			from = 0
		}
		if err := c.more(); err != nil {
			return err
		}
	}
}

package graph

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/internal/record"
)

// A saved Past is only a short cut, so one of another version, or one that is
// damaged, is passed over. It is no JSON because a run with nothing to do would
// spend most of its time on that.

const pastVersion = "jobfan made 3\n"

// A codec writes a Past, or reads one. The same calls do both, so the two cannot differ.
type codec struct {
	reading bool
	out     []byte
	in      string
	at      int
	// files is handed out piece by piece, which spares an allocation for each list.
	files []record.File
}

func (c *codec) number(n *uint64) {
	if !c.reading {
		c.out = binary.AppendUvarint(c.out, *n)
		return
	}
	var read uint64
	for shift, at := 0, c.at; ; shift, at = shift+7, at+1 {
		b := c.in[at]
		if read |= uint64(b&0x7f) << shift; b < 0x80 {
			*n, c.at = read, at+1
			return
		}
	}
}

// wide is number for one that mostly needs all its bits.
func wide[T int64 | uint64](c *codec, n *T) {
	if c.reading {
		*n, c.at = T(binary.LittleEndian.Uint64([]byte(c.in[c.at:c.at+8]))), c.at+8
	} else {
		c.out = binary.LittleEndian.AppendUint64(c.out, uint64(*n))
	}
}

func integer[T ~int | ~int32 | ~int64](c *codec, n *T) {
	unsigned := uint64(*n)
	c.number(&unsigned)
	*n = T(unsigned)
}

func (c *codec) flag(b *bool) {
	var n uint64
	if *b {
		n = 1
	}
	c.number(&n)
	*b = n == 1
}

func text[T ~string](c *codec, s *T) {
	size := len(*s)
	if integer(c, &size); c.reading {
		*s, c.at = T(c.in[c.at:c.at+size]), c.at+size
	} else {
		c.out = append(c.out, *s...)
	}
}

func (c *codec) fileList(list *[]record.File) {
	n := len(*list)
	if integer(c, &n); c.reading {
		if n > len(c.files) {
			c.files = make([]record.File, max(n, 1024))
		}
		*list, c.files = c.files[:n:n], c.files[n:]
	}
	for i := range *list {
		f := &(*list)[i]
		text(c, &f.Path)
		integer(c, &f.Size)
		wide(c, &f.Time)
		wide(c, &f.Hash)
		wide(c, &f.Origin)
		c.number(&f.Link)
		c.flag(&f.Dir)
		c.flag(&f.Kept)
		if f.Dir {
			c.flag(&f.Listed)
			c.fileList(&f.Within)
		}
	}
}

func (c *codec) entry(e *entry) {
	text(c, &e.dir)
	text(c, &e.stage)
	text(c, &e.params)
	integer(c, &e.id)
	integer(c, &e.attempt)
	integer(c, &e.turn)
	integer(c, &e.at)
	c.flag(&e.ended)
	c.flag(&e.succeeded)
	c.flag(&e.printed)
	c.flag(&e.killed)
	for i := range e.recipe {
		c.number(&e.recipe[i])
	}
	c.number(&e.basis)
	wide(c, &e.origin)
	names := len(e.names)
	if integer(c, &names); c.reading && names > 0 {
		e.names = make([]string, names)
	}
	for i := range e.names {
		text(c, &e.names[i])
	}
	c.fileList(&e.reads)
	c.fileList(&e.wrote)
}

func (p *Past) encode() []byte {
	c := &codec{out: []byte(pastVersion)}
	integer(c, new(len(p.bookmarks)))
	for dir, mark := range p.bookmarks {
		text(c, &dir)
		text(c, &mark)
	}
	entries := make(map[*entry]bool, len(p.last))
	for _, last := range p.last {
		entries[last.entry] = true
	}
	integer(c, new(len(entries)))
	for e := range entries {
		c.entry(e)
	}
	return binary.LittleEndian.AppendUint64(c.out, xxhash.Sum64(c.out))
}

func (p *Past) decode(data []byte) {
	end := len(data) - 8
	if end < len(pastVersion) || string(data[:len(pastVersion)]) != pastVersion || xxhash.Sum64(data[:end]) != binary.LittleEndian.Uint64(data[end:]) {
		return
	}
	// The checksum vouches for the rest, so a change of the layout needs a new pastVersion.
	c := &codec{reading: true, in: string(data[len(pastVersion):end])}
	var n int
	for integer(c, &n); n > 0; n-- {
		var dir string
		var mark record.Bookmark
		text(c, &dir)
		text(c, &mark)
		p.bookmarks[dir] = mark
	}
	integer(c, &n)
	entries := make([]entry, n)
	p.last = make(map[string]lastWrite, n)
	for i := range entries {
		c.entry(&entries[i])
		p.add(&entries[i])
	}
}

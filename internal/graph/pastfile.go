package graph

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/internal/record"
)

// A saved Past is only a short cut, so one of another version, or one that is
// damaged, is passed over. It is no JSON because a run with nothing to do would
// spend most of its time on that.

const pastVersion = "jobfan made 1\n"

// A codec writes a Past, or reads one. The same calls do both, so the two cannot differ.
type codec struct {
	reading bool
	out     []byte
	in      string
	// files is handed out piece by piece, which spares an allocation for each list.
	files []record.File
}

func (c *codec) number(n *uint64) {
	if !c.reading {
		c.out = binary.AppendUvarint(c.out, *n)
		return
	}
	*n = 0
	for shift := 0; ; shift += 7 {
		b := c.in[0]
		c.in, *n = c.in[1:], *n|uint64(b&0x7f)<<shift
		if b < 0x80 {
			return
		}
	}
}

func integer[T ~int | ~int32 | ~int64](c *codec, n *T) {
	wide := uint64(*n)
	c.number(&wide)
	*n = T(wide)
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
		*s, c.in = T(c.in[:size]), c.in[size:]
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
		integer(c, &f.Time)
		c.number(&f.Hash)
		c.number(&f.Origin)
		c.flag(&f.Dir)
		c.flag(&f.Kept)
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
	for i := range e.recipe {
		c.number(&e.recipe[i])
	}
	c.number(&e.basis)
	c.number(&e.origin)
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

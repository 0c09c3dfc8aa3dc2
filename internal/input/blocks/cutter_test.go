package blocks

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// cutAll returns the blocks, each with its header.
func cutAll(from io.Reader, rule Rule, longest int) (blocks []string, err error) {
	in := &Input{name: "stdin", cutter: newCutter(from, rule)}
	in.cutter.longest = longest
	for {
		if more, err := in.more(); !more {
			return blocks, err
		}
		var text strings.Builder
		b, err := in.Next(&text)
		if err != nil {
			return blocks, err
		} else if b.Size() != int64(text.Len()) {
			return nil, errors.New("a block has another size than it says")
		}
		blocks = append(blocks, text.String())
	}
}

// model cuts text the slow way, by a rule whose Fit is Within or Beyond.
func model(text string, rule Rule) (blocks []string) {
	header := ""
	if lines := strings.SplitAfterN(text, "\n", rule.Header+1); len(lines) > rule.Header {
		header, text = strings.Join(lines[:rule.Header], ""), lines[rule.Header]
	}
	var records []string
	for from, at, lines := 0, 1, 0; at <= len(text); at++ {
		if strings.HasSuffix(text[from:at], rule.End) && strings.HasPrefix(text[at:], rule.Start) {
			lines++
		}
		if lines == rule.Lines || at == len(text) {
			records, from, lines = append(records, text[from:at]), at, 0
		}
	}
	for len(records) > 0 {
		n := 1
		size := func(n int) int64 { return int64(len(strings.Join(records[:n], ""))) }
		for ; n < len(records); n++ {
			room := rule.Size
			if n+1 == len(records) && (!strings.HasSuffix(text, "\n") || strings.Count(records[n], "\n") < rule.Lines) {
				room-- // only a further read shows that this record ends
			}
			if n == rule.Records || rule.Records == 0 && (rule.Fit == Within && size(n+1) > room || rule.Fit == Beyond && size(n)-int64(len(rule.End)) >= rule.Size) {
				break
			}
		}
		blocks, records = append(blocks, header+strings.Join(records[:n], "")), records[n:]
	}
	return blocks
}

// A choppy reader gives a few bytes at a time, as a slow pipe does.
type choppy struct {
	io.Reader
	*rand.Rand
}

func (c choppy) Read(p []byte) (int, error) { return c.Reader.Read(p[:min(len(p), 1+c.IntN(9))]) }

func TestBlocksEndWhereTheRuleSaysHoweverTheBytesCome(t *testing.T) {
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 1))
		pieces := make([]string, r.IntN(60))
		for i := range pieces {
			pieces[i] = []string{"a", "bc", "\n", "\n", "\r\n", ">", "\n>", "\x00", "\xff"}[r.IntN(9)]
		}
		text := strings.Join(pieces, "")
		rule := Rule{End: "\n", Lines: 1 + r.IntN(2)*r.IntN(4), Size: 1 + r.Int64N(30), Header: r.IntN(2) * r.IntN(3), Fit: Fit(r.IntN(3))}
		if r.IntN(3) == 0 {
			rule.Records = 1 + r.IntN(4)
		}
		if rule.Fit != Within { // only GNU parallel's options have other ends
			rule.End, rule.Start = []string{"\n", "\r\n", ""}[r.IntN(3)], []string{"", ">"}[r.IntN(2)]
		}
		if rule.Fit == Growing && rule.Records > 0 && r.IntN(3) == 0 {
			rule.End = "\n\n"
		}
		if rule.Fit == Beyond {
			rule.Lines = 1
		}
		whole, err := cutAll(strings.NewReader(text), rule, MaxRecord)
		chopped, choppedErr := cutAll(choppy{strings.NewReader(text), r}, rule, 1000)
		if err != nil || choppedErr != nil || !slices.Equal(whole, chopped) {
			t.Fatalf("seed %d: %+v cuts %q into %q (%v), and in pieces into %q (%v)", seed, rule, text, whole, err, chopped, choppedErr)
		}
		exact := rule.End+rule.Start != "" && rule.Fit != Growing // GNU parallel itself judges that
		if want := model(text, rule); exact && !slices.Equal(whole, want) {
			t.Fatalf("seed %d: %+v cuts %q into %q, want %q", seed, rule, text, whole, want)
		}
		if rule.Header == 0 && (strings.Join(whole, "") != text || slices.Contains(whole, "")) {
			t.Fatalf("seed %d: %+v cuts %q into %q, which is not the same", seed, rule, text, whole)
		}
	}
}

func TestPatternsCutAlikeHoweverTheBytesCome(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 2))
		pieces := make([]byte, r.IntN(60))
		for i := range pieces {
			pieces[i] = "a,_\n\xff>"[r.IntN(6)]
		}
		text := string(pieces)
		pair := [][2]string{{",_+", ""}, {"", ">[a\u00ff]"}, {`\n`, `>.*\n`}}[r.IntN(3)]
		patterns, err := NewPatterns(pair[0], pair[1])
		if err != nil {
			t.Fatal(err)
		}
		rule := Rule{Patterns: patterns, Fit: Growing, Size: 1 + r.Int64N(30), Records: r.IntN(3)}
		whole, err := cutAll(strings.NewReader(text), rule, MaxRecord)
		chopped, choppedErr := cutAll(choppy{strings.NewReader(text), r}, rule, 1000)
		if err != nil || choppedErr != nil || !slices.Equal(whole, chopped) || strings.Join(whole, "") != text || slices.Contains(whole, "") {
			t.Fatalf("seed %d: %q cuts %q into %q (%v), and in pieces into %q (%v)", seed, pair, text, whole, err, chopped, choppedErr)
		}
	}
}

func TestTheLongestRecord(t *testing.T) {
	const longest = 3 * bufferSize
	for _, rule := range []Rule{{End: "\n", Size: 10}, {End: "\n", Size: 1 << 40}, {End: "\n", Records: 2}, {End: "\n", Size: 10, Fit: Growing}} {
		for length, fits := range map[int]bool{longest: true, longest + 2: false} {
			for _, end := range []string{"x", "\n"} {
				text := "a\n" + strings.Repeat("x", length-1) + end
				blocks, err := cutAll(iotest.HalfReader(strings.NewReader(text)), rule, longest)
				if fits && (err != nil || strings.Join(blocks, "") != text) || !fits && (err == nil || !strings.Contains(err.Error(), "after byte 2 of stdin is longer")) {
					t.Errorf("%+v, a record of %d bytes that ends in %q: %v", rule, length, end, err)
				}
			}
		}
	}
}

func TestMemoryDoesNotFollowTheBlock(t *testing.T) {
	c := newCutter(bytes.NewReader(bytes.Repeat([]byte("0123456\n"), 1<<19)), Rule{End: "\n", Size: 1 << 30})
	if err := c.next(io.Discard); err != nil || c.offset != 4<<20 || len(c.buf) != bufferSize {
		t.Errorf("a block of %d bytes took a buffer of %d: %v", c.offset, len(c.buf), err)
	}
}

func TestAFailedReadIsNoEnd(t *testing.T) {
	blocks, err := cutAll(io.MultiReader(strings.NewReader("a\nb\nc"), iotest.ErrReader(errors.New("broken"))), Rule{End: "\n", Records: 2}, MaxRecord)
	if !slices.Equal(blocks, []string{"a\nb\n"}) || err == nil {
		t.Errorf("got %q, %v", blocks, err)
	}
}

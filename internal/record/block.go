package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A Block is what a task reads on its stdin: a header, which may be empty, and a body.
//
// Inside jobfan, an executor.Task carries one as its Input.
type Block struct {
	// Path is the file that holds them. It is empty for a stream, whose blocks the run keeps.
	Path   Text   `json:"path,omitempty"`
	Header Extent `json:"header,omitzero"`
	Body   Extent `json:"body"`
	Hash   uint64 `json:"hash"`
	// Shared says that further tasks will be added with this very block.
	Shared bool `json:"-"`
}

// Size returns the bytes that the task gets.
func (b *Block) Size() int64 { return b.Header[1] + b.Body[1] }

// String says where the body lies, counting from 1.
func (b *Block) String() string {
	name := "the stream"
	if b.Path != "" {
		name = string(b.Path)
	}
	return b.span() + " of " + name
}

func (b *Block) span() string { return fmt.Sprintf("bytes %d-%d", b.Body[0]+1, b.Body[0]+b.Body[1]) }

// identity returns "" for nil.
func (b *Block) identity() string {
	if b == nil {
		return ""
	}
	return fmt.Sprint(b.Header, b.Body, b.Hash, b.Path)
}

const blocksDir = "blocks"

func (r *Run) blockPath(task int) string { return r.path(blocksDir, strconv.Itoa(task)) }

// ErrChanged says that a block no longer holds the bytes that it was cut from.
var ErrChanged = errors.New("has changed")

// A BlockReader reads the block of one task, on any host.
type BlockReader struct {
	*Block
	from *reader
	// extents are where it lies in that file.
	extents []Extent
}

// OpenBlock opens the block of a task that prints to this segment. Its error names the cause and the cure.
func (s *Segment) OpenBlock(task int, b *Block) (*BlockReader, error) {
	return s.run.openBlock(task, b)
}

func (r *Run) openBlock(task int, b *Block) (*BlockReader, error) {
	if b.Path != "" {
		from, err := openReader(string(b.Path))
		if err != nil {
			return nil, fmt.Errorf("cannot open its input %s: %w; the file must stay where it is, and every node must see it, or else pipe it in through cat", b.Path, withoutPath(err))
		}
		return &BlockReader{b, from, []Extent{b.Header, b.Body}}, nil
	}
	path := r.blockPath(task)
	for began := time.Now(); ; {
		from, err := openReader(path)
		if err == nil {
			return &BlockReader{b, from, []Extent{{0, b.Size()}}}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if _, dropped := os.Stat(path + droppedSuffix); dropped == nil || !awaitVisible(path, began) {
			return nil, errors.New("the run has not kept its block of the stream: give it the stream again; with --name, that skips what has succeeded")
		}
	}
}

// Close closes the file.
func (b *BlockReader) Close() { b.from.close() }

// Feed writes the block for as long as to takes it. It reads all of it in any case, as only
// the whole shows that the part was right; if not, the error is ErrChanged.
func (b *BlockReader) Feed(ctx context.Context, to io.Writer) error {
	buf := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buf)
	digest := xxhash.New()
	for _, e := range b.extents {
		for at, end := e[0], e[0]+e[1]; at < end; {
			n, err := b.from.ReadAt(buf[:min(int64(len(buf)), end-at)], at)
			if errors.Is(err, io.EOF) {
				return fmt.Errorf("its input, %s, %w", b, ErrChanged)
			} else if err := errors.Join(err, ctx.Err()); err != nil {
				return fmt.Errorf("cannot read its input, %s: %w", b, err)
			}
			_, _ = digest.Write(buf[:n])
			if _, err := to.Write(buf[:n]); err != nil {
				to = io.Discard
			}
			at += int64(n)
		}
	}
	if digest.Sum64() != b.Hash {
		return fmt.Errorf("its input, %s, %w", b, ErrChanged)
	}
	return nil
}

// A BlockWriter takes one block of a stream. The next Add of a task with such a block gives it to that task.
type BlockWriter struct {
	lead *Lead
	file *file
}

func (l *Lead) nextBlockPath() string { return l.path(blocksDir, "next."+strconv.Itoa(l.Number)) }

// NewBlock begins a block.
func (l *Lead) NewBlock() (*BlockWriter, error) {
	if err := l.mkdir(blocksDir); err != nil {
		return nil, err
	}
	f, err := createFile(l.nextBlockPath(), l.mayWrite)
	return &BlockWriter{l, f}, writeError(l.Path, err)
}

func (w *BlockWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, writeError(w.lead.Path, err)
}

// Close makes the block visible to other hosts, or removes it if it is empty.
func (w *BlockWriter) Close() error {
	err := w.file.Close()
	if err == nil && w.file.size == 0 {
		err = os.Remove(w.file.path)
	}
	return writeError(w.lead.Path, err)
}

// placeBlock gives the block that was written last to a task, unless that is done.
func (l *Lead) placeBlock(task int, done, shared bool) error {
	next := l.nextBlockPath()
	return writeError(l.Path, retry(next, func() error {
		switch {
		case shared && done:
			return nil
		case shared: // SweepBlocks removes the first name
			_ = os.Remove(l.blockPath(task))
			return os.Link(next, l.blockPath(task))
		case done:
			return os.Remove(next)
		}
		return os.Rename(next, l.blockPath(task))
	}))
}

// droppedSuffix marks a block that is gone on purpose, so that nobody waits for it to show.
const droppedSuffix = ".dropped"

// RemoveBlock frees the block of a task. wanted says that the task may yet be tried again.
func (l *Lead) RemoveBlock(task int, wanted bool) {
	// What stays goes with the run.
	if _ = os.Remove(l.blockPath(task)); wanted {
		_ = os.WriteFile(l.blockPath(task)+droppedSuffix, nil, fileMode)
	}
}

// SweepBlocks frees those of all tasks that have succeeded, or are not on the list.
func (l *Lead) SweepBlocks() {
	files, _ := names(l.path(blocksDir))
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := TaskSet{}.Union(l.state.List.Tasks)
	for _, name := range files {
		task, _ := numberAfter([]byte(name), "")
		if task == 0 || (l.state.List.Complete && !listed.Has(task)) || l.state.cell(task).phase() == succeeded {
			_ = os.Remove(l.path(blocksDir, name))
		}
	}
	_ = os.Remove(l.path(blocksDir)) // if it is empty
}

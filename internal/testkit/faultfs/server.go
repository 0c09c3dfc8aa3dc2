package faultfs

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const serverVariable = "JOBFAN_TEST_FAULTFS"

// A test binary that Mount has started is the server, and runs no test.
func init() {
	if os.Getenv(serverVariable) == "" {
		return
	}
	if err := serve(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve shows disk at dir until stdin ends.
func serve(disk, dir string) error {
	top, err := fs.NewLoopbackRoot(disk)
	if err != nil {
		return err
	}
	s := &server{lost: map[fs.FileHandle]syscall.Errno{}}
	_, err = fs.Mount(dir, &node{top.(*fs.LoopbackNode), s}, &fs.Options{MountOptions: fuse.MountOptions{
		AllowOther: os.Geteuid() == 0, DirectMount: true,
		DisabledCapabilities: 1 << 37, // passthrough, with which reads and writes would not come here
	}})
	if err != nil {
		return err
	}
	fmt.Println("mounted")
	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		if orders.Decode(&o) != nil {
			return exec.Command("fusermount3", "-u", "-z", dir).Run() // lazily: a job may still have a file open
		}
		s.mu.Lock()
		fmt.Println(s.struck)
		if o.Replace {
			s.fault, s.struck = o.Fault, 0
		}
		s.mu.Unlock()
	}
}

type server struct {
	mu     sync.Mutex
	fault  Fault
	struck int
	// lost has the open files whose writes were lost, until an fsync has said so.
	lost map[fs.FileHandle]syscall.Errno
}

// A node is a real file or directory, behind the fault.
type node struct {
	*fs.LoopbackNode
	s *server
}

func (n *node) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &node{child.(*fs.LoopbackNode), n.s}
}

// strike returns the error for op on this node, or on its entry if one is named.
func (n *node) strike(op Op, entry string) syscall.Errno {
	n.s.mu.Lock()
	defer n.s.mu.Unlock()
	if f := n.s.fault; !slices.Contains(f.Ops, op) || !f.Path.MatchString(path.Join(n.Path(n.Root()), entry)) {
		return 0
	}
	n.s.struck++
	return n.s.fault.Errno
}

func (n *node) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if errno := n.strike(Open, ""); errno != 0 {
		return nil, 0, errno
	}
	return n.LoopbackNode.Open(ctx, flags)
}

func (n *node) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	if errno := n.strike(Open, name); errno != 0 {
		return nil, nil, 0, errno
	}
	return n.LoopbackNode.Create(ctx, name, flags, mode, out)
}

func (n *node) OpendirHandle(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if errno := n.strike(List, ""); errno != 0 {
		return nil, 0, errno
	}
	return n.LoopbackNode.OpendirHandle(ctx, flags)
}

func (n *node) Read(ctx context.Context, f fs.FileHandle, to []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	if errno := n.strike(Read, ""); errno != 0 {
		return nil, errno
	}
	return f.(fs.FileReader).Read(ctx, to, offset)
}

func (n *node) Write(ctx context.Context, f fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	if errno := n.strike(Write, ""); errno != 0 {
		return 0, errno
	}
	if errno := n.strike(Sync, ""); errno != 0 {
		n.s.mu.Lock()
		defer n.s.mu.Unlock()
		n.s.lost[f] = errno
		return uint32(len(data)), 0
	}
	return f.(fs.FileWriter).Write(ctx, data, offset)
}

func (n *node) Flush(_ context.Context, f fs.FileHandle) syscall.Errno {
	n.s.mu.Lock()
	defer n.s.mu.Unlock()
	return n.s.lost[f]
}

// Fsync reports a loss only once, as Linux does: a second call succeeds, and the data is still gone.
func (n *node) Fsync(_ context.Context, f fs.FileHandle, _ uint32) syscall.Errno {
	n.s.mu.Lock()
	defer n.s.mu.Unlock()
	defer delete(n.s.lost, f)
	return n.s.lost[f]
}

// alter makes a change to the directory's entry, unless the fault strikes it.
func (n *node) alter(entry string, change func() syscall.Errno) syscall.Errno {
	if errno := n.strike(Name, entry); errno != 0 {
		return errno
	}
	return change()
}

func (n *node) Rename(ctx context.Context, name string, to fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	return to.(*node).alter(newName, func() syscall.Errno { return n.LoopbackNode.Rename(ctx, name, to, newName, flags) })
}

func (n *node) Unlink(ctx context.Context, name string) syscall.Errno {
	return n.alter(name, func() syscall.Errno { return n.LoopbackNode.Unlink(ctx, name) })
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno {
	return n.alter(name, func() syscall.Errno { return n.LoopbackNode.Rmdir(ctx, name) })
}

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if errno := n.strike(Name, name); errno != 0 {
		return nil, errno
	}
	return n.LoopbackNode.Mkdir(ctx, name, mode, out)
}

func (n *node) Link(ctx context.Context, to fs.InodeEmbedder, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if errno := n.strike(Name, name); errno != 0 {
		return nil, errno
	}
	return n.LoopbackNode.Link(ctx, to, name, out)
}

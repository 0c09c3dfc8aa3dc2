// Package faultfs gives tests a file system that returns chosen errors for
// chosen paths, as NFS and Lustre do when a server restarts or a quota is reached.
package faultfs

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// An Op is a kind of call that can be made to fail.
type Op string

const (
	Open  Op = "open" // of a file, new or not
	Read  Op = "read"
	Write Op = "write"
	List  Op = "list"
	Name  Op = "name" // rename, link, mkdir and their removal
	// Sync accepts writes and loses them. Only close, and the next fsync, say so.
	Sync Op = "sync"
)

// A Fault makes Ops fail with Errno on every path, from the top of the file
// system, that Path matches. The zero Fault makes nothing fail.
type Fault struct {
	Path  *regexp.Regexp
	Ops   []Op
	Errno syscall.Errno
}

// An FS is a mounted file system.
type FS struct {
	// Disk is where its files really lie.
	Disk string
	// Unmount ends it before the test does.
	Unmount func()

	t       testing.TB
	orders  *json.Encoder
	answers *bufio.Reader
}

// Mount makes the directory dir, and mounts an empty file system on it until the
// test ends. Where it cannot, it skips the test, or fails it if $JOBFAN_TEST_REQUIRE is set.
func Mount(t testing.TB, dir string) *FS {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	f := &FS{Disk: dir + ".disk", t: t}
	must(os.MkdirAll(dir, 0o755))
	must(os.MkdirAll(f.Disk, 0o755))
	must(os.Chmod(f.Disk, 0o777))
	program, err := os.Executable()
	must(err)
	// The server is another process: one that forks while it has a file open on its own mount can deadlock.
	server := exec.Command(program, f.Disk, dir)
	server.Env = append(os.Environ(), serverVariable+"=1")
	var complaint strings.Builder
	server.Stderr = &complaint
	orders, err := server.StdinPipe()
	must(err)
	answers, err := server.StdoutPipe()
	must(err)
	must(server.Start())
	f.orders, f.answers = json.NewEncoder(orders), bufio.NewReader(answers)
	f.Unmount = sync.OnceFunc(func() {
		orders.Close()
		_ = server.Wait() // it fails only if it could not mount
	})
	t.Cleanup(f.Unmount)
	if _, err := f.answers.ReadString('\n'); err != nil {
		f.Unmount()
		if os.Getenv("JOBFAN_TEST_REQUIRE") != "" && os.Geteuid() == 0 {
			t.Fatalf("cannot mount with FUSE: %s", &complaint)
		}
		t.Skipf("cannot mount with FUSE: %s", &complaint)
	}
	return f
}

// Set replaces the fault, and returns how many calls the last one has struck.
func (f *FS) Set(fault Fault) (struck int) {
	f.t.Helper()
	return f.ask(order{Replace: true, Fault: fault})
}

// Struck returns how many calls the fault has struck so far.
func (f *FS) Struck() int {
	f.t.Helper()
	return f.ask(order{})
}

// An order goes to the server, which answers with its count of struck calls.
type order struct {
	Replace bool
	Fault   Fault
}

func (f *FS) ask(o order) (struck int) {
	f.t.Helper()
	err := f.orders.Encode(o)
	var line []byte
	if err == nil {
		line, err = f.answers.ReadBytes('\n')
	}
	if err == nil {
		err = json.Unmarshal(line, &struck)
	}
	if err != nil {
		f.t.Fatalf("the file system's server has failed: %v", err)
	}
	return struck
}

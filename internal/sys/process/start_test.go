package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTaskGetsItsSurroundings(t *testing.T) {
	dir := t.TempDir()
	extra, err := os.Open(writeFile(t, dir, "here", "on three\n", 0o644))
	if err != nil {
		t.Fatal(err)
	}
	defer extra.Close()
	t.Setenv("NOT_PASSED", "leaked")
	c := shell(`echo "$A$NOT_PASSED"; ls; cat; cat <&3; cat /dev/tty 2>/dev/null || echo no terminal`)
	c.Env, c.Dir, c.Files = []string{"A=\xff 1"}, dir, []*os.File{extra}
	if got, _ := stdoutOf(t, c); got != "\xff 1\nhere\non three\nno terminal\n" {
		t.Errorf("got %q", got)
	}
}

func TestLookup(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	tool := writeFile(t, first, "tool", "#!/bin/sh\necho first\n", 0o755)
	writeFile(t, second, "tool", "#!/bin/sh\necho second\n", 0o755)
	check := func(why, path, dir, want string) {
		t.Helper()
		if got, _ := stdoutOf(t, Command{Args: []string{"tool"}, Env: []string{"PATH=" + path}, Dir: dir}); got != want+"\n" {
			t.Errorf("%s: ran %q, want %s", why, got, want)
		}
	}
	check("the task's PATH", first+":"+second, "", "first")
	check("another PATH", second+":"+first, "", "second")
	check("a dot", ".", first, "first")
	check("a dot elsewhere", ".", second, "second")
	check("an empty entry", "/nowhere:", second, "second")
	if err := os.Chmod(tool, 0o644); err != nil {
		t.Fatal(err)
	}
	check("the remembered file is no longer executable", first+":"+second, "", "second")
}

func TestStartErrors(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"good":    "#!/bin/sh\n",
		"bare":    "echo hello\n",
		"crlf":    "#!/bin/sh\r\n",
		"envcrlf": "#!/usr/bin/env sh\r\n",
		"bom":     "\uFEFF#!/bin/sh\n",
		"orphan":  "#! /no/such/python -u\n",
		"foreign": "\x7fELF\x00\x00\x00\x00",
	} {
		writeFile(t, dir, name, text, 0o755)
	}
	plain := writeFile(t, dir, "plain", "#!/bin/sh\n", 0o644)
	if err := errors.Join(os.Symlink("gone", dir+"/link"), syscall.Mkfifo(dir+"/fifo", 0o755)); err != nil {
		t.Fatal(err)
	}
	in := func(args ...string) Command { return Command{Args: args, Dir: dir} }

	for _, test := range []struct {
		c    Command
		want string
	}{
		{in(), "the command is empty"},
		{in(""), "the command is empty"},
		{in("no-such-tool"), `"no-such-tool" is not on the task's PATH: check`},
		{in("good"), "write ./good"},
		{in("echo hello"), "separate words"},
		{in("./absent"), `"./absent" does not exist in the task's directory`},
		{in("/no/such/tool"), `"/no/such/tool" does not exist: check`},
		{in("./link"), `is a link to "gone"`},
		{in("./fifo"), `cannot start "./fifo"`},
		{in("./plain"), "chmod +x"},
		{Command{Args: []string{"plain"}, Env: []string{"PATH=" + dir}}, "chmod +x"},
		{in(dir), "is a directory"},
		{in("./bare"), "has no #! line"},
		{in("./crlf"), "carriage return"},
		{in("./envcrlf"), "carriage return"},
		{in("./bom"), "byte order mark"},
		{in("./orphan"), `the interpreter "/no/such/python" of "./orphan" is missing`},
		{in("./foreign"), "this kind of machine"},
		{Command{Args: []string{"true"}, Dir: dir + "/gone"}, `/gone" does not exist: create it`},
		{Command{Args: []string{"true"}, Dir: plain}, "is a file"},
		{in("true", "a\x00b"), "NUL byte"},
		{in("true", "a", strings.Repeat("x", 8<<20)), "argument 2 is too long (8388608 bytes"},
		{Command{Args: []string{"true"}, Env: []string{"BIG=" + strings.Repeat("x", 8<<20)}}, "variable BIG is too long"},
		{in(append([]string{"true"}, slices.Repeat([]string{strings.Repeat("x", 1e5)}, 100)...)...), "too long together"},
	} {
		if _, err := run(t.Context(), test.c); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
	if _, err := Start(in("no-such-tool")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%v is not ErrNotExist", err)
	}
}

func TestProgramJustWritten(t *testing.T) {
	holdGuard(t)
	dir := t.TempDir()
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for i := range 50 {
				file := fmt.Sprintf("%s/%d-%d", dir, worker, i)
				err := os.WriteFile(file, []byte("#!/bin/sh\n"), 0o755)
				if err == nil {
					_, err = run(t.Context(), Command{Args: []string{file}})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestNothingPilesUp(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	stdoutOf(t, shell("true")) // opens what stays open
	before := descriptors()
	release := holdGuard(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 600 {
				c, starts := Command{Args: []string{"true"}}, true
				switch {
				case i%10 == 1:
					c.Args, starts = []string{"/no/such/tool"}, false
				case i%200 == 2:
					c.Args = []string{"sleep", "0.1"} // long enough for a pidfd
				}
				if exit, err := run(t.Context(), c); (err == nil) != starts || exit.Code != 0 {
					t.Errorf("%v: %+v, %v", c.Args, exit, err)
				}
			}
		})
	}
	wg.Wait()
	release()
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
	if hasChildren() {
		t.Error("a child or a zombie is left")
	}
	if len(running.free) != len(running.sessions) {
		t.Errorf("only %d of %d rows are free", len(running.free), len(running.sessions))
	}
}

// playCrowded runs as many tasks as it may, each with an output file, until
// all have started.
func playCrowded([]string) error {
	if _, err := Guard(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	errs := make([]error, MaxRunning())
	var started, ended sync.WaitGroup
	started.Add(len(errs))
	for i := range errs {
		ended.Go(func() {
			up := sync.OnceFunc(started.Done)
			defer up()
			var file *os.File
			if file, errs[i] = os.Open(os.DevNull); errs[i] != nil {
				return
			}
			defer file.Close()
			c := shell("sleep 0.2; echo; exec sleep 300")
			c.Stdout = writerFunc(func(b []byte) (int, error) { up(); return len(b), nil })
			_, errs[i] = run(ctx, c)
		})
	}
	started.Wait()
	cancel()
	ended.Wait()
	fmt.Print(len(errs))
	return errors.Join(errs...)
}

func TestMaxRunningFitsTheLimit(t *testing.T) {
	out, err := inRole(t, "crowded", "sh", "-c", `ulimit -n 256 && exec "$0"`, os.Args[0]).CombinedOutput()
	if err != nil || string(out) != "54" {
		t.Errorf("got %q and %v, want 54 tasks at once", out, err)
	}
}

func TestEnviron(t *testing.T) {
	pairs := rapid.SliceOf(rapid.StringMatching(`[AB]{1,2}=[A=]{0,2}`))
	rapid.Check(t, func(t *rapid.T) {
		base, over := Environ(nil, pairs.Draw(t, "base")...), pairs.Draw(t, "over")
		before := slices.Clone(base)
		got := Environ(base, over...)
		want := (&exec.Cmd{Env: append([]string{}, slices.Concat(base, over)...)}).Environ()
		if !slices.Equal(got, want) || !slices.Equal(base, before) {
			t.Errorf("got %q, want %q; base %q became %q", got, want, before, base)
		}
	})
}

// BenchmarkTrue runs a trivial task on every CPU, capturing its output.
func BenchmarkTrue(b *testing.B) {
	path, err := exec.LookPath("true")
	if err != nil {
		b.Fatal(err)
	}
	env := os.Environ()
	bench := func(b *testing.B, once func() error) {
		b.ReportAllocs()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if err := once(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	b.Run("process", func(b *testing.B) {
		holdGuard(b)
		bench(b, func() error {
			_, err := run(b.Context(), Command{Args: []string{path}, Env: env, Stdout: io.Discard, Stderr: io.Discard, Grace: time.Second})
			return err
		})
	})
	b.Run("os-exec", func(b *testing.B) {
		bench(b, func() error {
			cmd := exec.CommandContext(b.Context(), path)
			cmd.Env, cmd.Stdout, cmd.Stderr = env, io.Discard, io.MultiWriter() // equal writers would share a pipe
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			return cmd.Run()
		})
	})
}

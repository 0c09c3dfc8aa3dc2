// Package timerfile carries stopped timers out of a task. The task calls
// [Append], and whoever named the file in [Variable] calls [Read] afterwards.
//
// A line is "START SECONDS NAME", so that any language can write one, and a
// name keeps its bytes. Nothing that a task puts in the file can stop a reader.
package timerfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	// Variable holds the file's path.
	Variable = "JOBFAN_TIMERS"
	// MaxName is the length in bytes at which names are cut.
	MaxName = 200

	maxLine    = 4096
	maxSeconds = 9e9 // a little less than a time.Duration holds
)

// A Span is a timer that has stopped.
type Span struct {
	Name   string
	Start  time.Time
	Length time.Duration
}

// String returns "NAME took 1.23456789s".
func (s Span) String() string { return fmt.Sprintf("%s took %.8fs", s.Name, s.Length.Seconds()) }

// Cut shortens a name to MaxName, between characters.
func Cut(name string) string {
	if len(name) <= MaxName {
		return name
	}
	end := MaxName
	for end > MaxName-utf8.UTFMax && !utf8.RuneStart(name[end]) {
		end--
	}
	return strings.Clone(name[:end])
}

// out stays open, since on NFS each close would wait for the server.
var out struct {
	sync.Mutex
	file *os.File
}

var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// Append adds s to the file that Variable names, if it is set. It makes one
// write, so the processes of a task can share the file.
func Append(s Span) error {
	path := os.Getenv(Variable)
	if path == "" {
		return nil
	}
	out.Lock()
	defer out.Unlock()
	if out.file == nil || out.file.Name() != path {
		_ = os.Mkdir(filepath.Dir(path), 0o700) // if it is still missing, the open says so
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("cannot add a timer to the file in %s: %w", Variable, err)
		}
		if out.file != nil {
			_ = out.file.Close()
		}
		out.file = f
	}
	_, err := fmt.Fprintf(out.file, "%.6f %.9f %s\n",
		float64(s.Start.UnixMicro())/1e6, s.Length.Seconds(), oneLine.Replace(Cut(s.Name)))
	return err
}

// Read calls fn for each timer in the file, and passes over all other lines.
func Read(path string, fn func(Span)) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe would block
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return &fs.PathError{Op: "read", Path: path, Err: fs.ErrInvalid}
	}
	// The limit is for a process that has escaped its task, and goes on writing.
	r := bufio.NewReaderSize(io.LimitReader(f, info.Size()), maxLine)
	for tooLong := false; ; {
		line, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			tooLong = true
		case errors.Is(err, io.EOF): // what is left is a torn line
			return nil
		case err != nil:
			return err
		case tooLong:
			tooLong = false
		default:
			if s, ok := parse(string(bytes.TrimRight(line, "\r\n"))); ok {
				fn(s)
			}
		}
	}
}

func parse(line string) (Span, bool) {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) < 3 {
		return Span{}, false
	}
	start, startOK := parseSeconds(fields[0])
	length, lengthOK := parseSeconds(fields[1])
	return Span{
		Name:   Cut(fields[2]),
		Start:  time.UnixMicro(int64(math.Round(start * 1e6))),
		Length: time.Duration(math.Round(length * 1e9)),
	}, startOK && lengthOK
}

func parseSeconds(text string) (float64, bool) {
	seconds, err := strconv.ParseFloat(text, 64)
	return seconds, err == nil && 0 <= seconds && seconds < maxSeconds
}

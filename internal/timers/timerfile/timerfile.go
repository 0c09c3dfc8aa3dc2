// Package timerfile carries stopped timers and metrics out of a task. The task
// calls [Append] and [Report], and whoever named the file in [Variable] calls [Read].
//
// A line is "START SECONDS NAME" or "metric NAME=VALUE", so that any language can write
// one, and a name keeps its bytes. Nothing that a task puts in the file can stop a reader.
package timerfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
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

var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// Append adds s to the file of the task that ctx or this process belongs to, if there is one.
func Append(ctx context.Context, s Span) error {
	return appendTimer(ctx, func() string {
		return fmt.Sprintf("%.6f %.9f %s\n", float64(s.Start.UnixMicro())/1e6, s.Length.Seconds(), oneLine.Replace(Cut(s.Name)))
	})
}

// Read calls timer, unless it is nil, for each timer in the file, and returns the
// last value of each metric. It passes over all other lines.
func Read(path string, timer func(Span)) ([]Metric, error) {
	var metrics lastValues
	err := eachLine(path, func(line []byte) {
		if rest, isMetric := bytes.CutPrefix(line, []byte(metricLead)); isMetric {
			metrics.add(rest)
		} else if timer != nil {
			if s, ok := parse(string(line)); ok {
				timer(s)
			}
		}
	})
	return metrics.list(), err
}

func eachLine(path string, fn func([]byte)) error {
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
			fn(bytes.TrimRight(line, "\r\n"))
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

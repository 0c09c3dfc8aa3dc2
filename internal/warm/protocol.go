// Package warm talks to long-lived worker processes, which load what they need
// once and then answer one request at a time. [Start] and [Worker.Call] are the
// asking end, and [ServeFuncs] the answering end for Go functions.
//
// A worker reads lines of JSON on descriptor 3 and writes them on descriptor 4,
// so nothing that it prints can be taken for an answer.
package warm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/entry"
)

// MaxLine is the most bytes in a request or an answer.
const MaxLine = 128 << 20

// ErrTooLong is the error for a line of more than MaxLine bytes.
var ErrTooLong = fmt.Errorf("it is larger than %d MiB: pass the name of a file instead", MaxLine>>20)

// A Request holds compact JSON.
type Request struct {
	ID int `json:"id"`
	// Func is set only for a worker that serves Go functions.
	Func       string          `json:"func"`
	Data       json.RawMessage `json:"data"`
	Parameters json.RawMessage `json:"parameters"`
}

func (r Request) appendTo(line []byte) []byte {
	line = strconv.AppendInt(append(line, `{"id":`...), int64(r.ID), 10)
	if r.Func != "" {
		line = json.AppendEscape(append(line, `,"func":`...), r.Func, 0)
	}
	if len(r.Parameters) == 0 {
		r.Parameters = json.RawMessage("{}")
	}
	line = append(append(line, `,"data":`...), r.Data...)
	return append(append(append(line, `,"parameters":`...), r.Parameters...), "}\n"...)
}

// A reply is any line from a worker.
type reply struct {
	Ready  bool            `json:"ready,omitempty"`
	ID     int             `json:"id,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  json.RawMessage `json:"error,omitempty"`
}

// Text returns a JSON string as it is, and any other value as JSON.
func Text(value []byte) []byte {
	var s string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &s) == nil {
		return []byte(s)
	}
	return value
}

// readLine returns a line that is valid until the next read.
func readLine(r *bufio.Reader) ([]byte, error) {
	var long []byte
	for {
		piece, err := r.ReadSlice('\n')
		if long == nil && err == nil {
			return piece, nil
		}
		if long = append(long, piece...); len(long) > MaxLine {
			return nil, ErrTooLong
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return long, err
		}
	}
}

// FuncRole is the first argument that makes this program a worker for its Go functions.
var FuncRole = entry.Role("funcs", func([]string) error { return ServeFuncs() })

// ServeFuncs answers requests for the functions of this program until there are no more.
func ServeFuncs() error {
	// A program that a function starts must not keep the pipes open.
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)
	requests, answers := bufio.NewReaderSize(os.NewFile(3, "requests"), 64<<10), os.NewFile(4, "answers")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for out := []byte(`{"ready":true}` + "\n"); ; {
		if _, err := answers.Write(out); err != nil || ctx.Err() != nil {
			return err
		}
		line, err := readLine(requests)
		if errors.Is(err, io.EOF) {
			return nil
		}
		var r Request
		if err == nil {
			_, err = json.Parse(line, &r, json.DontCopyRawMessage)
		}
		if err != nil {
			return err
		}
		out = strconv.AppendInt(append(out[:0], `{"id":`...), int64(r.ID), 10)
		if value, err := entry.Call(ctx, r.Func, r.Data); err != nil {
			out = json.AppendEscape(append(out, `,"error":`...), err.Error(), 0)
		} else {
			out = append(append(out, `,"result":`...), value...)
		}
		out = append(out, "}\n"...)
	}
}

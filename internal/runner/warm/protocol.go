// Package warm talks to long-lived worker processes, which load what they need
// once and then answer one request at a time. [Start] and [Worker.Call] are the
// asking end, and [FuncRole] selects the answering end for Go functions.
//
// A worker reads lines of JSON on descriptor 3 and writes them on descriptor 4,
// so nothing that it prints can be taken for an answer.
package warm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/segmentio/encoding/json"
)

// MaxLine is the most bytes in a request or an answer.
const MaxLine = 128 << 20

// ErrTooLong is the error for a line of more than MaxLine bytes.
var ErrTooLong = fmt.Errorf("it is larger than %d MiB: pass the name of a file instead", MaxLine>>20)

// A Request holds compact JSON.
type Request struct {
	ID int `json:"id"`
	// Func is set only for a worker that serves functions.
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
	// Columns is a flat object that stands for the Result in a table of results.
	Columns json.RawMessage `json:"columns,omitempty"`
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

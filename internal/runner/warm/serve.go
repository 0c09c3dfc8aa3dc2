package warm

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// FuncRole is the first argument that makes this program a worker for its Go functions.
var FuncRole = reexec.Role("funcs", func([]string) error {
	// A program that a function starts must not keep the pipes open.
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	s := &server{
		ctx: ctx, requests: bufio.NewReaderSize(os.NewFile(3, "requests"), 64<<10), answers: os.NewFile(4, "answers"),
		answer: []byte(`{"ready":true}` + "\n"), done: make(chan error),
	}
	go s.serve()
	return <-s.done
})

// A server answers requests for the functions of this program until there are no more.
type server struct {
	ctx      context.Context
	requests *bufio.Reader
	answers  *os.File
	answer   []byte // the next line to write
	done     chan error
}

// serve calls the functions on its own goroutine, as a hand-over to another
// would wake a second thread each time. If one panics, a new goroutine goes on.
func (s *server) serve() {
	var calling *Request
	defer func() {
		if calling != nil {
			s.prepare(calling.ID, nil, reexec.Aborted(recover()))
			go s.serve()
		}
	}()
	for {
		r, err := s.next()
		if r == nil {
			s.done <- err
			return
		}
		calling = r
		value, err := reexec.Lookup(r.Func)(s.ctx, r.Data)
		calling = nil
		s.prepare(r.ID, value, err)
	}
}

// next writes the last answer, and returns the next request or nil.
func (s *server) next() (*Request, error) {
	if _, err := s.answers.Write(s.answer); err != nil || s.ctx.Err() != nil {
		return nil, err
	}
	line, err := readLine(s.requests)
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := new(Request)
	if _, err := json.Parse(line, r, json.DontCopyRawMessage); err != nil {
		return nil, err
	}
	return r, nil
}

func (s *server) prepare(id int, value []byte, err error) {
	line := strconv.AppendInt(append(s.answer[:0], `{"id":`...), int64(id), 10)
	if err != nil {
		line = json.AppendEscape(append(line, `,"error":`...), err.Error(), 0)
	} else {
		line = append(append(line, `,"result":`...), value...)
	}
	s.answer = append(line, "}\n"...)
}

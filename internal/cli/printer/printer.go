// Package printer writes the results of a run: each task's output whole, or
// tagged, or line by line as it comes, or as JSON, in the order of completion
// or of the input. Call [New] or [NewStream], Print each result, then Close.
//
// Output is copied from the run's record through small buffers, so memory
// follows neither its size nor, beyond a few bytes each, the number of tasks.
package printer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/latebound"
)

// Options choose what is printed. The zero value is each task's output, whole,
// when it ends.
type Options struct {
	KeepOrder, Tag, JSON bool
	// Quiet leaves out what the tasks printed.
	Quiet bool
	// Dropped prints what dropped tasks printed too. It is no part of a run's product.
	Dropped bool
	// Echoed prints what warm workers printed too. A run has shown that as it came.
	Echoed bool
	// Stage is named in JSON records, unless it is empty.
	Stage string
	// Unbuffered has a stream print unfinished lines too.
	Unbuffered bool
	// Form, unless it is nil, takes the place of Tag and JSON.
	Form Form
	// Free gives an output's disk space back once it is printed.
	Free bool
	// FreeAfter, unless it is 0, turns Free on once so many bytes have been printed.
	FreeAfter int64
}

// A Form writes results in another program's manner. The printer still chooses when, and makes one call at a time.
type Form interface {
	// Lead returns what Write needs to know of a task, or nil to leave it out. Until it has ended, only its Number and Task are set.
	Lead(r executor.Result, ended bool) []byte
	Write(toStdout, toStderr io.Writer, p Piece) error
}

// A Piece is a task's output, or in a stream the next part of that.
type Piece struct {
	Lead           []byte
	Stdout, Stderr record.Output
	// First says that no piece came before it, and Before how many bytes of stdout did.
	First  bool
	Before int64
}

// A Printer prints the results of one run.
type Printer interface {
	Print(executor.Result) error
	// Close prints what was held back.
	Close() error
}

// New returns a printer for results whose output lies in run.
func New(con *console.Console, run *record.Run, opts Options) Printer {
	w := newWriter(con, run, opts)
	if opts.KeepOrder {
		return &ordered{writer: w, emit: w.write, held: shelf{dir: run.Path}}
	}
	return w
}

// A page is all that it takes to print one result.
type page struct {
	Task, Attempts int
	Skipped        bool
	// Lead is the tag of each line, or the JSON record without its output.
	Lead []byte
	record.Printed
}

func (p page) empty() bool { return len(p.Lead)+len(p.Stdout)+len(p.Stderr) == 0 }

// A writer prints results as they come. The other printers build on it.
type writer struct {
	Options
	con *console.Console
	run *record.Run
	buf *bufio.Writer
	// byLine ends an output's last line, which another task's would run on from.
	byLine bool
	// gone is the first output of an earlier success that the record no longer holds.
	gone error
	// printed counts towards FreeAfter.
	printed int64
}

func newWriter(con *console.Console, run *record.Run, opts Options) *writer {
	return &writer{Options: opts, con: con, run: run, byLine: opts.Tag}
}

// buffered returns w.buf, which now leads to a writer. Most printers never need one, and a pipeline may have hundreds.
func (w *writer) buffered(to io.Writer) *bufio.Writer {
	if w.buf == nil {
		w.buf = bufio.NewWriterSize(nil, 64<<10)
	}
	w.buf.Reset(to)
	return w.buf
}

func (w *writer) Print(r executor.Result) error { return w.write(w.page(r)) }

func (w *writer) Close() error {
	w.buf = nil
	return w.gone
}

func (w *writer) page(r executor.Result) page {
	p := page{Task: r.Number, Attempts: r.Attempts}
	stdout, _ := r.Stdout.(record.Output)
	stderr, _ := r.Stderr.(record.Output)
	if w.Form != nil {
		if p.Skipped, p.Lead = r.Skipped, w.Form.Lead(r, true); p.Lead != nil {
			p.Printed = record.Locate(stdout, stderr)
		}
		return p
	}
	if p.Skipped = r.Skipped; r.Skipped && !w.JSON {
		stderr = record.Output{} // it was news once, while stdout is the run's product
	}
	if p.Printed = record.Locate(stdout, stderr); w.Quiet || (errors.Is(r.Err, executor.ErrDropped) && !w.Dropped && !w.JSON) {
		w.free(p.Printed)
		p.Printed = record.Printed{}
	}
	if !w.Echoed {
		var echoed record.Printed
		echoed, p.Printed = p.SplitEchoed()
		w.free(echoed)
	}
	switch {
	case w.JSON:
		p.Lead = AppendRecord(nil, w.Stage, r, StateOf(r))
	case !p.empty():
		p.Lead = w.tag(r.Number, r.Task.Label, r.Task.Labels)
	}
	return p
}

// tag returns what leads each line of a task: its inputs, or else its number.
func (w *writer) tag(task int, label string, inputs []string) []byte {
	switch {
	case !w.Tag:
		return nil
	case label != "":
		return []byte(escape.Terminal(latebound.Fill(label, task, 0)) + "\t")
	case len(inputs) == 0:
		return []byte(strconv.Itoa(task) + "\t")
	}
	return []byte(escape.Terminal(strings.Join(inputs, " ")) + "\t")
}

func (w *writer) write(p page) error {
	if p.empty() {
		return nil
	}
	stdout, stderr := w.run.Outputs(p.Printed)
	err := w.con.Print(func(toStdout, toStderr io.Writer) error {
		if w.Form != nil {
			return w.writePiece(toStdout, toStderr, Piece{Lead: p.Lead, Stdout: stdout, Stderr: stderr, First: true})
		} else if w.JSON {
			return w.writeJSON(toStdout, p.Lead, stdout, stderr)
		}
		return w.copyBoth(toStdout, toStderr, stdout, stderr, p.Lead)
	})
	if p.Skipped && errors.Is(err, record.ErrOutputGone) { // no reason to keep the other tasks from running
		if w.gone == nil {
			w.gone = fmt.Errorf("%w\nso what was printed is not whole; run the command again with --force", printError(p.Task, err))
		}
		err = nil
	}
	w.free(p.Printed)
	return printError(p.Task, err)
}

func (w *writer) writePiece(toStdout, toStderr io.Writer, p Piece) error {
	if w.Quiet {
		toStdout, toStderr = io.Discard, io.Discard
	} else if w.Free {
		toStdout = struct{ io.Writer }{toStdout} // no record.Sender
	}
	return w.Form.Write(toStdout, toStderr, p)
}

func printError(task int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot print task %d: %w", task, err)
}

func (w *writer) copyBoth(toStdout, toStderr io.Writer, stdout, stderr record.Output, tag []byte) error {
	if err := w.copy(toStdout, stdout, tag); err != nil {
		return err
	}
	return w.copy(toStderr, stderr, tag)
}

func (w *writer) copy(to io.Writer, from record.Output, tag []byte) error {
	if !w.byLine {
		if w.Free {
			to = struct{ io.Writer }{to} // no record.Sender
		}
		_, err := from.WriteTo(to)
		return err
	}
	lines := lineWriter{to: w.buffered(to), tag: tag}
	if _, err := from.WriteTo(&lines); err != nil {
		return err
	}
	return lines.Close()
}

func (w *writer) free(p record.Printed) {
	if w.Free {
		stdout, stderr := w.run.Outputs(p)
		stdout.Free()
		stderr.Free()
	} else if w.printed += p.Size(); w.FreeAfter > 0 && w.printed >= w.FreeAfter {
		own := *w.run
		w.run, w.Free = &own, own.BeginFreeing() == nil
	}
}

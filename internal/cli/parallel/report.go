package parallel

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/printer"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Report makes GNU parallel's output, files and exit status of a run's results. It is a printer.Form.
type Report struct {
	shape
	saved record.Parallel
	// again says that an earlier coordinator has begun the log, and inLog which jobs it holds.
	again bool
	inLog map[int]logged

	run            *record.Run
	past           *record.History
	log, tableFile *os.File
	table          *table
	buf            *bufio.Writer

	mu    sync.Mutex
	score score
	// starts holds when the tasks began whose results are on their way.
	starts map[int]record.Micros
}

// A job is what Write needs to know besides the output.
type job struct {
	Tag, Text, Results []byte   `json:",omitempty"`
	Inputs             [][]byte `json:",omitempty"`
	// Ended says that it has run to its end, which the other fields describe, and Skipped that this was in an earlier run.
	Ended, Skipped    bool    `json:",omitempty"`
	Seq, Exit, Signal int     `json:",omitempty"`
	Sent              int64   `json:",omitempty"`
	Host              string  `json:",omitempty"`
	Start, Seconds    float64 `json:",omitempty"`
}

// Saved returns what a run keeps for [Reopen].
func (r *Report) Saved() *record.Parallel { return &r.saved }

// Printing returns how to print, and whether that is while the jobs run. inOrder says that tasks are
// numbered as they are listed, without which -k holds a job's lines until it ends. So do retries, as only the last try counts.
func (r *Report) Printing(opts printer.Options, inOrder, retries bool) (_ printer.Options, stream bool) {
	opts.Form, opts.KeepOrder, opts.Unbuffered = r, opts.KeepOrder || r.keepOrder && r.buffering != unbuffered, r.buffering == unbuffered
	early := r.buffering == unbuffered || (r.buffering == byLine && !retries)
	return opts, early && !r.files && r.results == "" && !opts.Quiet && (!opts.KeepOrder || (inOrder && !retries))
}

// Check fails if the files cannot be written, and changes none: another coordinator may be at work on them.
func (r *Report) Check() error {
	if info, err := os.Stat(cmp.Or(r.tmpDir, "/")); err != nil || !info.IsDir() {
		return usage.Errorf("--tmpdir %s is no directory: make it first", r.tmpDir)
	}
	var err error
	if r.jobLog != "" && r.jobLog != "-" {
		if r.log, err = os.OpenFile(strings.TrimPrefix(r.jobLog, "+"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
			return usage.Errorf("cannot write --joblog: %w", err)
		}
	}
	if r.table = tableOf(r.results); r.table != nil && !r.table.toStdout {
		if r.tableFile, err = os.OpenFile(r.results, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
			return usage.Errorf("cannot write --results: %w", err)
		}
	}
	return nil
}

// CheckStored fails if going on with a run would spoil its table, which is written anew from the outputs that the run has kept.
func (r *Report) CheckStored(run *record.Run) error {
	if t := tableOf(r.results); t == nil || t.toStdout || r.saved.Gaps {
		return nil
	}
	past, err := run.History()
	if err != nil {
		return err
	}
	reader := past.Reader()
	for t := range past.Tasks() {
		if t.State != record.Succeeded {
			continue
		}
		result, err := past.Result(reader, t.Task)
		if err != nil {
			return err
		}
		for _, printed := range []io.WriterTo{result.Stdout, result.Stderr} {
			output, _ := printed.(record.Output)
			if _, err := output.After(max(0, output.Len()-1)).WriteTo(io.Discard); errors.Is(err, record.ErrOutputGone) {
				return usage.Errorf("the run %s has not kept all its output, so %s is left as it is: to have that made anew, run the command again", run.ID(), r.results)
			}
		}
	}
	return nil
}

// Begin starts the files, once the run's lead is taken. It follows Check.
func (r *Report) Begin(run *record.Run, stdout io.Writer) (err error) {
	r.run, r.starts = run, map[int]record.Micros{}
	// restart empties a file unless it is to be kept, and reports whether it is empty.
	restart := func(f *os.File, keep bool) bool {
		info, statErr := f.Stat()
		if statErr != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return true
		} else if !keep {
			err = errors.Join(err, f.Truncate(0))
		}
		return !keep
	}
	if r.tableFile != nil { // a later coordinator is given all results again
		r.table.begun = !restart(r.tableFile, r.saved.Gaps)
	}
	switch {
	case r.jobLog == "-":
		_, err = io.WriteString(stdout, logHeader)
	case r.log == nil || err != nil:
	case restart(r.log, r.again || r.saved.Gaps || r.jobLog[0] == '+') && r.jobLog[0] != '+':
		_, err = r.log.WriteString(logHeader)
	case r.again:
		r.inLog, err = readLog(r.log.Name(), false)
	}
	return err
}

// Close closes the files.
func (r *Report) Close() (err error) {
	for _, f := range []*os.File{r.log, r.tableFile} {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}

// Limit is an engine.Limit.
func (r *Report) Limit(end record.End) engine.Halting {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keepsFigures() {
		r.starts[end.Task] = end.At
	}
	if !r.score.add(r.halt, &end) {
		return engine.Halting{}
	}
	return engine.Halting{Reason: fmt.Sprintf("task %d met --halt %s", end.Task, r.halt.written), Now: r.halt.now}
}

func (r *Report) keepsFigures() bool { return r.jobLog != "" || r.table != nil }

// Status returns the exit status of a run that has ended. unfinished says that not every task succeeded.
func (r *Report) Status(unfinished bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.score.halted:
	case !unfinished: // any failures were retried or dropped since
		return 0
	case r.score.failed == 0: // someone has cancelled tasks
		return ExitError
	}
	return r.score.exitStatus(r.halt)
}

func variable(t executor.Task, name string) (string, bool) {
	for _, pair := range t.Env {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

func (s *shape) tagOf(t executor.Task) []byte {
	tag, own := variable(t, tagVariable)
	switch {
	case (!s.tag && s.tagString == "") || s.buffering == unbuffered:
		return nil
	case own:
	case s.tagString != "":
		tag = t.Label
	default:
		tag = strings.Join(t.Labels, " ")
	}
	return []byte(tag + "\t")
}

// Lead implements printer.Form.
func (r *Report) Lead(result executor.Result, ended bool) []byte {
	if errors.Is(result.Err, executor.ErrCancelled) {
		return nil
	}
	t := result.Task
	j := job{Tag: r.tagOf(t), Ended: ended, Skipped: result.Skipped, Seq: result.Index + 1}
	if r.verbose || r.trace || r.keepsFigures() {
		j.Text = []byte(textOf(t.Args))
	}
	if seq, _ := variable(t, seqVariable); r.saved.Gaps {
		j.Seq, _ = strconv.Atoi(seq)
	}
	path, _ := variable(t, resultsVariable)
	if j.Results = []byte(path); ended && r.keepsFigures() {
		j.Host, j.Start, j.Seconds = ":", float64(r.startOf(result.Number))/1e6, result.Elapsed.Seconds()
		if block, piped := t.Input.(*record.Block); piped && !r.saved.InPlace {
			j.Sent = block.Size()
		}
		if result.SlurmJob != "" {
			j.Host = cmp.Or(result.Host, j.Host)
		}
		if failure, ok := errors.AsType[*executor.TaskError](result.Err); ok {
			j.Exit, j.Signal = exitOf(failure.Cause, failure.ExitCode, int(failure.Signal))
		}
		for _, input := range t.Labels {
			j.Inputs = append(j.Inputs, []byte(input))
		}
	}
	lead, _ := json.Marshal(&j) // it holds only bytes and finite numbers
	return lead
}

// startOf returns 0 if the record cannot be read.
func (r *Report) startOf(task int) record.Micros {
	r.mu.Lock()
	at, known := r.starts[task]
	delete(r.starts, task)
	r.mu.Unlock()
	if !known && r.past == nil {
		r.past, _ = r.run.History()
	}
	if !known && r.past != nil {
		if last, err := r.past.Last(task); err == nil && last.End != nil {
			return last.End.At
		}
	}
	return at
}

// Write implements printer.Form.
func (r *Report) Write(toStdout, toStderr io.Writer, p printer.Piece) error {
	var j job
	if err := json.Unmarshal(p.Lead, &j); err != nil {
		return err
	}
	var command []byte
	if p.First && !j.Skipped {
		command = append(j.Text[:len(j.Text):len(j.Text)], '\n')
	}
	if r.trace {
		if _, err := toStderr.Write(command); err != nil {
			return err
		}
	}
	if !r.verbose {
		command = nil
	}
	stdout, stderr := r.tagged(j.Tag, command, p.Stdout), r.tagged(j.Tag, nil, p.Stderr)
	received := p.Before + p.Stdout.Len()
	if r.verbose {
		received += int64(len(j.Text) + 1)
	}
	var err error
	before, inLog := r.inLog[j.Seq]
	old := j.Skipped && inLog && !before.failed
	switch {
	case r.table != nil && r.table.toStdout:
		err = r.table.write(toStdout, &j, r.saved.Columns, received, stdout, stderr)
	case r.table != nil && (!old || !r.saved.Gaps):
		err = r.table.write(r.tableFile, &j, r.saved.Columns, received, stdout, stderr)
	case r.table != nil:
	case r.files || len(j.Results) > 0:
		err = r.toFiles(toStdout, &j, command, p)
	default:
		if err = stdout(toStdout); err == nil && !j.Skipped {
			err = stderr(toStderr)
		}
	}
	switch {
	case err != nil || !j.Ended || old:
	case r.log != nil:
		_, err = r.log.WriteString(j.logLine(received))
	case r.jobLog == "-":
		_, err = io.WriteString(toStdout, j.logLine(received))
	}
	return err
}

// toFiles saves a job's output for --results or --files, and for the latter prints where.
func (r *Report) toFiles(toStdout io.Writer, j *job, command []byte, p printer.Piece) error {
	stdout := r.tagged(nil, command, p.Stdout)
	var name string
	if len(j.Results) > 0 {
		to := resultFiles(string(j.Results))
		if err := to.save(j.Seq, stdout, r.tagged(nil, nil, p.Stderr)); err != nil || !r.files {
			return err
		}
		name = strings.ReplaceAll(to.stdout, "//", "/")
	} else {
		dir := cmp.Or(r.tmpDir, os.TempDir())
		f, err := os.CreateTemp(dir, "par*.par")
		if err != nil {
			return err
		}
		if err := errors.Join(stdout(f), f.Close()); err != nil {
			return err
		}
		name = strings.TrimSuffix(dir, "/") + "/" + filepath.Base(f.Name())
	}
	_, err := fmt.Fprintf(toStdout, "%s%s\n", j.Tag, name)
	return err
}

// tagged returns a heading and an output, with the tag before each line.
func (r *Report) tagged(tag, heading []byte, output record.Output) content {
	return func(to io.Writer) error {
		if len(tag)+len(heading) == 0 {
			_, err := output.WriteTo(to)
			return err
		}
		if r.buf == nil {
			r.buf = bufio.NewWriterSize(nil, 64<<10)
		}
		r.buf.Reset(to)
		lines := &tagger{to: r.buf, tag: tag}
		_, _ = lines.Write(heading) // the buffer keeps its first error
		if _, err := output.WriteTo(lines); err != nil {
			return err
		}
		return r.buf.Flush()
	}
}

// A tagger puts a tag before each line, where a CR ends one too. It ends no line itself.
type tagger struct {
	to      io.Writer
	tag     []byte
	midLine bool
}

func (t *tagger) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if !t.midLine {
			if _, err := t.to.Write(t.tag); err != nil {
				return 0, err
			}
		}
		end := bytes.IndexAny(rest, "\r\n") + 1
		if t.midLine = end == 0; t.midLine {
			end = len(rest)
		}
		if _, err := t.to.Write(rest[:end]); err != nil {
			return 0, err
		}
		rest = rest[end:]
	}
	return len(p), nil
}

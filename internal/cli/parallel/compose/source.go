package compose

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const (
	// maxLine bounds an input, with the lines that continue it.
	maxLine = 1 << 20
	// maxHeld bounds the memory for a source that cannot stream, and for --shuf.
	maxHeld = 1 << 30
	// space is Perl's white space.
	space = " \t\n\v\f\r"
)

// A reader returns one element after another, and then io.EOF.
type reader[T any] func() (T, error)

func readSlice[T any](rest []T) reader[T] {
	return func() (next T, err error) {
		if len(rest) == 0 {
			return next, io.EOF
		}
		next, rest = rest[0], rest[1:]
		return next, nil
	}
}

// hold reads to the end. why says what needs that.
func hold[T any](read reader[T], size func(T) int, why string) (all []T, err error) {
	for held := 0; held <= maxHeld; {
		next, err := read()
		if err != nil {
			return all, unlessEOF(err)
		}
		all, held = append(all, next), held+size(next)
	}
	return nil, usage.Errorf("%s needs the inputs in memory, and they take more than %d MiB: give fewer at a time", why, maxHeld>>20)
}

func sizeOfLine(line string) int { return 16 + len(line) }

func sizeOfValues(values []string) int {
	size := 24
	for _, v := range values {
		size += sizeOfLine(v)
	}
	return size
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A source is a ::: list, a file or stdin.
type source struct {
	// path is "" for a list, and "-" for stdin.
	path string
	// implied is stdin for want of another source.
	implied bool
	// linked pairs it with the source before it.
	linked bool
	// Its lines come from stream, if that is set, else from file, else from held.
	// Only the last two can be read again, each time without the first skip lines.
	stream reader[string]
	file   *os.File
	held   []string
	skip   int
	// endsUnused says, once it has been read to its end, that lines followed the last input.
	endsUnused bool
}

func (s *source) isStdin() bool { return s.path == "-" }

func (s *source) name() string {
	if s.isStdin() {
		return "stdin"
	}
	return cmp.Or(s.path, "the list after :::")
}

// findSources cuts the sources off the command.
func (p *Plan) findSources(words []string) (command []string, err error) {
	o := p.options
	list, files := cmp.Or(o.argSep, ":::"), cmp.Or(o.argFileSep, "::::")
	starts := func(w string) bool { return w == list || w == files || w == list+"+" || w == files+"+" }
	cut := func(words []string) (before, rest []string) {
		if i := slices.IndexFunc(words, starts); i >= 0 {
			return words[:i], words[i:]
		}
		return words, nil
	}
	for _, path := range o.ArgFiles {
		p.sources = append(p.sources, &source{path: path})
	}
	command, words = cut(words)
	if len(words) == 1 {
		words = nil // a separator that is alone and has nothing after it starts no source
	}
	for len(words) > 0 {
		separator := words[0]
		linked := separator != list && separator != files
		if linked && len(o.ArgFiles) > 0 {
			return nil, usage.Errorf("%s is not supported with -a, where GNU parallel pairs the wrong sources: write %s FILE for -a FILE", separator, files)
		}
		var items []string
		if items, words = cut(words[1:]); separator == list || separator == list+"+" {
			p.sources = append(p.sources, &source{linked: linked, held: splitItems(items, o.lineEnd())})
			continue
		}
		for _, path := range items {
			p.sources = append(p.sources, &source{path: path, linked: linked})
			if path == "" {
				return nil, usage.Errorf("a file's name after %s is empty: is a variable not set?", separator)
			}
		}
	}
	if slices.Contains(o.ArgFiles, "") {
		return nil, usage.Errorf("the file's name after -a is empty: is a variable not set?")
	}
	if p.setting.Pipe {
		for _, s := range p.sources[len(o.ArgFiles):] {
			if o.ArgFiles = append(o.ArgFiles, s.path); s.path == "" {
				return nil, usage.Errorf("%s is not supported with --pipe, whose jobs get blocks and no inputs: run it once for each", list)
			}
		}
		p.sources = nil
	} else if len(p.sources) == 0 {
		p.sources = []*source{{path: "-", implied: true}}
	}
	return command, nil
}

// splitItems returns the lines of a list, whose words are split as if they came from a file.
func splitItems(items []string, end string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := strings.Split(strings.Join(items, end)+end, end)
	if last := len(lines) - 1; lines[last] == "" {
		return lines[:last]
	}
	return lines
}

func (p *Plan) openSources() error {
	end, stdinTaken := p.options.lineEnd(), false
	for _, s := range p.sources {
		switch {
		case s.isStdin() && stdinTaken:
			return usage.Errorf("stdin as more than one source is not supported: name a file for the others, or take several lines at a time with -N")
		case s.isStdin():
			stdinTaken = true
			if p.setting.Stdin != nil {
				s.stream = s.scan(p.setting.Stdin, end)
			}
		case s.path != "":
			if err := s.open(end); err != nil {
				return err
			}
		}
	}
	if p.options.SkipFirstLine {
		if _, err := p.sources[0].takeLine(end); err != nil {
			return err
		}
	}
	return p.readColumns()
}

func (s *source) open(end string) (err error) {
	if s.file, err = os.Open(s.path); err != nil {
		return s.unreadable(err)
	}
	// Files in /proc claim to be empty, and not all of them can be read twice.
	if info, err := s.file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		s.stream = s.scan(s.file, end)
	}
	return nil
}

func (s *source) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s *source) unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return usage.Errorf("cannot read inputs from %s: %w", s.name(), err)
}

func (s *source) tooLong() error {
	return usage.Errorf("%s has an input of more than %d MiB: is this the right file, and the right delimiter?", s.name(), maxLine>>20)
}

// scan never waits for more than the line that it returns, so jobs start while a pipe is still open.
func (s *source) scan(r io.Reader, end string) reader[string] {
	scanner, delimiter, searched := bufio.NewScanner(r), []byte(end), 0
	scanner.Buffer(nil, maxLine+len(end))
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.Index(data[searched:], delimiter); i >= 0 {
			i, searched = i+searched, 0
			return i + len(end), data[:i], nil
		}
		if searched = 0; atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		searched = max(0, len(data)-len(end))
		return 0, nil, nil
	})
	return func() (string, error) {
		ok := scanner.Scan()
		// After a failed read the scanner offers the torn rest as a line.
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return "", s.tooLong()
		case err != nil:
			return "", s.unreadable(err)
		case !ok:
			return "", io.EOF
		}
		return scanner.Text(), nil
	}
}

// lines reads from the first line that has not been taken.
func (s *source) lines(end string) reader[string] {
	if s.stream != nil {
		return s.stream
	}
	read := readSlice(s.held)
	if s.file != nil {
		read = s.scan(io.NewSectionReader(s.file, 0, math.MaxInt64), end)
	}
	for range s.skip {
		_, _ = read() // an error comes again with the next line
	}
	return read
}

// takeLine removes the first line, which is "" if there is none.
func (s *source) takeLine(end string) (string, error) {
	line, err := s.lines(end)()
	s.skip++
	return line, unlessEOF(err)
}

// keep makes a stream readable more than once.
func (s *source) keep() (err error) {
	if s.stream != nil {
		s.held, err = hold(s.stream, sizeOfLine, fmt.Sprintf("counting the lines of %s", s.name()))
		s.close()
		s.stream, s.file, s.skip = nil, nil, 0
	}
	return err
}

// inputs reads the values of each of a source's inputs.
func (p *Plan) inputs(s *source) reader[[]string] {
	o, end := p.options, p.options.lineEnd()
	lines, ended := s.lines(end), false
	line := func() (string, error) {
		if ended {
			return "", io.EOF
		}
		text, err := lines()
		s.endsUnused = s.endsUnused || err == nil
		if ended = err == nil && o.eof != "" && text == o.eof; ended {
			return "", io.EOF
		}
		return text, err
	}
	goesOn := func(text string) bool {
		return o.MaxLines != nil && *o.MaxLines > 0 && text != "" && strings.Contains(space, text[len(text)-1:])
	}
	return func() ([]string, error) {
		s.endsUnused = false
		text, err := line()
		for err == nil && o.NoEmpty && strings.Trim(text, space) == "" {
			text, err = line()
		}
		if err == nil {
			text, err = s.join(text, line, goesOn, "")
		}
		if err == nil && o.CSV {
			open := false
			text, err = s.join(text, line, func(part string) bool {
				open = open != (strings.Count(part, `"`)%2 == 1)
				return open
			}, end)
		}
		if err != nil {
			return nil, err
		}
		values, err := p.values(text)
		if err != nil {
			return nil, usage.Errorf("%s: %w", s.name(), err)
		}
		return values, nil
	}
}

// join adds further lines to text as long as the last one goes on.
func (s *source) join(text string, line reader[string], goesOn func(last string) bool, between string) (string, error) {
	if !goesOn(text) {
		return text, nil
	}
	for joined := []byte(text); len(joined) <= maxLine; {
		next, err := line()
		if err != nil {
			return string(joined), unlessEOF(err)
		}
		if joined = append(append(joined, between...), next...); next != "" && !goesOn(next) {
			return string(joined), nil
		}
	}
	return "", s.tooLong()
}

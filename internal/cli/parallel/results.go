package parallel

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/atomicfile"
)

// resultsOf returns where a job's files go: into a directory if that ends in a slash.
func (w *Work) resultsOf(job compose.Job) string {
	if w.plan.HasReplacement(w.results) {
		return job.Expand(w.results, false)
	}
	const longestName = 255
	path, columns := w.results+"/", w.plan.Headings()
	if len(job.Rows) == 0 { // or all such jobs would share one directory
		return path + strconv.Itoa(job.Seq) + "/"
	}
	for _, values := range job.Rows {
		pairs := make([][2]string, len(values))
		for i, value := range values {
			value = strings.NewReplacer(`\`, `\\`, "/", `\_`, "\t", `\t`).Replace(value)
			if pairs[i] = [2]string{strconv.Itoa(i + 1), value[:min(len(value), longestName)]}; i < len(columns) {
				pairs[i][0] = columns[i]
			}
		}
		if len(columns) > 0 {
			slices.SortStableFunc(pairs, func(a, b [2]string) int {
				return cmp.Or(cmp.Compare(leadingNumber(a[0]), leadingNumber(b[0])), strings.Compare(a[0], b[0]))
			})
		}
		for _, pair := range pairs {
			path += pair[0] + "/" + pair[1] + "/"
		}
	}
	return path
}

func leadingNumber(text string) int {
	n, _ := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]) // 0 if there is none
	return n
}

type files struct{ seq, stdout, stderr string }

func resultFiles(path string) files {
	if strings.HasSuffix(path, "/") {
		return files{path + "seq", path + "stdout", path + "stderr"}
	}
	return files{path + ".seq", path, path + ".err"}
}

// save writes stdout last, and whole or not at all: it tells --resume that the job is done.
func (f files) save(seq int, stdout, stderr content) error {
	dir, _ := filepath.Split(f.stdout)
	err := os.MkdirAll(dir+".", 0o777)
	for i, from := range []content{literal(strconv.Itoa(seq)), stderr, stdout} {
		if err == nil {
			err = atomicfile.Write([]string{f.seq, f.stderr, f.stdout}[i], 0o666, func(to *os.File) error { return from(to) })
		}
	}
	return err
}

// A table is --results as one file, with a row for each job.
type table struct {
	// separator is 0 for JSON Lines.
	separator byte
	toStdout  bool
	begun     bool
}

// tableOf returns nil unless the value of --results names a table.
func tableOf(results string) *table {
	ext := filepath.Ext(results)
	i := slices.Index([]string{".csv", ".tsv", ".json"}, strings.ToLower(ext))
	if i < 0 {
		return nil
	}
	return &table{separator: ",\t\x00"[i], toStdout: results == "-"+ext}
}

// A content writes a cell, which may be too large for memory. It can be called again.
type content func(io.Writer) error

func literal[T string | []byte](text T) content {
	return func(w io.Writer) error {
		_, err := w.Write([]byte(text))
		return err
	}
}

func (t *table) write(to io.Writer, j *job, columns []record.Text, received int64, stdout, stderr content) error {
	out := bufio.NewWriter(to) // it keeps its first error
	var err error
	if t.separator == 0 {
		fmt.Fprintf(out, `{ "Seq": %d, "Host": %q, "Starttime": %.3f, "JobRuntime": %.3f, "Send": %d, "Receive": %d, "Exitval": %d, "Signal": %d`,
			j.Seq, j.Host, j.Start, j.Seconds, j.Sent, received, j.Exit, j.Signal)
		put := func(before string, c content) {
			if _, _ = out.WriteString(before + `"`); err == nil {
				err = c(escaper{out, true})
			}
			_ = out.WriteByte('"')
		}
		put(`, "Command": `, literal(j.Text))
		_, _ = out.WriteString(`, "V": [ `)
		for i, input := range j.Inputs {
			put(","[:min(i, 1)], literal(input))
		}
		put(` ], "Stdout": `, stdout)
		put(`, "Stderr": `, stderr)
		_, _ = out.WriteString(" }\n")
	} else {
		if !t.begun {
			var names []content
			for name := range strings.FieldsSeq(logHeader) {
				names = append(names, literal(name))
			}
			for i := range j.Inputs {
				if names = append(names, literal("V"+strconv.Itoa(i+1))); i < len(columns) {
					names[len(names)-1] = literal(string(columns[i]))
				}
			}
			t.begun, _ = true, t.row(out, append(names, literal("Stdout"), literal("Stderr")))
		}
		var cells []content
		for figure := range strings.FieldsSeq(fmt.Sprintf("%d %s %.3f %.3f %d %d %d %d", j.Seq, j.Host, j.Start, j.Seconds, j.Sent, received, j.Exit, j.Signal)) {
			cells = append(cells, literal(figure))
		}
		for _, text := range append([][]byte{j.Text}, j.Inputs...) {
			cells = append(cells, literal(text))
		}
		err = t.row(out, append(cells, stdout, stderr))
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (t *table) row(out *bufio.Writer, cells []content) error {
	for i, c := range cells {
		if i > 0 {
			_ = out.WriteByte(t.separator)
		}
		look := quoteFinder{separator: t.separator}
		if err := c(&look); err != nil {
			return err
		}
		_, _ = out.WriteString(look.quote)
		if err := c(escaper{to: out}); err != nil {
			return err
		}
		_, _ = out.WriteString(look.quote)
	}
	return out.WriteByte('\n')
}

// A quoteFinder notes whether a cell needs quotes.
type quoteFinder struct {
	separator byte
	quote     string
}

func (f *quoteFinder) Write(p []byte) (int, error) {
	if f.quote == "" && slices.ContainsFunc(p, func(c byte) bool { return c <= ' ' || c == '"' || c == f.separator || (c >= 0x7f && c <= 0xa0) }) {
		f.quote = `"`
	}
	return len(p), nil
}

// An escaper writes what stands between the quotes of a cell, or of a JSON string.
type escaper struct {
	to   *bufio.Writer
	json bool
}

func (e escaper) Write(p []byte) (int, error) {
	if !e.json {
		_, err := e.to.Write(bytes.ReplaceAll(p, []byte(`"`), []byte(`""`)))
		return len(p), err
	}
	for _, c := range p {
		switch {
		case c < ' ':
			fmt.Fprintf(e.to, `\u%04x`, c)
		case c == '"' || c == '\\':
			_, _ = e.to.Write([]byte{'\\', c})
		default:
			_ = e.to.WriteByte(c)
		}
	}
	return len(p), nil
}

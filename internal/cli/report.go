package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/options"
	"github.com/jobfan/jobfan/internal/plain"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/internal/report/page"
	"github.com/jobfan/jobfan/internal/usage"
)

type reportFlags struct {
	common
	json, csv   bool
	trace, html string
}

func reportCommand(con *console.Console) *command {
	f := &reportFlags{common: common{con: con}}
	fs := f.flagSet()
	fs.BoolVar(&f.json, "json", false, "print the stages and timers as one JSON object")
	fs.BoolVar(&f.csv, "csv", false, "print one row for each task")
	fs.StringVar(&f.html, "html", "", "write a page with the timeline to `FILE` (- is stdout)")
	fs.StringVar(&f.trace, "trace", "", "write trace events for Perfetto to `FILE` (- is stdout)")
	return &command{
		name: "report", summary: "show where the time went, and what to ask Slurm for next time", synopsis: "[flags] [RUN]",
		about:    "Shows the time, CPU and memory of each stage of a run, also while it goes on.\n" + aboutRun,
		examples: [2]string{"jobfan report", "jobfan report --html report.html align"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "json csv html trace"}, commonGroup),
		action: f.show,
	}
}

// A reportOutput is one format, and the file that it goes to.
type reportOutput struct {
	flag, path string
	write      func(io.Writer, *report.Report) error
}

const stdoutPath = "-"

func (f *reportFlags) outputs() ([]reportOutput, error) {
	printed := map[bool]string{true: stdoutPath}
	outputs := slices.DeleteFunc([]reportOutput{
		{"--html", f.html, page.Write}, {"--trace", f.trace, report.WriteTrace},
		{"--json", printed[f.json], report.WriteJSON}, {"--csv", printed[f.csv], report.WriteCSV},
	}, func(o reportOutput) bool { return o.path == "" })
	if len(outputs) == 0 {
		return []reportOutput{{path: stdoutPath, write: report.WriteTable}}, nil
	}
	taken := map[string]string{}
	for i, o := range outputs {
		path := filepath.Clean(o.path)
		if path == "/dev/stdout" { // it may lead to a file that is being appended to
			path, outputs[i].path = stdoutPath, stdoutPath
		}
		if other := taken[path]; other != "" {
			if path == stdoutPath {
				path = "stdout"
			}
			return nil, usage.Errorf("%s and %s would both write to %s: call jobfan report once for each", other, o.flag, path)
		}
		taken[path] = o.flag
	}
	return outputs, nil
}

func (f *reportFlags) show(_ context.Context, operands []string) error {
	outputs, err := f.outputs()
	if err != nil {
		return err
	}
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	r, err := report.Read(run)
	if err != nil {
		return err
	}
	for _, o := range outputs {
		fill := func(w io.Writer) error { return o.write(w, r) }
		if o.path == stdoutPath {
			err = f.con.Text(fill)
		} else if err = writeWhole(o.path, fill); err == nil {
			f.con.Sayf("wrote %s", plain.Escape(o.path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeWhole puts a file in place once all of it is written. A device or a pipe
// cannot be replaced, and is written to as it is.
func writeWhole(path string, fill func(io.Writer) error) error {
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked
	}
	draft, flags, mode := filepath.Join(filepath.Dir(target), ".jobfan-"+rand.Text()), os.O_CREATE|os.O_EXCL, os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		draft, target, flags = path, path, 0
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|flags, mode)
	if err != nil {
		return usage.Errorf("cannot write %s: %w; name a file in a directory that you can write to", path, errors.Unwrap(err))
	}
	err = cmp.Or(fill(file), file.Close())
	if draft != target {
		if err == nil {
			err = os.Rename(draft, target)
		}
		_ = os.Remove(draft) // it is gone if all went well
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

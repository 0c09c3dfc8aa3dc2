package cli

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/internal/report/page"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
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
	fs.StringVar(&f.html, "html", "", "write a page with the failures, tasks and timeline to `FILE` (- is stdout)")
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

func (f *reportFlags) outputs(writePage func(io.Writer, *report.Report) error) ([]reportOutput, error) {
	printed := map[bool]string{true: stdoutPath}
	outputs := slices.DeleteFunc([]reportOutput{
		{"--html", f.html, writePage}, {"--trace", f.trace, report.WriteTrace},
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

func (f *reportFlags) show(ctx context.Context, operands []string) error {
	var guide page.Guide
	outputs, err := f.outputs(func(w io.Writer, r *report.Report) error { return page.Write(w, r, guide) })
	if err != nil {
		return err
	}
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	status, err := coordinator.StatusOf(ctx, run)
	if err != nil {
		return err
	}
	r, err := report.Read(run, status)
	if err != nil {
		return err
	}
	if f.html != "" {
		if err := r.AddResults(run); err != nil {
			return err
		}
		guide = guideTo(run, status, r)
	}
	for _, o := range outputs {
		fill := func(w io.Writer) error { return o.write(w, r) }
		if o.path == stdoutPath {
			err = f.con.Text(fill)
		} else if err = writeWhole(o.path, fill); err == nil {
			f.con.Sayf("wrote %s", escape.Terminal(o.path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

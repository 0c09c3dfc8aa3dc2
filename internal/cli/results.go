package cli

import (
	"context"
	"slices"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

type resultsFlags struct {
	common
	json, csv   bool
	sort, stage string
}

func resultsCommand(con *console.Console) *command {
	f := &resultsFlags{common: common{con: con}}
	fs := f.flagSet()
	fs.BoolVar(&f.csv, "csv", false, "print CSV, for a spreadsheet")
	fs.BoolVar(&f.json, "json", false, "print one line of JSON for each task")
	fs.StringVar(&f.sort, "sort", "", "sort by the column `NAME`, from the least; -NAME is from the greatest")
	fs.StringVar(&f.stage, "stage", "", "only the tasks of this `STAGE`, or the calls of this function")
	return &command{
		name: "results", summary: "show each task's inputs and metrics as a table", synopsis: "[flags] [RUN]",
		about:    "Has a row for each task, with what it has reported by jobfan metric, or has returned.\nIt works while the run goes on.\n" + aboutRun,
		examples: [2]string{"jobfan results --sort loss", "jobfan results --csv --sort -accuracy > sweep.csv"},
		common:   &f.common, flags: options.New(fs, options.Group{Title: "Output", Names: "csv json sort stage"}, commonGroup),
		action: f.show,
	}
}

func (f *resultsFlags) show(_ context.Context, operands []string) error {
	if f.csv && f.json {
		return usage.Errorf("--csv and --json would both write to stdout: keep one")
	}
	run, err := f.findRun(operands)
	if err != nil {
		return err
	}
	results, err := report.ReadResults(run, f.stage)
	if err != nil {
		return err
	}
	for _, note := range results.Notes {
		f.con.Warn(note)
	}
	if f.sort != "" {
		if err := results.Sort(f.sort); err != nil && !mayReportMore(run, results) {
			return err
		} else if err != nil {
			f.con.Warn("the rows are not sorted, as so far " + err.Error())
		}
	}
	switch {
	case f.csv:
		return f.con.Text(results.WriteCSV)
	case f.json:
		return f.con.Text(results.WriteJSON)
	}
	return f.con.Text(results.WriteTable)
}

// mayReportMore reports whether a column may yet appear.
func mayReportMore(run *record.Run, results *report.Results) bool {
	coordinator, _ := run.Coordinator() // without it, the tasks decide
	return coordinator.MayLive() || slices.ContainsFunc(results.Rows, func(r report.Row) bool { return r.State == record.Running })
}

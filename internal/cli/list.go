package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/segmentio/encoding/json"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/units"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func listCommand(con *console.Console) *command {
	c := &common{con: con}
	fs := c.flagSet()
	asJSON := fs.Bool("json", false, "print a line of JSON for each run")
	return &command{
		name: "list", summary: "list the recorded runs", synopsis: "[flags]",
		about:    "Lists the recorded runs, the latest last, with the disk space that each takes.",
		examples: [2]string{"jobfan list", "jobfan list --json --dir /scratch/runs"},
		common:   c, flags: options.New(fs, options.Group{Title: "Output", Names: "json"}, commonGroup),
		action: func(ctx context.Context, operands []string) error {
			if len(operands) > 0 {
				return usage.Errorf("list takes no run: for one run, use jobfan status %s", operands[0])
			}
			runs, err := c.overviews(ctx)
			if err != nil {
				return err
			}
			return con.Text(func(out io.Writer) error {
				if *asJSON {
					return writeJSONLines(out, runs)
				}
				return writeRuns(out, runs)
			})
		},
	}
}

func (c *common) overviews(ctx context.Context) (overviews []overview, err error) {
	root, err := c.root()
	if err != nil {
		return nil, err
	}
	runs, err := root.List()
	if err != nil {
		return nil, err
	}
	if others := root.Others(); others > 0 {
		c.con.Sayf("leaving out %s of other users in %s", units.Count(others, "run"), root)
	} else if len(runs) == 0 {
		c.con.Sayf("there are no runs in %s", root)
	}
	for _, run := range runs {
		status, err := coordinator.StatusOf(ctx, run)
		if errors.Is(err, record.ErrDeleted) {
			continue
		} else if err != nil {
			c.con.Warn(fmt.Sprintf("cannot read the run %s: %v", run.ID(), err))
			continue
		}
		o := overviewOf(run, status)
		o.Size = run.Size()
		overviews = append(overviews, o)
	}
	return overviews, nil
}

func writeJSONLines(out io.Writer, runs []overview) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, o := range runs {
		if err := encoder.Encode(o); err != nil {
			return err
		}
	}
	return nil
}

func writeRuns(out io.Writer, runs []overview) error {
	if len(runs) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tNAME\tSTARTED\tSTATE\tSUCCEEDED\tSIZE\tCOMMAND")
	for _, o := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d/%d\t%s\t%s\n", escape.Terminal(o.Run), escape.Brief(cmp.Or(o.Name, "-"), 30), humanize.Time(o.Started), o.State,
			o.Counts.Succeeded, o.Counts.Total(), humanize.Bytes(uint64(o.Size)), escape.Brief(o.commandText(), 50))
	}
	return table.Flush()
}

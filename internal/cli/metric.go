package cli

import (
	"context"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/timers/timerfile"
)

func metricCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "metric", summary: "report a value from inside a task", synopsis: "NAME VALUE",
		about:    "Gives the task a number or a text, which jobfan results shows in the column NAME.\nThe last value counts. Outside a task it only prints the value on stderr.",
		examples: [2]string{"jobfan metric loss 0.25", `jobfan metric lines "$(wc -l < data.txt)"`},
		// A value may start with a minus.
		verbatim: true, common: c, flags: options.New(c.flagSet(), commonGroup).Without("dir"),
		action: func(ctx context.Context, operands []string) error {
			if len(operands) != 2 {
				return usage.Errorf(`give one NAME and one VALUE, in quotes if it may be empty or hold spaces; as in: jobfan metric loss "$loss"`)
			}
			err := timerfile.Report(ctx, operands[0], operands[1])
			if err == nil && !timerfile.InTask() {
				con.Sayf("%q is %q; this is no task of a run, so that is not recorded", operands[0], operands[1])
			}
			return err
		},
	}
}

package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/cli/top"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

func topCommand(con *console.Console) *command {
	c := &common{con: con}
	return &command{
		name: "top", summary: "watch and steer a run in the terminal", synopsis: "[flags] [RUN]",
		about: "Shows a run as it goes: its stages, what runs, what has failed, and why the rest waits.\n" +
			"Enter follows a task's output, c cancels it, r retries it, p pauses, j changes --jobs, q quits.\n" +
			"RUN is a name or an id. With none, it lists your live runs.",
		examples: [2]string{"jobfan top", "jobfan top align"},
		common:   c, flags: options.New(c.flagSet(), commonGroup).Without("verbose log-format"), action: c.top,
	}
}

func (c *common) top(ctx context.Context, operands []string) (err error) {
	o := top.Options{Send: c.sendFromTop}
	if len(operands) > 0 {
		o.Run, err = c.findRun(operands)
	} else {
		o.Root, err = c.root()
	}
	if err != nil {
		return err
	}
	if !top.HasTerminal() {
		instead := c.commandFor(o.Run, "status", "--running")
		return usage.Errorf("top needs a terminal, which ssh gives a command only with -t\nsee what runs now: %s", instead)
	}
	sig, err := top.Show(zerolog.Nop().WithContext(context.Background()), o) // a log would write over the screen
	if sig != 0 {
		return interruption{signal: sig}
	}
	return err
}

// sendFromTop makes a request, and says what has come of it. Where that takes a new coordinator, it says what to type.
func (c *common) sendFromTop(ctx context.Context, run *record.Run, request record.Request) string {
	reply, err := coordinator.SendOffline(ctx, run, request)
	idle, isIdle := errors.AsType[*coordinator.IdleError](err)
	switch {
	case isIdle && idle.Retry != nil:
		words := slices.Concat([]string{"retry"}, stageFlag(request.Stage))
		if tasks := request.Tasks.String(); strings.Count(tasks, ",") < maxExamples { // or the screen could not show the line
			words = append(words, "--task", tasks)
		}
		return err.Error() + "\nretry from a shell: " + c.commandFor(run, words...)
	case isIdle:
		f := &steerFlags{common: *c, request: request}
		if jobs := request.Settings.Jobs; jobs != nil {
			f.typed = []options.Setting{{Name: "jobs", Text: strconv.Itoa(max(0, *jobs))}}
		}
		return err.Error() + f.cureForIdle(run, idle)
	case err != nil:
		return err.Error()
	}
	return reply.Text
}

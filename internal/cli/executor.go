package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/serve/pipe"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// executorFlags are those of run that mean something for the calls of a client.
type executorFlags struct {
	runFlags
	naming   naming
	protocol int
	program  string
}

// clientLinger keeps a client's packed jobs from one map to the next.
const clientLinger = 10 * time.Second

var executorGroups = []options.Group{
	{Title: "Where and how many", Names: "distribution-strategy jobs job-resources setup delay load memfree", Standing: true},
	{Title: "Failures", Names: "timeout load-timeout grace retries retry-delay fail-fast max-failures", Standing: true},
	{Title: "Slurm", Names: "pack linger use-allocation max-requeues max-queued max-poll", Standing: true},
}

func executorCommand(con *console.Console) *command {
	f := &executorFlags{runFlags: runFlags{common: common{con: con}}}
	fs := f.common.flagSet()
	for _, group := range executorGroups {
		registerSome(fs, &f.cfg, group.Names)
	}
	f.naming.register(fs)
	fs.BoolVar(&f.noRecord, "no-record", false, "keep nothing of the run once it has ended")
	fs.IntVar(&f.protocol, "protocol", 0, "the `VERSION` of the protocol that the client speaks")
	fs.StringVar(&f.program, "program", "a client", "the client's command line, as `TEXT` for status")
	groups := append([]options.Group{{Title: "The client", Names: "protocol program"}, {Title: "Running again", Names: "name force snapshot no-record"}}, executorGroups...)
	return &command{
		name: "executor", summary: "run the calls that a program sends over a pipe", synopsis: "--protocol 1 [flags]",
		about: "Reads calls of functions from stdin, and writes how they ended to stdout, as lines of JSON.\n" +
			"The Python package starts it for you. docs/protocol.md is for writers of other clients.",
		examples: [2]string{"jobfan executor --protocol 1 -j 4", "jobfan executor --protocol 1 --retries 2 --name sweep"},
		common:   &f.common, flags: options.New(fs, append(groups, commonGroup)...), action: f.serve,
	}
}

func (f *executorFlags) serve(ctx context.Context, operands []string) (err error) {
	defer func() { // the protocol promises a status, also after a Ctrl-C on the client's terminal
		if stop, ok := errors.AsType[interruption](err); ok {
			err = passedStatus(exitSignal + int(stop.signal))
		}
	}()
	if f.protocol != pipe.Version || len(operands) > 0 {
		return usage.Errorf("this command is for a program that speaks version %d of jobfan's protocol, and says so with --protocol %[1]d", pipe.Version)
	}
	if err := errors.Join(f.naming.check(&f.runFlags), f.cfg.Validate()); err != nil {
		return err
	}
	if settled, err := engine.StrategyOf(f.cfg).Check(f.cfg); err == nil && settled.Pack > 0 && f.cfg.Linger == 0 {
		f.cfg.Linger = clientLinger
	}
	// With a name, the program can be started again, and then adopts its jobs.
	leaves := f.naming.name != "" && f.onCluster()
	var leaveOn []syscall.Signal
	if leaves {
		leaveOn = append(leaveOn, syscall.SIGHUP)
	}
	ctx, cancel := handleSignals(ctx, f.con, leaveOn...)
	stop := func(why error) {
		if leaves && errors.Is(why, pipe.ErrGone) {
			why = fmt.Errorf("%w: %w", record.ErrLeaving, why)
		}
		cancel(why)
	}
	if err := f.naming.scan(ctx, &f.runFlags, nil); err != nil {
		return err
	}
	x, err := coordinator.NewForClient(ctx, f.cfg, coordinator.Client{Program: f.program, Target: f.naming.target(&f.runFlags)})
	if led, is := errors.AsType[*record.LedError](err); is {
		return usage.Errorf("%s\nwait for it: %s\nor stop it:  %s", err.Error(), f.commandFor(led.Run, "wait"), f.commandFor(led.Run, "cancel"))
	} else if err != nil {
		return err
	}
	hello := pipe.Greeting{Run: x.Lead.ID(), Values: x.Values}
	var env []string
	if code := f.naming.code; code != nil {
		hello.Snapshots, env = code.Copies(), []string{code.Pair()}
	}
	err = pipe.Serve(ctx, x.Engine, stop, hello, env, os.Stdin, os.Stdout)
	if err != nil && f.noRecord {
		pipe.AwaitHangUp(ctx, os.Stdout) // the values of the last outcomes go with the run
	}
	if closeErr := x.Close(); closeErr != nil {
		return closeErr
	}
	if cause := context.Cause(ctx); errors.Is(cause, usage.Err) {
		return cause
	} else if _, signalled := errors.AsType[interruption](err); !signalled && errors.Is(err, executor.ErrCancelled) {
		return errTasksFailed
	}
	return err
}

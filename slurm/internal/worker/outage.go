package worker

import (
	"context"
	"os"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// rideOut has the passing errors of the run directory ridden out, until ctx ends.
// The warning goes to the job's output.
func rideOut(ctx context.Context, runDir string) (stop func()) {
	log := zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, NoColor: true, PartsOrder: []string{zerolog.MessageFieldName}})
	return record.RideOut(log.WithContext(ctx), runDir)
}

// namingOutage lets a worker's exit status name an error of the run directory
// that has lasted. Its journal and its job's output lie there, so they may not.
func namingOutage(work func([]string) error) func([]string) error {
	return func(args []string) error {
		err := work(args)
		if status := record.OutageStatus(err); status != 0 {
			return &reexec.StatusError{Status: status, Err: err}
		}
		return err
	}
}

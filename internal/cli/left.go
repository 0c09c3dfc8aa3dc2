package cli

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/record"
)

// withCure adds what can be done about a run directory that cannot be used.
func withCure(err error) string {
	const elsewhere = "or keep runs in another place with --dir or JOBFAN_DIR"
	_, write := errors.AsType[*record.WriteError](err)
	_, read := errors.AsType[*record.ReadError](err)
	switch {
	case read, write && record.OutageStatus(err) != 0 && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT):
		return fmt.Sprintf("%v\ngo on once its file system works again, %s", err, elsewhere)
	case write:
		return fmt.Sprintf("%v\nmake room there, %s", err, elsewhere)
	}
	return err.Error()
}

// A hintedError is followed by what to type next.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

// explainLeft adds the way on to the error of a coordinator that has left its jobs running.
func (c *common) explainLeft(run *record.Run, err error) error {
	if _, left := errors.AsType[*coordinator.LeftError](err); !left {
		return err
	}
	next := "wait for them: " + c.commandFor(run, "wait")
	if status, statusErr := run.Status(); statusErr == nil && !status.Complete() {
		next = coordinator.Incomplete(run).Error()
	}
	return hintedError{err, fmt.Sprintf("the run's jobs go on\n%s\nor stop them:  %s", next, c.commandFor(run, "cancel"))}
}

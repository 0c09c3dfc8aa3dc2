package runner

import (
	"errors"

	"github.com/jobfan/jobfan/executor"
)

// errOutOfMemory is wrapped by the error of a set-up or a warm worker that was killed for its memory.
var errOutOfMemory = errors.New("it ran out of memory")

// CauseOf returns what the job had too little of, if that is why a runner could not go on, or else "".
func CauseOf(err error) executor.Cause {
	switch {
	case errors.Is(err, errOutOfMemory):
		return executor.CauseOutOfMemory
	case errors.Is(err, ErrOutOfTime):
		return executor.CauseTimeLimit
	}
	return ""
}

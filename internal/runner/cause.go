package runner

import (
	"errors"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/sys/process"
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

// killedForMemory reports whether a set-up or a loading worker failed because the kernel killed a part of it.
func (r *Runner) killedForMemory(exit process.Exit, killsBefore int64) bool {
	_, cause := r.judge(exit, nil, killsBefore)
	return cause == executor.CauseOutOfMemory
}

package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/jobfan/jobfan/executor"
)

// A task runs again when one in its After has. That one may belong to any
// executor, so its Result alone must tell one success from another.

// An originOutput is the Stderr of a dependent's success. It carries the origin,
// for which a Result has no field, and which stays when only the number changes.
type originOutput struct {
	io.WriterTo
	origin uint64
}

func withOrigin(output io.WriterTo, origin uint64) io.WriterTo {
	if origin == 0 {
		return output
	}
	return originOutput{output, origin}
}

// basisOf returns a hash of the successes of some futures, in any order. Runs store it, so it can never change.
func basisOf(futures []*executor.Future) (sum uint64) {
	seen := make(map[*executor.Future]bool, len(futures))
	for _, f := range futures {
		r, _ := resultOf(f)
		switch output, hasOrigin := r.Stderr.(originOutput); {
		case seen[f]:
		case hasOrigin:
			sum += output.origin
		case r.Number == 0: // the program has resolved it itself
			sum += xxhash.Sum64String(contentOf(r.Task) + string(r.Value))
		default: // a number succeeds only once in a run, and the rest tells runs apart
			sum += xxhash.Sum64String(fmt.Sprintf("%s %d %s %d", contentOf(r.Task), r.Number, r.Host, r.Elapsed))
		}
		seen[f] = true
	}
	return sum
}

func contentOf(t executor.Task) string {
	input, _ := t.Input.(json.RawMessage)
	return fmt.Sprintf("%q %q %q", t.Args, t.Func, []byte(input))
}

// resultOf returns the result of a future, if it has one yet.
func resultOf(f *executor.Future) (r executor.Result, ended bool) {
	select {
	case <-f.Done():
		r, _ = f.Wait(context.Background())
		return r, true
	default:
		return r, false
	}
}

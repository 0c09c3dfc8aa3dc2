package runner

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/runner/warm"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/units"
)

// A wrapper is a program that starts the real one, as `conda run` does. This file has the words for one that gets in the way.

const wrapperCure = `Leave the wrapper out, and prepare the environment with --setup, as in --setup 'eval "$(conda shell.bash hook)" && conda activate NAME'`

var (
	knownWrapper  = lazyregexp.New(`(?:^|[\s/;&|(])((?:micromamba|mamba|conda)\s+run|sudo|doas|srun|ssh|(?:docker|podman)\s+(?:run|exec))\s`)
	badDescriptor = lazyregexp.New(`(?i)bad file (descriptor|number)|EBADF|Errno 9\]|os error 9\)|/(dev|proc/self)/fd/[34]\b`)
)

// descriptorHint returns a line about wrappers if a worker may have lacked its
// descriptors because of one, or else "". death is nil for a worker that still runs.
func descriptorHint(args []string, death *warm.Death) string {
	line := strings.Join(args, " ")
	if found := knownWrapper().FindStringSubmatch(line); found != nil {
		return fmt.Sprintf("\n`%s` does not pass descriptors 3 and 4 on to the worker. %s", found[1], cureFor(found[1]))
	}
	if death != nil && (death.HungUp() || badDescriptor().MatchString(death.Stderr)) {
		return fmt.Sprintf("\nThe worker lacks descriptor 3 or 4: a wrapper in `%s` may have closed them. %s", escape.Brief(line, 200), wrapperCure)
	}
	return ""
}

// cureFor returns wrapperCure in the wrapper's own terms.
func cureFor(wrapper string) string {
	program, _, _ := strings.Cut(wrapper, " ")
	if tool := filepath.Base(program); strings.HasSuffix(tool, "mamba") {
		return strings.NewReplacer("conda shell.bash hook", tool+" shell hook -s bash", "conda", tool).Replace(wrapperCure)
	}
	return wrapperCure
}

// signalHint returns a line about a wrapper that may have kept a signal to itself.
func signalHint(relay process.Relay, sig syscall.Signal) string {
	return fmt.Sprintf("`%s` took %s, and may not have passed it on to `%s`. A script should start it with exec. %s",
		escape.Brief(relay.From, 200), units.SignalName(sig), escape.Brief(relay.To, 200), cureFor(relay.From))
}

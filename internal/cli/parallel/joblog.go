package parallel

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

const logHeader = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"

// A logged is the last line that a job has in a log.
type logged struct {
	failed  bool
	command string
}

// readLog returns the jobs of a log by their numbers. One that is missing has none, unless the commands of failures are needed.
func readLog(path string, commands bool) (map[int]logged, error) {
	jobs := map[int]logged{}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && !commands {
		return jobs, nil
	} else if err != nil {
		return nil, usage.Errorf("cannot read --joblog: %w", err)
	}
	defer f.Close()
	lines := bufio.NewReaderSize(f, maxProfile)
	for n := 1; ; n++ {
		data, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) && n > 1 || len(data) == 0 && errors.Is(err, io.EOF) {
			if len(data) > 0 {
				return nil, usage.Errorf("the last line of %s has no end, so it may be cut short: delete it, or end it if it is whole", path)
			}
			return jobs, nil
		} else if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, usage.Errorf("cannot read --joblog: %w", err)
		}
		line := strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r"), "\ufeff")
		if line == "" || line+"\n" == logHeader {
			continue
		}
		cells := strings.SplitN(line, "\t", 9)
		seq, notNumber := strconv.Atoi(cells[0])
		if err != nil || notNumber != nil || len(cells) < 9 {
			return nil, usage.Errorf("line %d of %s is no line of a job log, which has nine columns with tabs between, in UTF-8: mend it, or name another file", n, path)
		}
		job := logged{failed: cells[6] != "0" || cells[7] != "0"}
		if job.failed && commands {
			job.command = strings.ReplaceAll(cells[8], "\x00", "\n")
		}
		jobs[seq] = job
	}
}

func failedIn(jobs map[int]logged) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(jobs)), func(seq int) bool { return !jobs[seq].failed })
}

func (j *job) logLine(received int64) string {
	return fmt.Sprintf("%d\t%s\t%.3f\t%10.3f\t%d\t%d\t%d\t%d\t%s\n",
		j.Seq, j.Host, j.Start, j.Seconds, j.Sent, received, j.Exit, j.Signal, strings.ReplaceAll(string(j.Text), "\n", "\x00"))
}

package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/record"
)

// longestCell is a little under what Excel holds in a cell.
const longestCell = 32_000

var csvTitles = []string{
	"stage", "task", "state", "cause", "exit_code", "attempts", "started", "seconds", "cpu_seconds", "max_rss_bytes",
	"queue_wait_seconds", "host", "slurm_job", "input", "command", "label", "peak_memory_bytes",
}

// WriteCSV writes one row for each task. A figure that is not known is empty.
func WriteCSV(w io.Writer, r *Report) error {
	out := csv.NewWriter(w)
	_ = out.Write(csvTitles) // its buffer keeps the first error
	for _, s := range r.Stages {
		waits := make(map[string]time.Duration, len(s.Waits))
		for _, wait := range s.Waits {
			waits[wait.Job] = wait.Elapsed
		}
		for _, t := range s.Tasks {
			if err := out.Write(csvRow(s.Name, t, waits)); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

func csvRow(stage string, t Task, waits map[string]time.Duration) []string {
	var first, last Attempt
	var largest, peak int64
	for _, last = range t.Attempts {
		if first.Began.IsZero() {
			first = last
		}
		largest, peak = max(largest, last.MaxRSS), max(peak, last.PeakMemory)
	}
	var started, exitCode string
	if !first.Began.IsZero() {
		started = first.Began.Format("2006-01-02T15:04:05.000Z07:00")
	}
	if last.State == record.Succeeded || last.Cause == executor.CauseExit {
		exitCode = strconv.Itoa(last.ExitCode)
	}
	command, inputs := t.wholeTexts()
	return []string{
		textCell(stage), strconv.Itoa(t.Number), string(t.State), string(last.Cause), exitCode, strconv.Itoa(len(t.Attempts)),
		started, numberCell(seconds(t.Busy())), numberCell(seconds(t.CPU())), numberCell(float64(largest)), numberCell(seconds(waits[last.Job])),
		textCell(last.Host), textCell(last.Job), textCell(inputs), textCell(command), textCell(t.Label), numberCell(float64(peak)),
	}
}

func numberCell(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// textCell keeps text on one line, in UTF-8, and from being run as a formula.
func textCell(text string) string {
	text = brief(text, longestCell)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report/live"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/units"
)

// atWork is what status --running adds. Without that flag its lists are nil.
type atWork struct {
	Running *[]runningTask `json:"running,omitempty"`
	Waits   *[]stageWait   `json:"waits,omitempty"`
}

type runningTask struct {
	Stage     string    `json:"stage,omitempty"`
	Task      int       `json:"task"`
	Label     string    `json:"label"`
	Attempt   int       `json:"attempt"`
	Host      string    `json:"host"`
	SlurmJob  string    `json:"slurm_job,omitempty"`
	Started   time.Time `json:"started"`
	Seconds   float64   `json:"seconds"`
	Memory    int64     `json:"memory_bytes,omitempty"`
	Straggler bool      `json:"straggler,omitempty"`
}

type stageWait struct {
	Stage string   `json:"stage,omitempty"`
	Tasks int      `json:"tasks"`
	For   []string `json:"for"`
}

// readAtWork reads the whole record. It keeps to one stage, unless that is "".
func readAtWork(run *record.Run, stage string) (atWork, error) {
	if _, err := partsOf(run, stage); err != nil {
		return atWork{}, err
	}
	v, err := live.Watch(run).Look()
	if err != nil {
		return atWork{}, err
	}
	running, waits := []runningTask{}, []stageWait{}
	for _, t := range v.Running {
		if stage == "" || t.Stage == stage {
			running = append(running, runningTask{
				t.Stage, t.Number, t.Label, t.Attempt, t.Host, t.Job, t.Began, t.Elapsed.Round(time.Millisecond).Seconds(), t.Memory, t.Straggler,
			})
		}
	}
	for _, wait := range v.Waits {
		if stage == "" || wait.Stage == "" || wait.Stage == stage {
			waits = append(waits, stageWait(wait))
		}
	}
	return atWork{&running, &waits}, nil
}

func (w atWork) writeAtWork(out io.Writer) {
	// A column that is empty in every row is left out.
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	head := func(text string, has func(runningTask) bool) string {
		if slices.ContainsFunc(*w.Running, has) {
			return text
		}
		return ""
	}
	if len(*w.Running) == 0 {
		fmt.Fprintln(table, "\nno task is running")
	} else {
		fmt.Fprintf(table, "\n%s\vTASK\vNODE\v%s\vTIME\vMEMORY\vLABEL\n",
			head("STAGE", func(t runningTask) bool { return t.Stage != "" }), head("JOB", func(t runningTask) bool { return t.SlurmJob != "" }))
	}
	for _, t := range *w.Running {
		elapsed, memory := roughly(time.Duration(t.Seconds*float64(time.Second))), "-"
		if t.Straggler {
			elapsed += " (straggler)"
		}
		if t.Memory > 0 {
			memory = humanize.IBytes(uint64(t.Memory))
		}
		fmt.Fprintf(table, "%s\v%d\v%s\v%s\v%s\v%s\v%s\n",
			escape.Terminal(t.Stage), t.Task, escape.Terminal(cmp.Or(t.Host, "-")), escape.Terminal(t.SlurmJob), elapsed, memory, escape.Terminal(t.Label))
	}
	_ = table.Flush() // out keeps the error
	for i, wait := range *w.Waits {
		if i == 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, escape.Terminal(wait.String()))
	}
}

func (w stageWait) String() string {
	text := "waiting for " + strings.Join(w.For, ", and for ")
	if w.Tasks > 0 {
		text = units.Count(w.Tasks, "task") + " " + text
	}
	if w.Stage != "" {
		text = "stage " + w.Stage + ": " + text
	}
	return text
}

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobfan/jobfan/internal/cli/console"
	"github.com/jobfan/jobfan/internal/record"
)

func TestProgressWithNoTerminal(t *testing.T) {
	for length, want := range map[time.Duration]string{
		59 * time.Second: "",
		10 * time.Minute: `jobfan: 0/10  0 running  1m0s
jobfan: 0/10  0 running  2m0s
jobfan: 1/10  0 running  4m0s, about 9m46s left
jobfan: 5/10  0 running  8m0s, about 5m6s left
`,
	} {
		synctest.Test(t, func(t *testing.T) {
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			defer log.Close()
			began := time.Now()
			end := showProgress(console.New(log, log), func() progress {
				// The wait in a queue says nothing about the time that is left.
				if time.Since(began) < 3*time.Minute {
					return progress{Counts: record.Counts{Pending: 10}, complete: true}
				}
				done := max(1, int(time.Since(began).Minutes())-3)
				return progress{Counts: record.Counts{Pending: 10 - done, Succeeded: done}, complete: true}
			}, 0, false)
			time.Sleep(length)
			shown := end()
			if got, _ := os.ReadFile(log.Name()); string(got) != want || shown != (want != "") {
				t.Errorf("after %v, shown is %v, with:\n%s", length, shown, got)
			}
		})
	}
}

func TestProgressNamesStagesAndCountsSlots(t *testing.T) {
	stage := func(name string, working int) record.StageStatus {
		return record.StageStatus{Stage: record.Stage{Name: name, State: record.Running}, Working: working}
	}
	p := progress{Counts: record.Counts{Running: 9, Pending: 1}}
	for want, stages := range map[string][]record.StageStatus{
		`[          ] 0/10+  3 running  0s  in trim, \x1b`:                 {stage("trim", 2), stage("idle", 0), stage("\x1b", 1)},
		"[          ] 0/10+  0 running  0s  in a, b, c, d, +1":             {stage("a", 0), stage("b", 0), stage("c", 0), stage("d", 0), stage("e", 0)},
		"[          ] 0/10+  1 running  0s  in " + strings.Repeat("語", 20): {stage(strings.Repeat("語", 50), 1)},
	} {
		if got := p.withStages(stages).line(79); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

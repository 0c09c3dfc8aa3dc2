package page

import (
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/report"
)

// These keep a page small and quick to write, however much the tasks have printed.
const (
	stderrEnd   = 2000    // bytes of an attempt that did not fail
	stderrRoom  = 8 << 20 // bytes in all
	stderrReads = 5000    // attempts that are read from the record
)

// leftOut stands for a text that is not in the page.
const leftOut text = -1

// addStderr fills Attempts.Stderr, and gives the room to the attempts that matter most.
func (d *data) addStderr(r *report.Report) {
	type source struct {
		row     int
		attempt *report.Attempt
	}
	var examples, failed, unfinished, rest []source
	row := 0
	for _, s := range r.Stages {
		isExample := map[int]bool{}
		for _, f := range s.Failures {
			isExample[f.Tasks[0]] = true
		}
		for i, t := range s.Tasks {
			for j := range t.Attempts {
				list := &rest
				switch {
				case isExample[i]:
					list = &examples
				case t.State == record.Failed:
					list = &failed
				case t.Attempts[j].State != record.Succeeded:
					list = &unfinished
				}
				*list, row = append(*list, source{row, &t.Attempts[j]}), row+1
			}
		}
	}
	d.Attempts.Stderr = make([]text, row)
	left := stderrBudget{stderrRoom, stderrReads}
	for _, list := range [][]source{examples, failed, unfinished, rest} {
		for _, s := range list {
			d.Attempts.Stderr[s.row] = d.stderrOf(s.attempt, &left)
		}
	}
}

type stderrBudget struct{ bytes, reads int }

func (d *data) stderrOf(a *report.Attempt, left *stderrBudget) text {
	end := a.Detail
	if end == "" && a.StderrSize() > 0 {
		if left.reads--; left.reads < 0 || left.bytes < stderrEnd {
			return leftOut
		}
		var err error
		if end, err = a.StderrEnd(stderrEnd); err != nil {
			return leftOut // jobfan logs says why
		}
		if a.StderrSize() > stderrEnd {
			end = "…" + strings.ToValidUTF8(end, "")
		}
	}
	if _, known := d.known[end]; !known {
		if len(end) > left.bytes {
			return leftOut
		}
		left.bytes -= len(end)
	}
	return d.intern(end)
}

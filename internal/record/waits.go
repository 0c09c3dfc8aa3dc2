package record

import (
	"bytes"
	"sync/atomic"

	"github.com/jobfan/jobfan/internal/sys/atomicfile"
)

// Only a coordinator knows that a task lacks memory, or that Slurm takes no more jobs.
// This file keeps that for onlookers. It is only a view, so one that cannot be read is empty.
const waitsFile = "waits.json"

// Waits holds phrases to follow "Waiting for ", by stage. Outside a pipeline that is "".
type Waits map[string][]string

type savedWaits struct {
	Coordinator int   `json:"coordinator"`
	Stages      Waits `json:"stages"`
}

// A waitsNote passes Waits to upkeep, so that nothing is written once the lead is given up.
type waitsNote struct {
	latest atomic.Pointer[Waits]
	saved  []byte
}

// SetWaits has what the coordinator waits for recorded soon. It does not wait.
func (l *Lead) SetWaits(waits Waits) { l.waits.latest.Store(&waits) }

// saveWaits leaves a failure to the next call, and trouble with the disk to the writes that matter.
func (l *Lead) saveWaits() {
	waits := l.waits.latest.Swap(nil)
	if waits == nil || (len(*waits) == 0 && l.waits.saved == nil) {
		return
	}
	text := appendLine(nil, &savedWaits{l.Number, *waits})
	if !bytes.Equal(text, l.waits.saved) && atomicfile.Write(l.path(waitsFile), fileMode, fillWith(text)) == nil {
		l.waits.saved = text
	}
}

// Waits returns what a coordinator last said that it waits for, if it may still be at work.
func (r *Run) Waits(c Coordinator) Waits {
	var saved savedWaits
	if !c.MayLive() || readJSON(r.path(waitsFile), &saved) != nil || saved.Coordinator != c.Number {
		return nil
	}
	return saved.Stages
}

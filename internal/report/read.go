package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/record"
)

// Read makes the report of a run or a pipeline, as far as it has come. The
// status is the run's, and may know more of its coordinator than the record does.
func Read(run *record.Run, status *record.Status) (*Report, error) {
	parts, err := run.Parts()
	if err != nil {
		return nil, err
	}
	r := &Report{
		Run: run.ID(), Name: string(run.Name), Title: title(run), Began: run.Created.Time(), Written: time.Now(),
		State: status.State(status.Counts()), Error: status.Fatal(), Paused: status.Paused(), Pipeline: parts[0].Run != run,
	}
	outlooks := run.Outlooks()
	var all periods
	timers := timerSums{}
	for _, part := range parts {
		s := &Stage{Name: cmp.Or(part.Stage.Name, r.Name), Needs: part.Stage.Needs, State: part.Stage.State, Error: part.Stage.Error}
		if s.State == record.Running && !status.Coordinator.MayLive() {
			s.State = "" // out of date; take the state from the stage's own run
		}
		source := stageSource{Part: part, whole: status}
		if outlook, planned := outlooks[part.Stage.Name]; planned {
			s.Counts, source.outlook = outlook.Counts(status.Ended()), &outlook
		}
		stages := []*Stage{s}
		if part.Run != nil {
			if stages, err = readStages(s, source, timers); err != nil {
				return nil, err
			}
		}
		r.Stages = append(r.Stages, stages...)
	}
	fromPython := run.LedByClient()
	for _, s := range r.Stages {
		s.Name, s.State, s.fromPython = cmp.Or(s.Name, "run"), cmp.Or(s.State, r.State), fromPython
		all = append(all, s.work...)
	}
	if all = all.union(); len(all) > 0 {
		r.Began, r.Wall = time.Unix(0, int64(all[0].from)), all.length()
	}
	for _, s := range r.Stages {
		s.place(s.work, all)
	}
	if len(r.Stages) < 2 || !r.Stages[0].Function {
		r.CriticalPath = criticalPath(r.Stages)
	}
	timers.addFile(run.ProgramTimersPath())
	r.Timers = timers.list(r.Stages)
	return r, r.addWaits(run)
}

// AddResults reads the run's results too. That takes another pass over the record, which most runs are spared.
func (r *Report) AddResults(run *record.Run) (err error) {
	if slices.ContainsFunc(r.Stages, func(s *Stage) bool { return s.mayHaveResults }) {
		r.Results, err = ReadResults(run, "")
	}
	return err
}

func title(run *record.Run) string {
	command, _ := run.Command() // a report is worth having without it
	words := make([]string, len(command.Words))
	for i, word := range command.Words {
		words[i] = string(word)
	}
	return cmp.Or(strings.Join(words, " "), run.ProgramName())
}

// place turns the stage's times, which count from 1970, into times on the
// run's timeline.
func (s *Stage) place(own, all periods) {
	if len(own) == 0 {
		return
	}
	s.At, s.Wall = all.before(own[0].from), own.length()
	s.End = all.before(own[len(own)-1].to)
	for _, waits := range [][]Wait{s.Waits, s.Queued} {
		for i := range waits {
			waits[i].At = all.before(waits[i].At)
		}
	}
	for _, t := range s.Tasks {
		last := s.At
		for i := range t.Attempts {
			a := &t.Attempts[i]
			at := max(all.before(a.At), s.At)
			if a.Began.IsZero() {
				at = last
			}
			for j := range a.Spans {
				a.Spans[j].At += at - a.At
			}
			a.At, last = at, at+a.Elapsed
		}
	}
}

// criticalPath goes back from the stage that ended last, each time to the
// stage that it had to wait for longest.
func criticalPath(stages []*Stage) (path []*Stage) {
	for among := slices.Clone(stages); ; {
		among = slices.DeleteFunc(among, func(s *Stage) bool { return s.Wall == 0 || slices.Contains(path, s) })
		if len(among) == 0 {
			slices.Reverse(path)
			return path
		}
		last := slices.MaxFunc(among, func(a, b *Stage) int { return cmp.Compare(a.End, b.End) })
		path = append(path, last)
		among = slices.DeleteFunc(slices.Clone(stages), func(s *Stage) bool { return !slices.Contains(last.Needs, s.Name) })
	}
}

// A period is a stretch of work. Its ends count from 1970.
type period struct{ from, to time.Duration }

// covering returns the least period that holds both. The zero period holds nothing.
func (p period) covering(q period) period {
	if p == (period{}) {
		return q
	}
	return period{min(p.from, q.from), max(p.to, q.to)}
}

type periods []period

// union returns the same time as periods that are in order and apart, which
// the other methods need.
func (ps periods) union() (merged periods) {
	for _, p := range slices.SortedFunc(slices.Values(ps), func(a, b period) int { return cmp.Compare(a.from, b.from) }) {
		if n := len(merged) - 1; n >= 0 && p.from <= merged[n].to {
			merged[n].to = max(merged[n].to, p.to)
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}

func (ps periods) length() time.Duration { return ps.before(math.MaxInt64) }

// before returns how much of the periods had passed at a moment.
func (ps periods) before(moment time.Duration) (sum time.Duration) {
	for _, p := range ps {
		sum += max(0, min(p.to, moment)-p.from)
	}
	return sum
}

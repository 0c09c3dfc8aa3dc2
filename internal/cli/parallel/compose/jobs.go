package compose

import (
	"errors"
	"io"
	"iter"
	"slices"
	"sort"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// fullLine is the length that GNU parallel keeps a command under on Linux, when it adds inputs.
const fullLine = 63664

// Jobs yields the jobs as their inputs come, once. An error is the last element.
func (p *Plan) Jobs() iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		read, err := p.combined()
		c := cutter{plan: p, read: read, perJob: max(1, p.options.perJob()), spreads: p.options.spreads() && p.setting.Slots > 1}
		for seq, number := 1, 1; err == nil; number++ {
			var j Job
			if j, err = c.next(number); err != nil || p.leavesOut(j.Inputs) {
				continue
			}
			if j.Seq, seq = seq, seq+1; !yield(j, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Job{}, err)
		}
	}
}

func (p *Plan) leavesOut(values []string) bool {
	if !p.uses.ascending && !p.uses.distinct {
		return false
	}
	if p.uses.ascending && !slices.IsSorted(values) {
		return true
	}
	return len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values)
}

// A cutter deals the inputs out to jobs.
type cutter struct {
	plan   *Plan
	read   reader[[]string]
	perJob int
	// spreads says that the inputs of the last job are still to be spread over the slots.
	spreads bool
	// ahead holds inputs that have been read and not dealt, and err what came after them.
	ahead [][]string
	err   error
}

// has reports whether n inputs are ahead, and waits for them.
func (c *cutter) has(n int) bool {
	for len(c.ahead) < n && c.err == nil {
		var values []string
		if values, c.err = c.read(); c.err == nil {
			c.ahead = append(c.ahead, values)
		}
	}
	return len(c.ahead) >= n
}

func (c *cutter) next(number int) (Job, error) {
	if !c.has(1) {
		return Job{}, c.err
	}
	p := c.plan
	j, n := c.fit(number)
	// GNU parallel takes a full job for the last one only if no line at all follows it.
	if c.spreads && !c.has(n+1) && (n < c.perJob || len(p.sources) > 1 || !p.sources[0].endsUnused) {
		c.spreads, c.perJob = false, divideUp(n, p.setting.Slots)
		j, n = c.fit(number)
	}
	switch limit := p.options.maxChars; {
	case limit > 0 && len(j.Text) >= limit:
		return j, usage.Errorf("the command for %.60q has %d bytes, and -s %d allows fewer: raise it", j.Tag(), len(j.Text), limit)
	case len(j.Text) > p.setting.Room:
		return j, usage.Errorf("the command for %.60q has %d bytes, and the system allows %d: pass the data in a file, or with --pipe", j.Tag(), len(j.Text), p.setting.Room)
	}
	c.ahead = c.ahead[n:]
	return j, nil
}

// fit returns a job with as many of the inputs ahead as it may take, and at least one.
func (c *cutter) fit(number int) (j Job, n int) {
	p := c.plan
	job := func(n int) Job {
		j := Job{plan: p, number: number}
		if p.options.perJob() > 0 {
			j.Inputs, j.Rows = p.trimmed(slices.Concat(c.ahead[:n]...)), c.ahead[:n]
		} else {
			j.unused = len(c.ahead[0])
		}
		j.Text = p.command.command(j)
		return j
	}
	limit := min(fullLine, p.setting.Room)
	if p.options.maxChars > 0 {
		limit = min(limit, p.options.maxChars)
	}
	j, n = job(1), 1
	// A command that does not grow, such as `echo {1}`, must not gather inputs without end.
	for length := len(j.Text); n < min(c.perJob, maxLine) && c.has(n+1); n++ {
		if length += p.command.growth(j, p.trimmed(c.ahead[n])); length >= limit {
			break
		}
	}
	if n == 1 {
		return j, n
	}
	if j = job(n); len(j.Text) >= limit { // growth has missed a hole with a position
		n = max(1, sort.Search(n, func(i int) bool { return len(job(i+1).Text) >= limit }))
		j = job(n)
	}
	return j, n
}

package page

import (
	"cmp"
	"container/heap"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// minGap is the shortest idle time that the time axis may fold away.
const minGap = micros(10 * time.Second / time.Microsecond)

// A lane is a row of the timeline: a slot of a host, or a row of the queue.
// Several lanes show one slot if stages or Slurm jobs used its number at once.
type lane struct {
	Queue bool `json:",omitzero"`
	Host  text
	Slot  int
}

type interval struct{ From, To micros }

// intervals gives what has no length the shortest one, so that it takes room.
func intervals(at, elapsed []micros) []interval {
	all := make([]interval, len(at))
	for i := range all {
		all[i] = interval{at[i], at[i] + max(elapsed[i], 1)}
	}
	return all
}

// layOut gives each wait and attempt a lane, and finds the idle gaps.
func (d *data) layOut() {
	waited := intervals(d.Waits.At, d.Waits.Elapsed)
	ran := intervals(d.Attempts.At, d.Attempts.Elapsed)
	d.Gaps = gaps(slices.Concat(waited, ran))

	var count int
	d.Waits.Lane, count = pack(waited)
	d.Lanes = slices.Repeat([]lane{{Queue: true}}, count)

	d.Attempts.Lane = make([]int, len(ran))
	slots := map[lane][]int{}
	for i := range ran {
		slot := lane{Host: d.Attempts.Host[i], Slot: d.Attempts.Slot[i]}
		slots[slot] = append(slots[slot], i)
	}
	order := map[text]string{}
	for slot := range slots {
		order[slot.Host] = sortKey(d.Texts[slot.Host])
	}
	for _, slot := range slices.SortedFunc(maps.Keys(slots), func(a, b lane) int {
		return cmp.Or(cmp.Compare(order[a.Host], order[b.Host]), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Slot, b.Slot))
	}) {
		tracks, extents := d.tracks(slots[slot], ran)
		lanes, count := pack(extents)
		for t, track := range tracks {
			for _, i := range track {
				d.Attempts.Lane[i] = len(d.Lanes) + lanes[t]
			}
		}
		d.Lanes = append(d.Lanes, slices.Repeat([]lane{slot}, count)...)
	}
}

var number = lazyregexp.New(`[0-9]+`)

// sortKey pads the numbers in a host's name, so that node2 comes before node10.
// A collator would do that too, at a megabyte of tables and a slower start.
func sortKey(host string) string {
	return number().ReplaceAllStringFunc(strings.ToLower(host), func(digits string) string { return fmt.Sprintf("%020s", digits) })
}

// tracks splits the attempts of a slot into chains that do not overlap, each of
// one stage and job. Placing whole chains keeps a job's attempts in one lane.
func (d *data) tracks(slot []int, ran []interval) (tracks [][]int, extents []interval) {
	type owner struct {
		stage int
		job   text
	}
	var owners []owner
	owned := map[owner][]int{}
	for _, i := range slot {
		o := owner{d.Tasks.Stage[d.Attempts.Task[i]], d.Attempts.Job[i]}
		if owned[o] == nil {
			owners = append(owners, o)
		}
		owned[o] = append(owned[o], i)
	}
	for _, o := range owners {
		var times []interval
		for _, i := range owned[o] {
			times = append(times, ran[i])
		}
		rows, count := pack(times)
		first := len(tracks)
		tracks = append(tracks, make([][]int, count)...)
		extents = append(extents, make([]interval, count)...)
		for k, i := range owned[o] {
			t := first + rows[k]
			if tracks[t] == nil {
				extents[t] = ran[i]
			}
			tracks[t] = append(tracks[t], i)
			extents[t] = interval{min(extents[t].From, ran[i].From), max(extents[t].To, ran[i].To)}
		}
	}
	return tracks, extents
}

// pack puts intervals into the fewest rows in which none overlap.
func pack(all []interval) (rows []int, count int) {
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(all[a].From, all[b].From) })
	rows = make([]int, len(all))
	var ends rowEnds
	for _, i := range order {
		if len(ends) > 0 && ends[0].end <= all[i].From {
			rows[i], ends[0].end = ends[0].row, all[i].To
			heap.Fix(&ends, 0)
		} else {
			rows[i] = len(ends)
			heap.Push(&ends, rowEnd{rows[i], all[i].To})
		}
	}
	return rows, len(ends)
}

type rowEnd struct {
	row int
	end micros
}

// rowEnds is a heap, with the row that is free first on top.
type rowEnds []rowEnd

func (h rowEnds) Len() int           { return len(h) }
func (h rowEnds) Less(i, j int) bool { return h[i].end < h[j].end }
func (h rowEnds) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rowEnds) Push(x any)        { *h = append(*h, x.(rowEnd)) }
func (h *rowEnds) Pop() any          { panic("pack never removes a row") }

// gaps finds the idle times that would squeeze the work out of the picture,
// such as the night before a run was resumed. It sorts all.
func gaps(all []interval) []interval {
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.From, b.From) })
	var idle []interval
	var busy micros
	end := all[0].From
	for _, next := range all {
		if next.From > end {
			idle = append(idle, interval{end, next.From})
		}
		busy += max(0, next.To-max(end, next.From))
		end = max(end, next.To)
	}
	return slices.DeleteFunc(idle, func(gap interval) bool { return gap.To-gap.From < max(minGap, busy/2) })
}

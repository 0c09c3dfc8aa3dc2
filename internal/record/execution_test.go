package record

import "testing"

func TestReviewRetiresOnlyWhatAListHasLost(t *testing.T) {
	first := Ranges{{1, 1}}
	for name, c := range map[string]struct {
		before  Execution
		list    Listing
		retired string
		losses  int
	}{
		"a whole list":               {Execution{Lead: 2}, Listing{Coordinator: 2, Tasks: first, Complete: true}, "2-3", 1},
		"the same again":             {Execution{Lead: 2, Retired: TaskSet{{2, 3}}}, Listing{Coordinator: 2, Tasks: first, Complete: true}, "2-3", 0},
		"one that was cut":           {Execution{Lead: 2}, Listing{Coordinator: 2, Tasks: first}, "", 0},
		"cut, with another command":  {Execution{Lead: 2, Reworded: true}, Listing{Coordinator: 2, Tasks: first}, "2-3", 1},
		"cut before its first task":  {Execution{Lead: 2, Reworded: true}, Listing{Coordinator: 2}, "", 0},
		"that of an earlier lead":    {Execution{Lead: 2}, Listing{Coordinator: 1, Tasks: first, Complete: true}, "", 0},
		"a glob's, listed on resume": {Execution{Lead: 2, Fixed: true}, Listing{Coordinator: 2, Tasks: first, Complete: true}, "", 0},
		"a failure that is back":     {Execution{Lead: 2, Retired: TaskSet{{2, 3}}}, Listing{Coordinator: 2, Tasks: Ranges{{3, 3}}}, "2", 0},
	} {
		done := newCell(1, succeeded, "")
		e := c.before
		e.Review(&Status{state: &state{List: c.list, cells: []cell{0, done, done, newCell(1, failed, "")}}}, false)
		if e.Retired.String() != c.retired || e.Losses != c.losses || e.Lead != 0 {
			t.Errorf("%s: got %+v, want %q retired in %d losses", name, e, c.retired, c.losses)
		}
	}
}

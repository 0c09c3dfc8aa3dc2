package record

import "errors"

// A Function is where the calls of one function stand.
type Function struct {
	Name   string `json:"name"`
	Counts Counts `json:"counts"`
}

// Functions counts the calls in a client's run by function, in the order of their
// first calls. It reads every task but no journal. Other runs have none.
func (r *Run) Functions(s *Status) (functions []Function, err error) {
	if !r.LedByClient() {
		return nil, nil
	}
	tasks, err := r.Tasks()
	if err != nil {
		return nil, r.OrDeleted(err)
	}
	places := map[string]int{}
	for standing := range s.Tasks() {
		t, err := tasks.Task(standing.Task)
		if errors.Is(err, errTaskGone) { // it was added a moment ago, or a crash cut the file
			continue
		} else if err != nil {
			return nil, r.OrDeleted(err)
		}
		place, known := places[t.Func]
		if !known {
			place, places[t.Func] = len(functions), len(functions)
			functions = append(functions, Function{Name: t.Func})
		}
		functions[place].Counts.Add(standing)
	}
	return functions, nil
}

package record

import (
	"bytes"
	"errors"
)

// A Function is where the calls of one function stand.
type Function struct {
	Name   string `json:"name"`
	Counts Counts `json:"counts"`
}

// Functions counts the calls in a client's run by function, in the order of their
// first calls. It reads every task but no journal. Other runs have none.
func (r *Run) Functions(s *Status) ([]Function, error) {
	if !r.LedByClient() {
		return nil, nil
	}
	tasks, err := r.Tasks()
	if err != nil {
		return nil, r.OrDeleted(err)
	}
	functions, err := tasks.Functions(s)
	return functions, r.OrDeleted(err)
}

// Functions counts the listed tasks by function. Commands count as a function with no name.
func (tr *TaskReader) Functions(s *Status) (functions []Function, err error) {
	places := map[string]int{} // by the encoded name, so that only a function's first call is decoded
	for standing := range s.Tasks() {
		line, err := tr.line(standing.Task)
		name := encodedFunc(line)
		if _, known := places[string(name)]; err == nil && !known {
			var t Task
			if t, err = tr.Task(standing.Task); err == nil {
				places[string(name)], functions = len(functions), append(functions, Function{Name: t.Func})
			}
		}
		switch {
		case err == nil:
			functions[places[string(name)]].Counts.Add(standing)
		case !errors.Is(err, ErrTaskGone): // which it is if it was added a moment ago, or a crash cut the file
			return nil, err
		}
	}
	return functions, nil
}

// encodedFunc returns a task's Func as its line has it. No string before it can hold that key, as quotes are escaped.
func encodedFunc(line []byte) []byte {
	_, rest, _ := bytes.Cut(line, []byte(`,"func":"`))
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return rest[:i]
		}
	}
	return nil
}

package input

import (
	"encoding/json"

	"github.com/jobfan/jobfan/executor"
)

// TaskLine is CommandLine for a task of any kind: a function is written as a
// call, and a warm worker with its request after a "<".
func TaskLine(t executor.Task) string {
	input, _ := t.Input.(json.RawMessage)
	const most = 1000
	if len(input) > most {
		input = append(input[:most:most], "..."...)
	}
	switch {
	case t.Func != "":
		return t.Func + "(" + string(input) + ")"
	case input != nil:
		return CommandLine(t.Args) + " < " + string(input)
	}
	return CommandLine(t.Args)
}

package input

import (
	"encoding/json"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/launch/roster"
)

// TaskLine is CommandLine for a task of any kind: a function is written as a
// call, a warm worker with its request after a "<", and a gang as its members' command.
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
	return CommandLine(roster.Command(t.Args))
}

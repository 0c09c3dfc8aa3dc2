package record

import (
	"errors"
	"io/fs"
	"slices"
)

// A Command is the jobfan command that last led a run.
type Command struct {
	At Micros `json:"at"`
	// Words is COMMAND as it was typed.
	Words []Text `json:"words,omitempty"`
	// Flags are names and values, in the order in which they apply.
	Flags [][2]Text `json:"flags,omitempty"`
	// Overrides are flags that win over the keys of a pipeline's stages.
	Overrides [][2]Text `json:"overrides,omitempty"`
	// StageOverrides win over those, each in the stage of that name.
	StageOverrides map[string][][2]Text `json:"stage_overrides,omitempty"`

	Wishes Wishes `json:"wishes,omitzero"`
	// Snapshot is nil unless the tasks use a copy of their code.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Parallel is nil unless the command was jobfan parallel.
	Parallel *Parallel `json:"parallel,omitempty"`

	saved bool
}

// Parallel holds what a later coordinator needs to go on with GNU parallel's output and files.
type Parallel struct {
	// Options are names and values, and Columns the names of the inputs.
	Options [][2]Text `json:"options,omitempty"`
	Columns []Text    `json:"columns,omitempty"`
	// Gaps says that jobs were left out, so that a task's place in the list is not its job's number.
	Gaps bool `json:"gaps,omitempty"`
	// InPlace says that the blocks are those of --pipepart, which count as no bytes sent.
	InPlace bool `json:"in_place,omitempty"`
}

// A Snapshot names the copy of a user's code in a run.
type Snapshot struct {
	// Paths are those of the originals, and Hash is the name of the copy.
	Paths []Text `json:"paths"`
	Hash  string `json:"hash"`
	// PythonPath is the PYTHONPATH that the command was given under.
	PythonPath Text `json:"python_path,omitempty"`
}

// Wishes are what was asked of a pipeline, or of tasks that declare files.
type Wishes struct {
	// Set holds NAME=VALUE for each parameter that was changed, and Container is the stages' default.
	Set       []Text `json:"set,omitempty"`
	Container Text   `json:"container,omitempty"`
	// Redo, RedoAll and Adopt are for the tasks that have not run since the coordinator of the number Since began.
	Redo    []Text `json:"redo,omitempty"`
	RedoAll bool   `json:"redo_all,omitempty"`
	Adopt   bool   `json:"adopt,omitempty"`
	Since   int    `json:"since,omitempty"`

	Until       Text `json:"until,omitempty"`
	KeepPartial bool `json:"keep_partial,omitempty"`
	// HashLimit is in bytes. It is 0 for the default, and negative for no hashes.
	HashLimit int64 `json:"hash_limit,omitempty"`
}

// Command returns the zero Command, with the run's time, for a run that only a
// Go program has led.
func (r *Run) Command() (Command, error) {
	c := Command{At: r.Created}
	if err := readJSON(r.path(commandFile), &c); !errors.Is(err, fs.ErrNotExist) {
		c.saved = true
		return c, err
	}
	return c, nil
}

// Override adds a flag that wins over all earlier ones: in one stage, or in all if that is "".
func (c *Command) Override(stage string, flag [2]Text) {
	if stage != "" {
		if c.StageOverrides == nil {
			c.StageOverrides = map[string][][2]Text{}
		}
		c.StageOverrides[stage] = append(c.StageOverrides[stage], flag)
		return
	}
	c.Overrides = append(c.Overrides, flag)
	for name, own := range c.StageOverrides {
		switch flag[0] {
		case "setup": // its lines add up
		case "job-resources": // it wins key by key
			c.StageOverrides[name] = append(own, flag)
		default:
			c.StageOverrides[name] = slices.DeleteFunc(own, func(old [2]Text) bool { return old[0] == flag[0] })
		}
	}
}

// Saved reports whether a jobfan command has led the run.
func (c Command) Saved() bool { return c.saved }

// SaveCommand records the command that leads the run.
func (l *Lead) SaveCommand(c Command) error {
	c.At = Now()
	return l.replace(l.path(commandFile), appendLine(nil, &c))
}

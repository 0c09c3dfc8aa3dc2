package record

import (
	"errors"
	"io/fs"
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

	saved bool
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

// Saved reports whether a jobfan command has led the run.
func (c Command) Saved() bool { return c.saved }

// SaveCommand records the command that leads the run.
func (l *Lead) SaveCommand(c Command) error {
	c.At = Now()
	return l.replace(l.path(commandFile), appendLine(nil, &c))
}

package coordinator

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/units"
)

// warnOfSetups names the stages that declare no files, and keep results which other set-up lines have made.
func (c *Coordinator) warnOfSetups() {
	redone := map[*stage]bool{}
	for _, s := range c.stages {
		if c.mustRedo(s) {
			c.addDownstream(redone, s)
		}
	}
	for _, s := range c.stages {
		if n := c.withOtherSetup(s); n > 0 && !redone[s] {
			s.warnf("the stage %s has another setup than when %s of it succeeded, which alone runs nothing again; "+
				"so that all its results come from this setup, give jobfan pipeline %s",
				s.Name, units.Count(n, "task"), input.CommandLine([]string{"--redo", s.Name}))
		}
	}
}

// withOtherSetup counts such tasks. It is 0 where the record cannot be read, which shows when the stage starts.
func (c *Coordinator) withOtherSetup(s *stage) int {
	e := s.execution
	if e == nil || e.Basis == "" {
		return 0
	}
	run, err := c.run.OpenStage(record.Stage{Dir: e.Dir})
	if err != nil {
		return 0
	}
	last, err := run.Command()
	from, to := setupOf(last), setupOf(*s.Command)
	if err != nil || !slices.Equal(last.Words, s.Command.Words) || (from == to && len(e.Setups) == 0) {
		return 0
	}
	status, err := run.Status()
	if err != nil {
		return 0
	}
	n := 0
	for _, tasks := range e.OtherSetups(status, from, to) {
		n += tasks.Minus(e.Retired).Count()
	}
	return n
}

// setupOf returns a digest of a command's set-up lines.
func setupOf(command record.Command) string {
	var lines []byte
	for _, flag := range command.Flags {
		if flag[0] == "setup" {
			lines = fmt.Appendf(lines, "%s\n", flag[1])
		}
	}
	sum := sha256.Sum256(lines)
	return fmt.Sprintf("%x", sum[:6])
}

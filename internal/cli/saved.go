package cli

import (
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// saved returns the command as a run keeps it.
func (f *runFlags) saved(words []string) *record.Command {
	c := &record.Command{Flags: f.savedFlags()}
	if f.gnu != nil {
		c.Parallel = f.gnu.Saved()
	}
	for _, word := range words {
		c.Words = append(c.Words, record.Text(word))
	}
	return c
}

// savedFlags returns the flags that a later coordinator starts from.
func (f *runFlags) savedFlags() (flags [][2]record.Text) {
	_, table := newRunFlags(f.con)
	for _, s := range table.Own(f.settings) {
		// An @FILE may change or vanish, and the general flags belong to one call.
		if !strings.HasSuffix(s.Name, "-resources") && !slices.Contains(strings.Fields(commonGroup.Names), s.Name) {
			flags = append(flags, [2]record.Text{record.Text(s.Name), record.Text(s.Text)})
		}
	}
	if len(f.cfg.Resources) > 0 {
		flags = append(flags, [2]record.Text{"job-resources", record.Text(resource.Set(f.cfg.Resources).String())})
	}
	if len(f.jobResources) > 0 {
		flags = append(flags, [2]record.Text{"coordinator-resources", record.Text(f.jobResources.String())})
	}
	return flags
}

// settingsOf is the reverse of savedFlags.
func settingsOf(flags [][2]record.Text) (settings []options.Setting) {
	for _, pair := range flags {
		settings = append(settings, options.Setting{Name: string(pair[0]), Text: string(pair[1]), Origin: "the run's --" + string(pair[0])})
	}
	return settings
}

// flagsOf returns the flags that a run was last led with, changed by more.
func (c *common) flagsOf(run *record.Run, more []options.Setting) (*runFlags, record.Command, error) {
	command, err := run.Command()
	if err != nil {
		return nil, command, usage.Errorf("%w: run its command again, with --name", err)
	}
	settings := settingsOf(command.Flags)
	before, err := c.flagsFrom(settings)
	if err != nil {
		return nil, command, err
	}
	after, err := c.flagsFrom(slices.Concat(settings, more))
	if err != nil {
		return nil, command, err
	}
	moved := before.onCluster() != after.onCluster()
	settings = slices.DeleteFunc(settings, func(s options.Setting) bool {
		// What suits a cluster would swamp this machine, and the other way round.
		return (s.Name == "jobs" && moved) || (s.Name == "setup" && slices.ContainsFunc(more, func(m options.Setting) bool { return m.Name == s.Name }))
	})
	f, err := c.flagsFrom(append(settings, more...))
	f.moved = moved
	return f, command, err
}

func (c *common) flagsFrom(settings []options.Setting) (*runFlags, error) {
	f, flags := newRunFlags(c.con)
	err := flags.Apply(settings)
	f.common, f.settings = *c, settings
	return f, err
}

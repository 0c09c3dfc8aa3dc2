// Package parallel translates GNU parallel's command line. It runs nothing: [Parse] gives
// jobfan's settings, [Line.Open] the tasks, and a [Report] puts their results into the output, the
// files and the exit status that GNU parallel's users expect.
package parallel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Level is the release of GNU parallel whose command line this is.
const Level = 20221122

// ExitError is the exit status after any error but a job's.
const ExitError = 255

// A Line is a command line that has been read.
type Line struct {
	// Settings are for jobfan's own flags: those that were typed, and those that options stand for.
	Settings []options.Setting
	// Words are the command and its inputs.
	Words []string
	// Help and Version ask for those. Answer, unless it is "", is all there is to print, and AnswerStatus the exit status.
	Help, Version bool
	Answer        string
	AnswerStatus  int
	DryRun        bool
	// Progress says that it was asked for.
	Progress bool

	inputs compose.Options
	piping piping
	shape
	// kept holds the options that shape follows from.
	kept [][2]record.Text

	jobs, workDir, slotVariable       string
	nice                              int
	resume, resumeFailed, retryFailed bool
	quoteOnly, compress               bool
}

// shape is what becomes of the results. A later coordinator of the run needs it too.
type shape struct {
	keepOrder, tag, verbose, trace, files bool
	buffering                             buffering
	tagString, jobLog, results, tmpDir    string
	halt                                  halt
}

type buffering int

const (
	grouped buffering = iota
	byLine
	unbuffered
)

// Parse reads the arguments, after any profiles and $PARALLEL. own holds those of jobfan's flags that it takes too.
func Parse(args []string, own *options.Table) (*Line, error) {
	l := &Line{}
	kept := l.shape.flags()
	r := reader{
		names: byName(slices.Concat(l.overriding(), l.inputs.Flags(), l.piping.flags(), kept, l.flags(), refused())),
		exact: byName(l.ownFlags(own)),
	}
	args, err := fromScript(args)
	if err != nil {
		return nil, err
	}
	found, words, err := r.read(args)
	if err != nil {
		return nil, err
	}
	var profiles []string
	plain := false
	for _, t := range found {
		if plain = plain || t.flag.Names[0] == "plain"; t.flag.Names[0] == "profile" {
			profiles = append(profiles, t.value)
		}
	}
	if !plain {
		first, command, err := r.standing(profiles)
		if err != nil {
			return nil, err
		}
		for _, t := range first {
			if name := t.flag.Names[0]; name == "plain" || name == "profile" {
				return nil, usage.Errorf("%s works only on the command line", t.written)
			}
		}
		found, words = append(first, found...), append(command, words...)
	}
	l.Words = words
	for _, t := range found {
		if err := t.flag.Set(t.value); errors.Is(err, errUnsupported) {
			return nil, usage.Errorf("%s %w", t.written, err)
		} else if err != nil {
			return nil, usage.Errorf("%s: %w", t.written, err)
		}
		if name := t.flag.Names[0]; slices.ContainsFunc(kept, func(f compose.Flag) bool { return f.Names[0] == name }) {
			l.kept = append(l.kept, [2]record.Text{record.Text(name), record.Text(t.value)})
		}
	}
	return l, l.check()
}

// fromScript returns the line that a script's #! stands for. Linux gives all of that as one argument, and then the script's name.
func fromScript(args []string) ([]string, error) {
	if len(args) < 2 {
		return args, nil
	}
	option, line, _ := strings.Cut(args[0], " ")
	wraps, last := option == "--shebang-wrap" && line != "", len(args)-1
	if !wraps && option != "--shebang" && option != "--hashbang" {
		return args, nil
	} else if !wraps {
		line = strings.Join(append([]string{line}, args[1:last]...), " ")
	}
	words, err := splitWords(line)
	switch {
	case err != nil:
		return nil, err
	case strings.ContainsAny(line, "$`\\*?[~<>|;&()") || strings.Contains(line, " #"):
		return nil, usage.Errorf("the syntax of a shell is not supported after %s, but for quotes: put the command into a script of its own, and name that", option)
	case wraps:
		return slices.Concat(words, []string{args[1], ":::"}, args[2:]), nil
	}
	return append([]string{"--skip-first-line", "-a", args[last]}, words...), nil
}

func (l *Line) check() error {
	switch logged := l.jobLog != "" && l.jobLog != "-"; {
	case l.retryFailed && !logged:
		return usage.Errorf("--retry-failed takes its commands from a log: add --joblog FILE")
	case l.resumeFailed && !logged:
		return usage.Errorf("only a log says which jobs have failed: add --joblog FILE to --resume-failed, or use --name NAME in its place")
	case l.resume && !logged && (l.results == "" || tableOf(l.results) != nil):
		return usage.Errorf("--resume must know what is done: add --joblog FILE or --results DIR, or use --name NAME in its place")
	case strings.Contains(l.tagTemplate(), "\x00"):
		return usage.Errorf("a NUL in --tagstring is not supported: use another character, and tr to change it")
	case l.buffering == byLine && l.results != "" && !l.files && tableOf(l.results) == nil:
		return usage.Errorf("--line-buffer is not supported with --results, where GNU parallel prints the files' names and no lines: leave it out, or write --files for the names")
	case l.inputs.Shuffle && logged && (l.resume || l.resumeFailed):
		return usage.Errorf("--shuf numbers the jobs anew each time, so a log cannot say which are done: leave it out, or use --name NAME in the place of --resume")
	case l.compress && (l.files || l.results != ""):
		return usage.Errorf("--compress is not supported with --files or --results: leave it out, and end the command in | gzip")
	case l.files && tableOf(l.results) != nil:
		return usage.Errorf("--results %s holds the output itself: leave out --files", l.results)
	}
	return nil
}

// skips reports whether jobs may be left out, so that the others' numbers have gaps.
func (l *Line) skips() bool { return l.resume || l.resumeFailed || l.retryFailed }

// Reopen returns the report of a stored run, for a later coordinator.
func Reopen(saved record.Parallel) (*Report, error) {
	var s shape
	flags := byName(s.flags())
	for _, pair := range saved.Options {
		f := flags[string(pair[0])]
		if f == nil {
			return nil, usage.Errorf("the run has the option --%s, which this jobfan does not know: use a newer one", pair[0])
		}
		if err := f.Set(string(pair[1])); err != nil {
			return nil, fmt.Errorf("the run's --%s: %w", pair[0], err)
		}
	}
	s.export()
	r := &Report{shape: s, saved: saved, again: true}
	r.halt = halt{} // it counts from the first job on
	return r, nil
}

package cli

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/pipeline"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// This file warns where a pipeline does not do what its user seems to expect.

// warnOfLostFlags names the typed flags over which the keys of stages win.
func (l *leader) warnOfLostFlags(file *pipeline.File) {
	_, table := newRunFlags(l.con)
	var lost []string
	stages := map[string][]string{}
	for i, s := range file.Stages {
		for j, typed := range l.typed {
			if !table.Has(typed.Name) || !s.Sets(typed.Name) {
				continue
			}
			for _, words := range l.reporters[i].lostOf(typed, l.typed[j+1:]) {
				if stages[words] == nil {
					lost = append(lost, words)
				}
				stages[words] = append(stages[words], s.Name)
			}
		}
	}
	for _, words := range lost {
		names := slices.Compact(stages[words])
		if len(names) > maxExamples {
			names = append(names[:maxExamples:maxExamples], fmt.Sprintf("%d more", len(names)-maxExamples))
		}
		l.con.Warn(fmt.Sprintf("%s does not apply to the %s, where a key in %s wins over it; "+
			"to override the key, take it out of the file, or go on with the run by jobfan resume %[1]s", words, enumerate("stage", names), file.Name))
	}
}

// lostOf returns, as it would be typed, each part of a flag that is not in force here, unless a later flag has replaced it.
func (f *runFlags) lostOf(typed options.Setting, later []options.Setting) (lost []string) {
	later = slices.DeleteFunc(slices.Clone(later), func(s options.Setting) bool { return s.Name != typed.Name })
	won, err := f.flagsFrom(slices.Concat(f.settings, []options.Setting{typed}, later))
	if err != nil {
		return nil
	}
	switch typed.Name {
	case "setup": // its lines add up
	case "job-resources":
		set, _ := resource.Parse(typed.Text) // it has been applied
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if value := set[key]; won.cfg.Resources[key] == value && f.cfg.Resources[key] != value {
				lost = append(lost, input.CommandLine([]string{"--job-resources", resource.Set{key: value}.String()}))
			}
		}
	default:
		without, _ := f.flagsFrom(f.settings) // they have been applied
		if len(later) == 0 && (!reflect.DeepEqual(won.cfg, without.cfg) || won.print != without.print || won.stream != without.stream) {
			lost = append(lost, input.CommandLine(f.flagWords(typed.Origin, typed)))
		}
	}
	return lost
}

// flagWords returns a flag of run as the words of a command line, in a spelling with its dashes.
func (c *common) flagWords(spelling string, s options.Setting) []string {
	_, table := newRunFlags(c.con)
	words := []string{spelling, s.Text}
	table.VisitAll(func(f *flag.Flag) {
		if value, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && f.Name == s.Name && value.IsBoolFlag() {
			words = []string{strings.TrimSuffix(spelling+"="+s.Text, "=true")}
		}
	})
	return words
}

// changedFile says what to type if the file of a run, which this process has entered, is no longer
// the copy that the run keeps. Otherwise it returns "". from is the directory that the user is in.
func (l *leader) changedFile(from string) string {
	run, command := l.spec.Run, l.spec.Command
	if l.spec.Pipeline == nil || len(command.Words) == 0 {
		return ""
	}
	path := string(command.Words[0])
	// A pipe cannot be read twice, and /dev/stdin is now another file.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == "/dev/stdin" || strings.Contains(path, "/fd/") {
		return ""
	}
	text, err := yamlfile.ReadText(path)
	if err != nil || bytes.Equal(text, l.spec.Pipeline) {
		return ""
	}
	line := input.CommandLine(l.pipelineWords(path))
	if from != string(run.WorkDir) {
		line = input.CommandLine([]string{"cd", string(run.WorkDir)}) + " && " + line
	}
	label := "run the file as it is now: "
	if run.Name == "" {
		label = "run the file as it is now, from its start, as the run has no name: "
	}
	return fmt.Sprintf("%s has changed since the run began, and the run goes by the old text\n%s%s", path, label, line)
}

// pipelineWords returns the command that gives a run its file anew, with the flags that last.
func (l *leader) pipelineWords(path string) []string {
	run, command := l.spec.Run, l.spec.Command
	words := []string{"jobfan", "pipeline"}
	add := func(flag string, value record.Text) {
		if value != "" {
			words = append(words, flag, string(value))
		}
	}
	if root, _ := record.DefaultRoot(); filepath.Dir(run.Path) != filepath.Clean(string(root)) {
		add("--dir", record.Text(filepath.Dir(run.Path)))
	}
	if l.spec.Stages[0].Plan == nil || string(run.Name) != pipeline.DefaultName(path) {
		add("--name", run.Name)
	}
	// The flags start with those of files and variables, which apply anyway, and set-up lines would run twice.
	flags := settingsOf(slices.Concat(command.Flags, command.Overrides))
	for _, s := range l.standing() {
		if len(flags) > 0 && flags[0].Name == s.Name && flags[0].Text == s.Text {
			flags = flags[1:]
		}
	}
	for _, s := range flags {
		words = append(words, l.flagWords("--"+s.Name, s)...)
	}
	w := command.Wishes
	for _, pair := range w.Set {
		add("--set", pair)
	}
	add("--container", w.Container)
	add("--until", w.Until)
	if w.KeepPartial {
		words = append(words, "--keep-partial")
	}
	if w.HashLimit != 0 {
		add("--hash-limit", record.Text(strconv.FormatInt(max(0, w.HashLimit), 10)))
	}
	if strings.HasPrefix(path, "-") {
		words = append(words, "--")
	}
	return append(words, path)
}

// standing returns the flags of run that files and variables set.
func (c *common) standing() []options.Setting {
	table := runCommand(c.con).flags
	configured, _ := options.FromFiles(func() *options.Table { return table }) // the command has read them once
	return append(configured, table.FromEnvironment()...)
}

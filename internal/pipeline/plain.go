package pipeline

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/coordinator"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/text/escape"
	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// This file has what only the stages of a file with no version need, which declare no files.

// grantWishes refuses what such a file would pass over, and leaves out the stages that --until does.
func (f *File) grantWishes(w record.Wishes) error {
	const forFiles = "%s is for stages that declare their files: add version: 2 to %s, and reads and writes to its stages"
	for flag, given := range map[string]bool{"--adopt": w.Adopt, "--keep-partial": w.KeepPartial, "--hash-limit": w.HashLimit != 0} {
		if given {
			return usage.Errorf(forFiles, flag, f.Name)
		}
	}
	for _, text := range w.Redo {
		name, _, _ := strings.Cut(string(text), ":")
		if f.stage(string(text)) == nil && f.stage(name) != nil {
			return usage.Errorf(forFiles+"\nor run the whole stage again: %s", "--redo STAGE:column=value", f.Name, input.CommandLine([]string{"--redo", name}))
		}
		if err := f.CheckStage("--redo", string(text)); err != nil {
			return err
		}
	}
	if w.Until == "" {
		return nil
	}
	if err := f.CheckStage("--until", string(w.Until)); err != nil {
		return err
	}
	wanted := map[string]bool{}
	for next := []string{string(w.Until)}; len(next) > 0; next = next[1:] {
		if name := next[0]; !wanted[name] {
			wanted[name], next = true, append(next, f.stage(name).Needs...)
		}
	}
	for _, name := range w.Redo {
		if !wanted[string(name)] {
			return usage.Errorf("--redo %s: --until %s leaves that stage out, so drop one of the two", name, w.Until)
		}
	}
	f.Stages = slices.DeleteFunc(f.Stages, func(s *Stage) bool { return !wanted[s.Name] })
	return nil
}

// definition returns a digest of the keys that say what the stage's tasks are.
func (s *Stage) definition() string {
	names := []string{inputsKey, globKey}
	for _, group := range TaskGroups {
		names = append(names, strings.Fields(group.Names)...)
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %t", s.Command, s.Shell)
	for _, key := range s.keys {
		if name := strings.ReplaceAll(key.Key, "_", "-"); slices.Contains(names, name) && name != "label" {
			writeValue(digest, name, key.Value)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:8])
}

// writeValue writes all of a value but its place in the file.
func writeValue(out io.Writer, key string, n *yamlfile.Node) {
	fmt.Fprintf(out, "%q %q %d %d", key, n.Text, len(n.Items), len(n.Pairs))
	for _, item := range n.Items {
		writeValue(out, "", item)
	}
	for _, p := range n.Pairs {
		writeValue(out, p.Key, p.Value)
	}
}

// twinWindow bounds the memory of warnOfTwins, which may miss tasks that are further apart than this.
const twinWindow = 100_000

// warnOfTwins yields the tasks, and warns of the first two that do the same.
func (s *Stage) warnOfTwins(tasks coordinator.Tasks, warn func(string)) coordinator.Tasks {
	return func(yield func(executor.Task, error) bool) {
		var hash maphash.Hash
		recent, older, number, warned := map[uint64]int{}, map[uint64]int{}, 0, false
		for t, err := range tasks {
			if number++; err == nil && !warned {
				key := identity(&hash, t)
				if first := max(recent[key], older[key]); first > 0 {
					warned = true
					warn(fmt.Sprintf("inputs %d and %d of the stage %s give the same command, so both may write the same files at once: %s; "+
						"for one task from several rows, use group-by, which needs version: 2", first, number, s.Name, escape.Brief(input.TaskLine(t), 200)))
				}
				if recent[key] = number; len(recent) == twinWindow {
					recent, older = older, recent
					clear(recent)
				}
			}
			if !yield(t, err) {
				return
			}
		}
	}
}

func identity(hash *maphash.Hash, t executor.Task) uint64 {
	hash.Reset()
	for _, field := range [...][]string{t.Args, t.Env, {t.Dir}} {
		for _, text := range field {
			_, _ = hash.WriteString(text) // a hash takes all
			_ = hash.WriteByte(0)
		}
		_ = hash.WriteByte(1)
	}
	if t.Input != nil { // a request to a warm worker
		fmt.Fprint(hash, t.Input)
	}
	return hash.Sum64()
}

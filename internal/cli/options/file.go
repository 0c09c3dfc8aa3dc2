package options

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/usage"
	"github.com/jobfan/jobfan/internal/yamlfile"
)

// repeatable are the flags whose values add up, so that a file may list them.
var repeatable = []string{"setup", "env", "job-resources", "input", "range", "table"}

// FromFiles returns the settings in the site's file, then those in the user's.
// Either may be missing. Their keys are the Standing flags of all.
func FromFiles(all *Table) (settings []Setting, err error) {
	for _, path := range configPaths() {
		root, err := yamlfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, err
		}
		more, err := all.fromConfig(path, root)
		if err != nil {
			return nil, err
		}
		settings = append(settings, more...)
	}
	return settings, nil
}

func configPaths() []string {
	paths := []string{cmp.Or(os.Getenv("JOBFAN_SITE_CONFIG"), "/etc/jobfan.yaml")}
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return append(paths, filepath.Join(dir, "jobfan", "config.yaml"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		return append(paths, filepath.Join(home, ".config", "jobfan", "config.yaml"))
	}
	return paths
}

func (t *Table) fromConfig(file string, root *yamlfile.Node) (settings []Setting, err error) {
	if root.Kind != yamlfile.Map && root.Kind != yamlfile.Null {
		return nil, yamlfile.Errorf(file, root.Line, "this is not a setting; write a flag's name, a colon, a space and the value, as in jobs: 4")
	}
	lines := map[string]int{}
	for _, pair := range root.Pairs {
		name, err := t.nameOf(file, pair)
		switch {
		case err != nil:
			return nil, err
		case !t.isStanding(name):
			return nil, yamlfile.Errorf(file, pair.Line, "%s belongs to one run, so it has no default; give %s on the command line", pair.Key, dashed(name))
		case lines[name] > 0:
			return nil, yamlfile.Errorf(file, pair.Line, "%s is already set on line %d; keep one of the two", name, lines[name])
		case name == "dir":
			if pair.Value, err = expandDir(file, pair.Value); err != nil {
				return nil, err
			}
		}
		lines[name] = pair.Line
		more, err := t.FromNode(file, pair)
		if err != nil {
			return nil, err
		}
		settings = append(settings, more...)
	}
	return settings, nil
}

// expandDir fills in a leading ~ and the variables. One that is empty is an
// error, or $SCRATCH/runs would be /runs.
func expandDir(file string, dir *yamlfile.Node) (*yamlfile.Node, error) {
	text := dir.Text
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	if strings.HasPrefix(text, "~") {
		return nil, yamlfile.Errorf(file, dir.Line, "dir %q: ~ stands only for your own home; write ~/ or the whole path", dir.Text)
	}
	if !strings.Contains(text, "$") {
		return dir, nil
	}
	word, err := syntax.NewParser().Document(strings.NewReader(text))
	if err == nil {
		text, err = expand.Document(&expand.Config{Env: expand.FuncEnviron(variable), NoUnset: true}, word)
	}
	if unset, ok := errors.AsType[expand.UnsetParameterError](err); ok {
		return nil, yamlfile.Errorf(file, dir.Line, "dir %q: $%s is not set; set it, or write ${%[2]s:-DEFAULT}", dir.Text, unset.Node.Param.Value)
	} else if err != nil {
		return nil, yamlfile.Errorf(file, dir.Line, "dir %q: only variables can be filled in; write $NAME, ${NAME} or ${NAME:-DEFAULT}", dir.Text)
	}
	return &yamlfile.Node{Kind: yamlfile.Scalar, Line: dir.Line, Text: text}, nil
}

// variable is os.Getenv, but knows USER under cron and in containers too.
func variable(name string) string {
	if name == "USER" && os.Getenv(name) == "" {
		if me, err := user.Current(); err == nil {
			return me.Username
		}
	}
	return os.Getenv(name)
}

// Own returns those of settings that are Standing in t.
func (t *Table) Own(settings []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !t.isStanding(s.Name) })
}

func (t *Table) isStanding(name string) bool {
	return slices.ContainsFunc(t.groups, func(g Group) bool {
		return g.Standing && slices.Contains(strings.Fields(g.Names), name)
	})
}

// FromNode returns the settings that one key of a file makes: none if it has
// no value. The key is a flag's name, with - or _. A repeatable flag also takes
// a list, and env and job-resources a map.
func (t *Table) FromNode(file string, pair yamlfile.Pair) (settings []Setting, err error) {
	name, err := t.nameOf(file, pair)
	if err != nil {
		return nil, err
	}
	var values []*yamlfile.Node
	switch v := pair.Value; {
	case v.Kind == yamlfile.Null:
	case v.Kind == yamlfile.List && slices.Contains(repeatable, name):
		values = v.Items
	case v.Kind == yamlfile.Map && name == "env":
		values, err = envValues(file, v)
	case v.Kind == yamlfile.Map && name == "job-resources":
		values, err = resourceValues(file, pair)
	default:
		values = []*yamlfile.Node{v}
	}
	if err != nil {
		return nil, err
	}
	for _, v := range values {
		text, err := v.AsText(file, "this value of "+pair.Key)
		if err != nil {
			return nil, err
		}
		if t.isSwitch(name) {
			on, err := v.AsSwitch(file, pair.Key)
			if err != nil {
				return nil, err
			}
			text = strconv.FormatBool(on)
		}
		settings = append(settings, Setting{name, text, fmt.Sprintf("%s:%d: %s", file, v.Line, pair.Key)})
	}
	return settings, nil
}

// nameOf returns the main spelling of the flag that a key names.
func (t *Table) nameOf(file string, pair yamlfile.Pair) (string, error) {
	key := strings.ReplaceAll(pair.Key, "_", "-")
	if t.Has(key) {
		return t.main[key], nil
	}
	if near := usage.Nearest(strings.ToLower(strings.TrimLeft(key, "-")), slices.Sorted(maps.Values(t.main))); near != "" {
		return "", yamlfile.Errorf(file, pair.Line, "there is no key %q; did you mean %s?", pair.Key, near)
	}
	return "", yamlfile.Errorf(file, pair.Line, "there is no key %q; use the name of a flag that jobfan run --help lists, or indent it under its own key", pair.Key)
}

// envValues writes each variable of a map as KEY=VALUE.
func envValues(file string, env *yamlfile.Node) (values []*yamlfile.Node, err error) {
	for _, p := range env.Pairs {
		if strings.Contains(p.Key, "=") {
			return nil, yamlfile.Errorf(file, p.Line, "%q is not a variable's name; write KEY: VALUE", p.Key)
		}
		text, err := p.Value.AsText(file, p.Key)
		if err != nil {
			return nil, err
		}
		values = append(values, &yamlfile.Node{Kind: yamlfile.Scalar, Line: p.Line, Text: p.Key + "=" + text})
	}
	return values, nil
}

// resourceValues writes a map as one JSON object, since mem and mem-per-cpu
// conflict in one setting but replace each other in two. A list is joined by
// commas, and null withdraws an option of an earlier layer.
func resourceValues(file string, resources yamlfile.Pair) ([]*yamlfile.Node, error) {
	object := map[string]*string{}
	for _, p := range resources.Value.Pairs {
		items := []*yamlfile.Node{p.Value}
		switch {
		case p.Value.Kind == yamlfile.Null && p.Value.Text != "":
			object[p.Key] = nil
			continue
		case p.Value.Kind == yamlfile.Null || p.Value.Kind == yamlfile.List && len(p.Value.Items) == 0:
			return nil, yamlfile.Errorf(file, p.Line, "%s has no value; give one, or true for an option that takes none", p.Key)
		case p.Value.Kind == yamlfile.List:
			items = p.Value.Items
		}
		var texts []string
		for _, item := range items {
			text, err := item.AsText(file, p.Key)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		object[p.Key] = new(strings.Join(texts, ","))
	}
	text, err := json.Marshal(object)
	return []*yamlfile.Node{{Kind: yamlfile.Scalar, Line: resources.Line, Text: string(text)}}, err
}

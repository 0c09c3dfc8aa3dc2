package options

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// repeatable are the flags whose values add up, so that a file may list them.
var repeatable = []string{"setup", "env", "job-resources", "input", "range", "table", "section", "group-by", "role", "until"}

// FromNode returns the settings that one key of a file makes: none if it has
// no value. The key is a flag's name, with - or _. A repeatable flag also takes
// a list, and env, role and job-resources a map.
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
	case v.Kind == yamlfile.Map && (name == "env" || name == "role"):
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
		switch {
		case p.Value.Kind == yamlfile.Null && p.Value.Text != "":
			object[p.Key] = nil
			continue
		case p.Value.Kind == yamlfile.Null || p.Value.Kind == yamlfile.List && len(p.Value.Items) == 0:
			return nil, yamlfile.Errorf(file, p.Line, "%s has no value; give one, or true for an option that takes none", p.Key)
		}
		texts, err := p.Value.AsTexts(file, p.Key)
		if err != nil {
			return nil, err
		}
		object[p.Key] = new(strings.Join(texts, ","))
	}
	text, err := json.Marshal(object)
	return []*yamlfile.Node{{Kind: yamlfile.Scalar, Line: resources.Line, Text: string(text)}}, err
}

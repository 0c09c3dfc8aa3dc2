package options

import (
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/text/usage"
	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

func fileTable() *Table {
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	for name := range strings.FieldsSeq("env chdir dir jobs max-queued setup job-resources") {
		fs.String(name, "", "")
	}
	fs.Bool("tag", false, "")
	Alias(fs, "j", "jobs")
	return New(fs, Group{Names: "env chdir"}, Group{Names: "dir jobs max-queued setup job-resources tag", Standing: true})
}

// fromText returns the settings of a file's one key.
func fromText(text string) ([]Setting, error) {
	root, err := yamlfile.Parse("f", []byte(text))
	if err != nil {
		return nil, err
	}
	return fileTable().FromNode("f", root.Pairs[0])
}

func TestFromNode(t *testing.T) {
	for text, want := range map[string][]Setting{
		"max_queued: 007":       {{"max-queued", "007", "f:1: max_queued"}},
		"j: 2":                  {{"jobs", "2", "f:1: j"}},
		"tag: Yes":              {{"tag", "true", "f:1: tag"}},
		"tag: off":              {{"tag", "false", "f:1: tag"}},
		"chdir: no":             {{"chdir", "no", "f:1: chdir"}},
		"setup:\n# - a":         nil,
		"setup:\n- a\n- b":      {{"setup", "a", "f:2: setup"}, {"setup", "b", "f:3: setup"}},
		"env:\n  A: 1.10\n  B:": {{"env", "A=1.10", "f:2: env"}, {"env", "B=", "f:3: env"}},
		"job-resources: mem=1G": {{"job-resources", "mem=1G", "f:1: job-resources"}},
		"job-resources:\n  time: 1:30:00\n  partition: [a, b]\n  qos: null": {
			{"job-resources", `{"partition":"a,b","qos":null,"time":"1:30:00"}`, "f:1: job-resources"},
		},
	} {
		if got, err := fromText(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestFromNodeFaults(t *testing.T) {
	for text, want := range map[string]string{
		"max_queue: 1":                 `f:1: there is no key "max_queue"; did you mean max-queued?`,
		"--JOBS: 1":                    `f:1: there is no key "--JOBS"; did you mean jobs?`,
		"partition: a":                 `f:1: there is no key "partition"; use the name of a flag`,
		"jobs: [1, 2]":                 "f:1: this value of jobs is a list",
		"chdir: {}":                    "f:1: YAML reads unquoted braces as a map",
		"setup:\n- a\n- echo b: c":     "f:3: this value of setup is a map",
		"env:\n  A: [1]":               "f:2: A is a list",
		"env:\n  A=b: c":               `f:2: "A=b" is not a variable's name`,
		"job-resources:\n  exclusive:": "f:2: exclusive has no value",
		"job-resources:\n  mem: {}":    "f:2: YAML reads unquoted braces as a map",
	} {
		if _, err := fromText(text); !errors.Is(err, usage.Err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestResourcesReachTheFlagUnchanged(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOfN(rapid.StringMatching(`[a-z]{1,5}`), rapid.StringMatching(`[ -~é]{0,12}`), 1, 4).Draw(t, "resources")
		var text strings.Builder
		for key, value := range want {
			text.WriteString("\n  " + key + ": '" + strings.ReplaceAll(value, "'", "''") + "'")
		}
		settings, err := fromText("job-resources:" + text.String())
		if err != nil {
			t.Fatal(err)
		}
		var got map[string]string
		if err := json.Unmarshal([]byte(settings[0].Text), &got); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// inConfigDir starts the test in an empty home, where the site's file is "site".
func inConfigDir(t *testing.T) (home string) {
	home = t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("JOBFAN_SITE_CONFIG", "site")
	return home
}

func writeConfig(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestFromFilesReadsTheSiteThenTheUser(t *testing.T) {
	home := inConfigDir(t)
	check := func(want ...string) {
		t.Helper()
		settings, err := FromFiles(fileTable)
		var got []string
		for _, s := range settings {
			got = append(got, s.Text)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	check()
	writeConfig(t, "site", "")
	check()
	writeConfig(t, "site", "jobs: 1")
	writeConfig(t, ".config/jobfan/config.yaml", "jobs: 2")
	writeConfig(t, "xdg/jobfan/config.yaml", "jobs: 3")
	check("1", "2")
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "xdg"))
	check("1", "3")
	t.Setenv("XDG_CONFIG_HOME", os.DevNull)
	check("1")
}

func TestFromFilesExpandsDir(t *testing.T) {
	home := inConfigDir(t)
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("USER", "")
	t.Setenv("EMPTY", "")
	t.Setenv("PLACE", "/a *$b")
	for dir, want := range map[string]string{
		"~": home, "~/runs": home + "/runs", "/a/~": "/a/~", "/scratch/$USER": "/scratch/" + me.Username,
		"${PLACE}x": "/a *$bx", "${EMPTY:-/tmp}/x": "/tmp/x",
	} {
		writeConfig(t, "site", "dir: "+dir)
		if got, err := FromFiles(fileTable); err != nil || !slices.Equal(got, []Setting{{"dir", want, "site:1: dir"}}) {
			t.Errorf("%s gave %q, %v; want %s", dir, got, err, want)
		}
	}
}

func TestFromFilesFaults(t *testing.T) {
	inConfigDir(t)
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		"jobs=4":              "site:1: this is not a setting",
		"jobs: 1\nchdir: a":   "site:2: chdir belongs to one run",
		"jobs: 1\nj: 2":       "site:2: jobs is already set on line 1",
		"dir: $EMPTY/runs":    `site:1: dir "$EMPTY/runs": $EMPTY is not set`,
		"dir: ~other/runs":    `site:1: dir "~other/runs": ~ stands only for your own home`,
		"dir: /a/$(hostname)": `site:1: dir "/a/$(hostname)": only variables`,
	} {
		writeConfig(t, "site", text)
		if _, err := FromFiles(fileTable); !errors.Is(err, usage.Err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestOwnKeepsStandingFlags(t *testing.T) {
	all := []Setting{{Name: "env"}, {Name: "jobs"}, {Name: "other"}}
	if got := fileTable().Own(all); !slices.Equal(got, []Setting{{Name: "jobs"}}) || all[0].Name != "env" {
		t.Errorf("got %q from %q", got, all)
	}
}

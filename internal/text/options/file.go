package options

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/jobfan/jobfan/internal/text/yamlfile"
)

// FromFiles returns the settings in the site's file, then those in the user's.
// Either may be missing. Their keys are the Standing flags of the table that
// all makes.
func FromFiles(all func() *Table) (settings []Setting, err error) {
	for _, path := range configPaths() {
		root, err := yamlfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, err
		}
		more, err := all().fromConfig(path, root)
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

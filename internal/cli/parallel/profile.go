package parallel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// maxProfile bounds a file of options, or of the number of jobs.
const maxProfile = 1 << 20

// standing returns the options, and the start of the command, that profiles and $PARALLEL hold.
// With no profile named, those are the files of defaults.
func (r reader) standing(profiles []string) (found []typed, command []string, err error) {
	add := func(origin, text string) error {
		words, err := splitWords(text)
		if err == nil {
			var more []typed
			more, words, err = r.read(words)
			for _, t := range more {
				t.written += " (in " + origin + ")"
				found = append(found, t)
			}
			command = append(command, words...)
		}
		if err != nil {
			return fmt.Errorf("in %s: %w", origin, err)
		}
		return nil
	}
	paths, err := profilePaths(profiles)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		text, err := readSmall(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return nil, nil, usage.Errorf("%w; --plain leaves such files out", err)
		}
		lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") })
		if err := add(path, strings.Join(lines, "\n")); err != nil {
			return nil, nil, err
		}
	}
	err = add("$PARALLEL", os.Getenv("PARALLEL"))
	return found, command, err
}

// profilePaths returns the files to read, of which the last wins.
func profilePaths(profiles []string) (paths []string, err error) {
	home, dirs := os.Getenv("HOME"), []string{"/etc/parallel"}
	for _, dir := range [][2]string{{os.Getenv("XDG_CONFIG_HOME"), "parallel"}, {home, ".parallel"}, {os.Getenv("PARALLEL_HOME")}} {
		if path := filepath.Join(dir[:]...); dir[0] != "" && !slices.Contains(dirs, path) {
			dirs = append(dirs, path)
		}
	}
	if len(profiles) == 0 {
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(dir, "config"))
		}
		if home != "" {
			paths = append(paths, filepath.Join(home, ".parallelrc"))
		}
	}
	for _, name := range profiles {
		places := []string{name}
		if !filepath.IsAbs(name) && !strings.HasPrefix(name, "./") {
			places = nil
			for _, dir := range dirs {
				places = append(places, filepath.Join(dir, name))
			}
		}
		present := slices.DeleteFunc(slices.Clone(places), func(path string) bool { _, err := os.Stat(path); return err != nil })
		if paths = append(paths, present...); len(present) == 0 {
			return nil, usage.Errorf("there is no profile %q: looked for %s", name, strings.Join(places, ", "))
		}
	}
	return paths, nil
}

// readSmall returns a short text file, without the byte order mark and the CRs that an editor may have added.
func readSmall(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxProfile+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxProfile:
		return "", fmt.Errorf("%s has more than 1 MiB, so it cannot hold settings", path)
	case slices.Contains(data, 0):
		return "", fmt.Errorf("%s holds NUL bytes, as UTF-16 does: save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff")), nil
}

// splitWords knows quotes and backslashes. Unlike a shell, it expands nothing, and no other character is special.
func splitWords(text string) (words []string, err error) {
	var word []byte
	var quote byte
	begun := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			if i++; quote == '\'' {
				word = append(word, c)
			}
			word, begun = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, begun = c, true
		case quote != 0 || !strings.ContainsRune(" \t\r\n", rune(c)):
			word, begun = append(word, c), true
		case begun:
			words, word, begun = append(words, string(word)), nil, false
		}
	}
	if quote != 0 {
		return nil, usage.Errorf("a %c is never closed", quote)
	} else if begun {
		words = append(words, string(word))
	}
	return words, nil
}

package process

import (
	"os"
	"slices"
	"strings"
)

// Environ returns a copy of base with the KEY=VALUE pairs of over replacing
// those of the same key, or added. Within over, the last of a key wins.
func Environ(base []string, over ...string) []string {
	env := append(make([]string, 0, len(base)+len(over)), base...)
	for _, pair := range over {
		key, _, _ := strings.Cut(pair, "=")
		prefix := key + "="
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, prefix) }), pair)
	}
	return env
}

// Chdir changes this process's directory, and PWD with it, as a shell does.
func Chdir(dir string) error {
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return os.Setenv("PWD", dir)
}

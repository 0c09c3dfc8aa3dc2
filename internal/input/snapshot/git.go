package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func isRepository(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() { // a file of that name points to the real directory
		_, err = os.Stat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

func inRepository(dir string) bool {
	return isRepository(dir) || (dir != filepath.Dir(dir) && inRepository(filepath.Dir(dir)))
}

func git(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	// In a git hook these are set, and would stand for every repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	return cmd
}

// isIgnored reports whether git ignores all of dir. If git fails, keptByGit says why.
func isIgnored(ctx context.Context, dir string) bool {
	return !isRepository(dir) && git(ctx, filepath.Dir(dir), "check-ignore", "-q", "--", "./"+filepath.Base(dir)).Run() == nil
}

// keptByGit returns the paths below dir that git tracks or does not ignore, with the directories that lead to them.
func keptByGit(ctx context.Context, dir string) (map[string]bool, error) {
	out, err := git(ctx, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("git cannot say what it ignores in %s: %s", dir, strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return nil, fmt.Errorf("%s is in a git repository, and only git can say what it ignores (%w): install git, or name single files", dir, err)
	}
	kept := map[string]bool{dir: true}
	for name := range strings.SplitSeq(string(out), "\x00") {
		for path := filepath.Join(dir, name); !kept[path]; path = filepath.Dir(path) {
			kept[path] = true
		}
	}
	return kept, nil
}

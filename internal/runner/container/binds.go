package container

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// This file chooses the paths to bind. Each has the same name inside as outside.

const (
	// fewBinds is the number beyond which directories give way to one above them. Each is a mount at every start.
	fewBinds = 16
	// maxLinks ends a loop of symbolic links, where Linux does.
	maxLinks = 40
)

var (
	// imagesOwn matches the directories in which an image keeps its software. Binding one would hide that.
	imagesOwn = lazyregexp.New(`^/(home|opt|run|var|var/lib)?$|^(/usr(/local)?)?(/(s?bin|etc|include|share|lib(32|64|exec)?(/[^/]*-linux-[^/]*)?))?$`)
	// unbindable matches the root, and what every container has from the host.
	unbindable = lazyregexp.New(`^/$|^/(dev|proc|sys)(/|$)`)
)

// binds returns the paths that make the spec's directories and files visible, in order.
func (s Spec) binds() []string {
	v := view{workDir: realWorkDir(), bound: map[string]bool{}, plain: map[string]bool{}, walked: map[string]bool{}}
	v.showDir(".")
	v.showDir(absolute(s.Dir))
	for _, path := range s.Reads {
		if path != filepath.Clean(s.Image) {
			v.showRead(path)
		}
	}
	for _, path := range s.Writes {
		v.showDir(filepath.Dir(filepath.Clean(path))) // the task may replace the file, or put another beside it
		if _, err := os.Readlink(path); err == nil {
			v.showDir(filepath.Dir(v.resolve(v.workDir, path, maxLinks)))
		}
	}
	return fewest(slices.DeleteFunc(slices.Collect(maps.Keys(v.bound)), unbindable().MatchString))
}

func realWorkDir() string {
	dir, _ := syscall.Getwd() // if it is gone, the start will say so
	return dir
}

// A view collects what a container must see.
type view struct {
	workDir string
	bound   map[string]bool
	// plain holds the paths that are known to be no links, and walked the directories whose links are shown.
	plain, walked map[string]bool
}

// showDir shows a directory, or the nearest one above it that exists.
func (v *view) showDir(path string) {
	path = v.resolve(v.workDir, path, maxLinks)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	v.bound[path] = true
}

// showRead shows a file with its neighbours, as programs look there for its index, or a directory with all that its links lead to.
func (v *view) showRead(path string) {
	path = v.resolve(v.workDir, path, maxLinks)
	info, err := os.Stat(path)
	switch {
	case err != nil: // in a dry run, it is yet to be written
		v.showDir(path)
	case !info.IsDir():
		v.bindFrom(filepath.Dir(path), path)
	case !v.walked[path]:
		v.bound[path], v.walked[path] = true, true
		// What cannot be listed here, the task cannot list either.
		_ = filepath.WalkDir(path, func(inner string, d fs.DirEntry, err error) error {
			if err == nil && d.Type() == fs.ModeSymlink {
				if _, err := os.Stat(inner); err == nil {
					v.showRead(inner)
				}
			}
			return nil
		})
	}
}

// bindFrom binds dir, unless it is the image's own. Then it binds the first that is not, on the way down to path.
func (v *view) bindFrom(dir, path string) {
	for dir != path && imagesOwn().MatchString(dir) {
		next, _, _ := strings.Cut(strings.TrimPrefix(path[len(dir):], "/"), "/")
		dir = filepath.Join(dir, next)
	}
	v.bound[dir] = true
}

// resolve returns where path leads from dir, which has no links in it, and shows each link on the way.
func (v *view) resolve(dir, path string, linksLeft int) string {
	if filepath.IsAbs(path) {
		dir = "/"
	}
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(dir, name)
		if !v.plain[next] && linksLeft > 0 && !unbindable().MatchString(next) {
			if target, err := os.Readlink(next); err == nil {
				if spelled := filepath.Join(next, path); within(spelled, next) {
					v.bindFrom(dir, spelled)
				}
				return v.resolve(dir, target+"/"+path, linksLeft-1)
			}
			v.plain[next] = true
		}
		dir = next
	}
	return dir
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// fewest returns paths that cover the given ones. While there are too many, those
// that share a directory give way to it, the deepest first.
func fewest(paths []string) []string {
	paths = outermost(paths)
	depth := 0
	for _, path := range paths {
		depth = max(depth, strings.Count(path, "/"))
	}
	for depth--; depth > 0 && len(paths) > fewBinds; depth-- {
		below := map[string]int{}
		for _, path := range paths {
			if names := strings.Split(path, "/"); len(names) > depth+1 {
				below[strings.Join(names[:depth+1], "/")]++
			}
		}
		for dir, count := range below {
			if count > 1 && !imagesOwn().MatchString(dir) {
				paths = append(paths, dir)
			}
		}
		paths = outermost(paths)
	}
	return paths
}

// outermost sorts paths, and leaves out those that lie in another.
func outermost(paths []string) (kept []string) {
	// With the slash, what lies in a directory comes right after it.
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
	for _, path := range paths {
		if len(kept) == 0 || !within(path, kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}

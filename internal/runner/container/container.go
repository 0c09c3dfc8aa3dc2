// Package container turns a command into one that runs in an image, under
// Apptainer or Singularity. It starts nothing. Describe the place as a [Spec],
// and call [Spec.Wrap] for the arguments and [Program.Pass] for the variables.
package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A Spec says where a command runs, and what it must see there. All relative
// paths start at this process's directory, which is always visible, and not at Dir.
type Spec struct {
	Program Program
	// Image is a path, or an address such as docker://NAME.
	Image string
	// Dir is the command's directory, or "" for our own.
	Dir string
	// Reads are files or directories. Writes need not exist, and may be patterns.
	Reads, Writes []string
	// GPU is one of the devices that the command was granted, or nil.
	GPU machine.GPU
}

// Wrap returns the arguments that run command in the image.
func (s Spec) Wrap(command []string) []string {
	// Without --no-eval, Apptainer would run $(...) in the values of variables.
	args := []string{s.Program.String(), "exec", "--no-eval"}
	switch {
	case s.GPU["CUDA_VISIBLE_DEVICES"] != "":
		args = append(args, "--nv")
	case s.GPU["ROCR_VISIBLE_DEVICES"] != "", s.GPU["HIP_VISIBLE_DEVICES"] != "":
		args = append(args, "--rocm")
	}
	for _, path := range s.binds() {
		// Unlike --bind, this takes any path, as it is a line of CSV.
		args = append(args, "--mount", "type=bind,"+field("src="+path)+","+field("dst="+path))
	}
	image := s.Image
	if !isAddress(image) {
		image = absolute(image)
	}
	return slices.Concat(args, []string{"--pwd", absolute(s.Dir), image}, command)
}

func field(text string) string {
	if !strings.ContainsAny(text, ",\"\r\n") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

func absolute(path string) string {
	if strings.HasPrefix(path, "..") { // the parent of our real directory, whatever links lie in $PWD
		return filepath.Join(realWorkDir(), path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path // our directory is gone, and the start will say so
}

var address = lazyregexp.New(`^(\w+://|(docker-daemon|docker-archive|oci|oci-archive):)`)

func isAddress(image string) bool { return address().MatchString(image) }

// Check returns the cause and the cure if a command with these arguments and
// KEY=VALUE pairs cannot run in the image on this machine.
func (s Spec) Check(words ...string) error {
	host, _ := os.Hostname() // it is only shown
	if s.Program == "" {
		return fmt.Errorf("a container needs apptainer or singularity, and neither is on the PATH on %s: install Apptainer, or load it as in --setup 'module load apptainer'", host)
	}
	if _, err := os.Stat(s.Image); errors.Is(err, fs.ErrNotExist) && !isAddress(s.Image) {
		return fmt.Errorf("the image %s is missing on %s: give the path of an image that this machine sees, or an address such as docker://NAME", absolute(s.Image), host)
	}
	for _, word := range slices.Concat(words, []string{s.Image, absolute(s.Dir)}) {
		if !utf8.ValidString(word) {
			return fmt.Errorf("%.200q is not UTF-8, and Apptainer would change it: rename the file, or have a script in the container find it", word)
		}
	}
	return nil
}

// ownFailure matches Apptainer's last words when it gives up. Its C part colours them.
var ownFailure = lazyregexp.New(`(?m)^(\S*\[\d+m)?(FATAL:   |ERROR  : )[^\n]*\s*(\S*\[0m)?\z`)

// Refused reports whether a process that ended with this status and this end of
// its stderr was Apptainer, which could not start the command.
func Refused(status int, stderr string) bool {
	return (status == 255 || status == 1) && ownFailure().MatchString(stderr)
}

package slurmcmd

import (
	"path/filepath"
	"strings"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
)

// A site's plugin or "scontrol update" can change a job's name, comment and
// output file, and Slurm hands out an id again once it has forgotten the job.
// Nothing changes the path of a job's script. So [Submit] names that file after
// the job, and the name is read back from there.

const scriptSuffix = ".jobfan"

var (
	scriptName = lazyregexp.New(`/([^/|]+)\` + scriptSuffix + `$`)
	nameOption = lazyregexp.New(` --job-name=(\S+)`)
)

// An Array is what its submitter knows of an array. The ID is "" until it has learnt it.
type Array struct{ Name, ID, Dir string }

// nameInQueue returns the name that a job was submitted under, given squeue's
// "name|directory|command" and the array that once had its id, if any.
func nameInQueue(text string, had Array) string {
	if m := scriptName().FindStringSubmatch(text); m != nil {
		return m[1]
	}
	// An older jobfan gave sbatch the script on stdin. Its host may have had another path to the directory.
	if had.Dir != "" && strings.Contains(text, "/"+filepath.Base(had.Dir)+"|") {
		return had.Name
	}
	name, _, _ := strings.Cut(text, "|")
	return name
}

// nameInAccount returns the name that a job was submitted under, given the
// command line that sacct keeps of it. That of a stranger stands for its name.
func nameInAccount(submitLine string) string {
	if m := scriptName().FindStringSubmatch(submitLine); m != nil {
		return m[1]
	}
	if m := nameOption().FindStringSubmatch(submitLine); m != nil {
		return m[1]
	}
	return submitLine
}

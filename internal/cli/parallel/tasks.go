package parallel

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/input"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/text/latebound"
	"github.com/jobfan/jobfan/internal/text/options"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// A task carries all that its report needs, so that any coordinator can make that.
const (
	seqVariable     = "PARALLEL_SEQ"
	resultsVariable = "JOBFAN_PARALLEL_RESULTS"
	// tagVariable holds a tag that a task's label cannot. The label is no part of its identity.
	tagVariable = "JOBFAN_PARALLEL_TAG"
	longestTag  = 180
)

// A Place says where the jobs run, by jobfan's own flags.
type Place struct {
	Config    executor.Config
	OnCluster bool
	// Name is that of the run, and Container the jobs' image.
	Name, Container string
	Warn            func(string)
}

// A Work is the jobs of a line whose inputs are open.
type Work struct {
	// Settings are those of jobfan's flags that depend on the place.
	Settings []options.Setting
	Report   *Report
	// Blocks, unless it is nil, is cut for the stdin of the tasks, which are then endless but for --tee.
	Blocks *blocks.Input

	*Line
	place Place
	plan  *compose.Plan
	shell shell
	slots int
	// cut names the files of --pipepart.
	cut []string
	// logged holds the jobs that the log has already.
	logged map[int]logged
	// scratch starts the name of each job's PARALLEL_TMP.
	scratch string
}

// Open opens the inputs. Close the work in the end.
func (l *Line) Open(place Place) (_ *Work, err error) {
	l.DryRun = l.DryRun || l.quoteOnly
	w := &Work{Line: l, place: place, Report: &Report{shape: l.shape, saved: record.Parallel{Options: l.kept, Gaps: l.skips()}}}
	if os.Getenv("PARALLEL_ENV") != "" {
		return nil, usage.Errorf("PARALLEL_ENV, which env_parallel sets, is not supported: use export and export -f, and call parallel itself")
	}
	if l.compress {
		place.Warn("--compress changes nothing: output waits in the run's directory as it is; --dir names a roomier disk for that")
	}
	if err := w.settle(); err != nil {
		return nil, err
	}
	// A named run's tasks must be the same wherever they run. The others would find programs elsewhere.
	direct := place.Name+place.Container+l.workDir+l.slotVariable == "" && !place.OnCluster && len(place.Config.Setup) == 0 && l.nice == 0
	if w.shell, err = findShell(direct); err != nil {
		return nil, err
	}
	if place.Container != "" { // the image has its own paths
		w.shell.path = filepath.Base(w.shell.path)
	}
	if l.skips() && l.jobLog != "" {
		if w.logged, err = readLog(strings.TrimPrefix(l.jobLog, "+"), l.retryFailed); err != nil {
			return nil, err
		}
	}
	words, setting := l.Words, compose.Setting{Stdin: os.Stdin, Slots: w.slots, Warn: place.Warn, Templates: []string{l.tagTemplate(), l.results, l.workDir}, Tagged: l.tag}
	setting.Fish = filepath.Base(w.shell.path) == "fish"
	if w.piping.part && w.piping.tee {
		w.cut, l.inputs.ArgFiles = l.inputs.ArgFiles, nil
	}
	if setting.Pipe, setting.Tee = l.piping.wanted() && !l.piping.tee, l.piping.tee; l.retryFailed {
		words, setting.Pipe = []string{"true"}, true
	}
	if w.plan, err = l.inputs.Open(words, setting); err != nil {
		return nil, err
	}
	if err := w.openBlocks(); err != nil {
		w.Close()
		return nil, err
	}
	for _, column := range w.plan.Headings() {
		w.Report.saved.Columns = append(w.Report.saved.Columns, record.Text(column))
	}
	if l.halt.percent && l.retryFailed {
		w.Report.score.total = len(failedIn(w.logged))
	} else if l.halt.percent {
		if w.Report.score.total, err = w.plan.Count(); err != nil {
			w.Close()
			return nil, err
		}
		for seq := range w.Report.score.total {
			if w.isLogged(seq + 1) {
				w.Report.score.total--
			}
		}
	}
	w.scratch = filepath.Join(cmp.Or(l.tmpDir, os.TempDir()), "par"+rand.Text()[:8])
	if place.Name != "" { // the same each time, as it is part of a task's identity
		dir, _ := record.WorkDir() // without it, the run will not open
		w.scratch = filepath.Join(cmp.Or(l.tmpDir, "/tmp"), fmt.Sprintf("par%.8x", sha256.Sum256(fmt.Append(nil, os.Getuid(), dir, place.Name))))
	}
	l.export()
	return w, nil
}

// settle works out how many jobs run at once.
func (w *Work) settle() error {
	set := func(name string, n int) {
		w.Settings = append(w.Settings, options.Setting{Name: name, Text: strconv.Itoa(n), Origin: "--" + name})
	}
	if w.place.Config.Grace == 0 { // enough for >(gzip) to finish, and no long wait for a job that ignores TERM
		set("grace", 2)
	}
	if h := w.halt; h.counted == "fail" && !h.percent && w.place.OnCluster { // workers count for themselves, and so stop sooner
		set("max-failures", int(min(h.amount, 1<<30)))
	}
	if w.piping.tee && !w.place.OnCluster {
		w.jobs = cmp.Or(w.jobs, "0")
	}
	cpus := machine.CPUs()
	n, relative, err := slots(cmp.Or(w.jobs, "100%"), cpus)
	if err != nil {
		text, fileErr := readSmall(w.jobs)
		if fileErr == nil {
			n, relative, err = slots(strings.TrimSpace(text), cpus)
		}
		if err != nil {
			return usage.Errorf("--jobs: %w", err)
		}
		w.place.Warn("the file " + w.jobs + " is read only once; to change the number of jobs later, use jobfan set --jobs")
	}
	switch w.slots = n; {
	case w.place.OnCluster && relative:
		if w.slots = cmp.Or(w.place.Config.Pack, cpus); w.jobs != "" {
			w.place.Warn("--jobs " + w.jobs + " goes by this machine's CPUs, so it sets no limit on Slurm; a plain number does")
		}
	case w.jobs != "":
		set("jobs", n)
	}
	if w.slots == 0 {
		w.slots = 1 << 20
	}
	return nil
}

// export sets the variables that are the same for all jobs. They inherit them, so that none is part of a task's identity.
func (s *shape) export() {
	for _, pair := range [][2]string{
		{"PARALLEL_PID", strconv.Itoa(os.Getpid())}, {"PARALLEL_SSHLOGIN", ":"}, {"PARALLEL_SSHHOST", ":"}, {"TMPDIR", cmp.Or(s.tmpDir, os.TempDir())},
	} {
		_ = os.Setenv(pair[0], pair[1]) // it fails only for a NUL, which no argument holds
	}
}

// tagTemplate returns --tagstring with \t and octal codes as the bytes that they stand for.
func (s *shape) tagTemplate() string {
	var b strings.Builder
	for rest := s.tagString; rest != ""; {
		c, size := rest[0], 1
		if strings.HasPrefix(rest, `\t`) {
			c, size = '\t', 2
		} else if strings.HasPrefix(rest, `\n`) {
			c, size = '\n', 2
		} else if c == '\\' {
			for _, length := range []int{2, 4} {
				if n, err := strconv.ParseUint(rest[1:min(length, len(rest))], 8, 8); err == nil && length <= len(rest) {
					c, size = byte(n), length
				}
			}
		}
		b.WriteByte(c)
		rest = rest[size:]
	}
	return b.String()
}

// Close closes the inputs.
func (w *Work) Close() { w.plan.Close() }

// ReadsStdin reports whether inputs come from there.
func (w *Work) ReadsStdin() bool { return w.plan.ReadsStdin() || w.Blocks != nil && !w.piping.part }

// Columns returns the names of the inputs, if they have any.
func (w *Work) Columns() []string { return w.plan.Columns() }

// Command returns the words before the inputs.
func (w *Work) Command() []string {
	if i := slices.IndexFunc(w.Words, func(word string) bool { return strings.HasPrefix(word, ":::") }); i >= 0 {
		return w.Words[:i]
	}
	return w.Words
}

// jobsToRun yields those that are to run.
func (w *Work) jobsToRun(yield func(compose.Job, error) bool) {
	if w.Blocks != nil && !w.piping.tee {
		w.rehearsedBlocks(yield)
		return
	} else if w.retryFailed {
		for _, seq := range failedIn(w.logged) {
			job := w.plan.Job(seq)
			if job.Text = w.logged[seq].command; !yield(job, nil) {
				return
			}
		}
		return
	}
	for job, err := range w.plan.Jobs() {
		if (err != nil || !w.skips() || !w.isDone(job)) && !yield(job, err) {
			return
		}
	}
}

// isLogged reports whether the log says to leave a job out.
func (w *Work) isLogged(seq int) bool {
	before, ran := w.logged[seq]
	return ran && (!before.failed || !w.resumeFailed)
}

func (w *Work) isDone(job compose.Job) bool {
	if _, ran := w.logged[job.Seq]; ran || w.results == "" || tableOf(w.results) != nil {
		return w.isLogged(job.Seq)
	}
	_, err := os.Stat(resultFiles(w.resultsOf(job)).stdout)
	return err == nil
}

// Tasks yields a task for each job, as the inputs come.
func (w *Work) Tasks() iter.Seq2[executor.Task, error] {
	if w.Blocks != nil && !w.piping.tee {
		return w.blockTasks
	}
	return func(yield func(executor.Task, error) bool) {
		warned := false
		for job, err := range w.jobsToRun {
			var t executor.Task
			if err == nil {
				t = w.task(job)
			}
			if warning := input.BackgroundWarning(job.Text); warning != "" && !warned {
				warned = true
				w.place.Warn(warning)
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

func (w *Work) task(job compose.Job) executor.Task {
	t := executor.Task{Args: w.shell.args(job.Text), Labels: job.Inputs, Container: w.place.Container}
	// Under a name, an input that moves in the list stays the same task, unless its command asks for its place.
	seq := strconv.Itoa(job.Seq)
	if w.place.Name != "" && !w.skips() && !strings.Contains(job.Text, seqVariable) {
		seq = latebound.Number
	}
	t.Env = []string{seqVariable + "=" + seq, "PARALLEL_JOBSLOT=" + latebound.Slot, "PARALLEL_TMP=" + w.scratch + "." + latebound.Number}
	if w.slotVariable != "" {
		t.Args = append([]string{w.shell.wrapper(), "-c", `export "$0=$((PARALLEL_JOBSLOT - 1))" && exec "$@"`, w.slotVariable}, t.Args...)
	}
	if w.nice != 0 {
		t.Args = append([]string{"nice", "-n", strconv.Itoa(w.nice - w.niceness())}, t.Args...)
	}
	if w.tagString != "" {
		if t.Label = job.Expand(w.tagTemplate(), false); len(t.Label) > longestTag || t.Label == "" || strings.Contains(t.Label, latebound.Slot) {
			t.Env = append(t.Env, tagVariable+"="+t.Label)
		}
	}
	if w.piping.tee && w.tagString == "" { // or all would be called by their one block
		t.Label = job.Tag()
	} else if w.piping.dealt && w.tagString == "" { // its bytes are no one stretch of the input
		t.Label = "part " + strconv.Itoa(job.Seq)
	}
	if w.results != "" && tableOf(w.results) == nil {
		t.Env = append(t.Env, resultsVariable+"="+w.resultsOf(job))
	}
	if w.workDir != "" && !w.DryRun {
		if t.Dir = job.Expand(w.workDir, false); strings.Contains(t.Dir, latebound.Slot) {
			t.Args, t.Dir = append([]string{w.shell.wrapper(), "-c", `mkdir -p -- "$0" && CDPATH= cd -- "$0" && exec "$@"`, t.Dir}, t.Args...), ""
		} else if t.Dir != "" {
			_ = os.MkdirAll(t.Dir, 0o777) // or else this job alone fails, and says why
		}
	}
	return t
}

// niceness returns what nice(1) adds to. A named run's tasks must not depend on it.
func (w *Work) niceness() int {
	n, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil || w.place.OnCluster || w.place.Name != "" {
		return 0
	} else if runtime.GOOS == "linux" {
		return 20 - n
	}
	return n
}

// Rehearse prints the commands of a dry run.
func (w *Work) Rehearse(out io.Writer) error {
	for job, err := range w.jobsToRun {
		if err != nil {
			return err
		}
		t, slot := w.task(job), (job.Seq-1)%w.slots+1
		t.Env, t.Label = latebound.FillAll(t.Env, job.Seq, slot), latebound.Fill(t.Label, job.Seq, slot)
		text := latebound.Fill(job.Text, job.Seq, slot)
		if w.quoteOnly {
			if len(w.Command()) == 0 {
				text = strings.Join(job.Inputs, " ")
			}
			text = w.plan.Job(0, text).Expand("{}", true)
		}
		if _, err := io.WriteString(&tagger{to: out, tag: w.tagOf(t)}, text+"\n"); err != nil {
			return err
		}
	}
	return nil
}

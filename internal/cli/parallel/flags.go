package parallel

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/text/options"
)

func do(names, help string, act func()) compose.Flag {
	return compose.Flag{Names: strings.Fields(names), Help: help, Set: func(string) error { act(); return nil }}
}

func on(names, help string, field *bool) compose.Flag {
	return do(names, help, func() { *field = true })
}

func with(names, value, help string, set func(string) error) compose.Flag {
	return compose.Flag{Names: strings.Fields(names), Takes: compose.Text, Value: value, Help: help, Set: set}
}

func text(names, value, help string, field *string) compose.Flag {
	return with(names, value, help, func(v string) error { *field = v; return nil })
}

func (s *shape) flags() []compose.Flag {
	return []compose.Flag{
		on("keep-order keeporder k", "print in the order of the input", &s.keepOrder),
		do("no-keep-order nokeeporder nok no-k", "undo an earlier -k", func() { s.keepOrder = false }),
		do("group", "print a job's output when it ends (default)", func() { s.buffering = grouped }),
		do("line-buffer line-buffered linebuffer linebuffered lb", "print whole lines as they come", func() { s.buffering = byLine }),
		do("ungroup u", "print output as it comes", func() { s.buffering = unbuffered }),
		on("tag", "start each line with the job's inputs and a tab", &s.tag),
		text("tagstring tag-string", "TEXT", "start each line with TEXT, filled in, and a tab", &s.tagString),
		on("v", "print each command before its output", &s.verbose),
		do("silent", "undo an earlier -v", func() { s.verbose = false }),
		on("verbose t", "print each command to stderr", &s.trace),
		on("files output-as-files outputasfiles", "put each job's stdout into a file, and print its name", &s.files),
		text("tmpdir tempdir", "DIR", "the DIR for those files, and the jobs' TMPDIR", &s.tmpDir),
		text("joblog jl", "FILE", "write a line for each job to FILE; +FILE appends", &s.jobLog),
		text("results result res", "PATH", "keep the output under PATH, or in a .csv, .tsv or .json file", &s.results),
		with("halt halt-on-error haltonerror", "WHEN", "stop early, as in now,fail=1 or soon,success=20%", s.halt.set),
	}
}

func (l *Line) set(name, text, origin string) error {
	l.Settings = append(l.Settings, options.Setting{Name: name, Text: text, Origin: origin})
	return nil
}

func (l *Line) flags() []compose.Flag {
	nothing := func() {}
	cpus := func() { l.Answer = strconv.Itoa(machine.CPUs()) }
	lasting := func(name string) func(string) error {
		return func(v string) error {
			d, err := duration(v)
			if err != nil {
				return err
			}
			return l.set(name, d.String(), "--"+name)
		}
	}
	return []compose.Flag{
		text("jobs j max-procs maxprocs P", "N", "run N jobs at once: 0 for all, +N, -N or N% of the CPUs, or a file with one of these", &l.jobs),
		with("delay", "TIME", "least TIME between two starts", lasting("delay")),
		with("timeout", "TIME", "stop a job after this TIME, such as 90 or 1h30m", lasting("timeout")),
		with("termseq term-seq", "LIST", "milliseconds from TERM to KILL, as in TERM,5000,KILL,25", l.setTermSeq),
		with("retries", "N", "try a job up to N times in all", func(v string) error {
			n, err := strconv.Atoi(v)
			if err != nil || n < 1 {
				return errors.New("want the number of tries in all, 1 or more")
			}
			return l.set("retries", strconv.Itoa(n-1), "--retries")
		}),
		with("load", "N", "start no job while the load is N or more, or N% of the CPUs", func(v string) error {
			if v != "" && (v[0] == '+' || v[0] == '-') {
				if n, err := strconv.Atoi(v); err == nil {
					v = strconv.Itoa(max(1, machine.CPUs()+n))
				}
			}
			return l.set("load", v, "--load")
		}),
		with("memfree", "SIZE", "start no job while less memory is free; 1G is 2^30, and 1g 10^9", func(v string) error {
			n, ok := size(v)
			if !ok {
				return errors.New("want a size such as 500M or 4G")
			}
			return l.set("memfree", fmt.Sprintf("%.0fB", n), "--memfree")
		}),
		with("nice", "N", "run the jobs with this niceness", func(v string) (err error) {
			if l.nice, err = strconv.Atoi(v); err != nil {
				return errors.New("want a whole number, such as 10")
			}
			return nil
		}),
		with("workdir work-dir wd", "DIR", "run each job in DIR, which is filled in and made", func(v string) error {
			if l.workDir = v; v == "..." {
				return errors.New("a directory that is removed again is not supported: name one, as in --workdir work/{#}")
			}
			return nil
		}),
		with("env", "NAME", "changes nothing: jobs get all exported variables and functions, on Slurm too", func(v string) error {
			if slices.Contains(strings.Split(v, ","), "_") {
				return errors.New("_ is not supported, as there is no --record-env: leave it out, and use export and export -f")
			}
			return nil
		}),
		on("compress", "changes nothing, and says so: output waits in the run's directory as it is", &l.compress),
		text("process-slot-var processslotvar", "NAME", "give each job its slot, from 0, in this variable", &l.slotVariable),
		on("resume", "leave out the jobs that --joblog or --results has", &l.resume),
		on("resume-failed resumefailed", "leave out the jobs that succeeded, by --joblog", &l.resumeFailed),
		on("retry-failed retryfailed", "run the commands that failed, as --joblog has them", &l.retryFailed),
		on("dry-run dryrun dr", "print the commands; run nothing", &l.DryRun),
		on("shellquote shell-quote shell_quote", "print the commands, quoted for a shell; run nothing", &l.quoteOnly),
		on("bar", "show progress", &l.Progress), on("progress", "the same", &l.Progress), on("eta", "the same", &l.Progress),
		with("profile J", "NAME", "take options from ~/.parallel/NAME in place of ~/.parallel/config", func(string) error { return nil }),
		do("plain", "take no options from files or $PARALLEL", nothing),
		do("will-cite willcite nn nonotice no-notice", "changes nothing: there is no notice", nothing),
		do("gnu", "changes nothing", nothing),
		do("citation bibtex", "say that this is not GNU parallel", func() { l.Answer = "This is jobfan, not GNU parallel. It asks for no citation." }),
		do("number-of-threads numberofthreads", "print the number of usable CPUs", cpus),
		do("number-of-cores numberofcores", "the same", cpus),
		with("minversion min-version", "DATE", "fail if GNU parallel's options of that DATE are too new", func(v string) error {
			n, err := strconv.Atoi(v)
			if err != nil {
				return fmt.Errorf("want a release's date, such as %d", Level)
			}
			if l.Answer = strconv.Itoa(Level); n > Level {
				l.AnswerStatus = ExitError
			}
			return nil
		}),
		on("version V", "print the version", &l.Version),
		on("help h", "", &l.Help),
	}
}

// overriding returns -s, which is --max-chars before a number, and before a name jobfan's strategy.
func (l *Line) overriding() []compose.Flag {
	return []compose.Flag{with("s", "", "", func(v string) error {
		if v != "" && (v[0] < '0' || v[0] > '9') {
			return l.set("distribution-strategy", v, "-s")
		}
		return byName(l.inputs.Flags())["max-chars"].Set(v)
	})}
}

// ownFlags returns jobfan's flags, under their long names.
func (l *Line) ownFlags(own *options.Table) (flags []compose.Flag) {
	for _, section := range own.Sections() {
		for _, e := range section.Entries {
			name := strings.TrimPrefix(e.Long, "--")
			f := with(name+" "+strings.ReplaceAll(name, "-", "_"), e.Value, e.Text, func(v string) error { return l.set(name, v, e.Long) })
			if e.Value == "" {
				f.Takes, f.Set = compose.Nothing, func(string) error { return l.set(name, "true", e.Long) }
			}
			flags = append(flags, f)
		}
	}
	return flags
}

// Describe adds the options to fs, for help and completion alone, and returns their groups.
func Describe(fs *flag.FlagSet) (groups []options.Group) {
	l := &Line{}
	for i, flags := range [][]compose.Flag{l.inputs.Flags(), l.piping.flags(), l.shape.flags(), l.flags()} {
		g := options.Group{Title: []string{"Inputs and commands", "Blocks on stdin", "Output and logs", "Running"}[i]}
		for _, f := range slices.DeleteFunc(flags, func(f compose.Flag) bool { return f.Help == "" }) {
			main := f.Names[0]
			fs.Var(&described{f}, main, f.Help)
			for _, name := range f.Names[1:] {
				if name != "s" && len(name) == 1 {
					options.Alias(fs, name, main)
					break
				}
			}
			g.Names += " " + main
		}
		groups = append(groups, g)
	}
	return groups
}

type described struct{ flag compose.Flag }

func (d *described) Set(string) error  { return errors.ErrUnsupported }
func (d *described) String() string    { return "" }
func (d *described) IsBoolFlag() bool  { return d.flag.Takes != compose.Text }
func (d *described) ValueName() string { return d.flag.Value }

func (l *Line) setTermSeq(list string) error {
	var grace time.Duration
	for steps := strings.Split(list, ","); len(steps) > 0; steps = steps[2:] {
		if steps[0] == "KILL" && grace > 0 {
			break
		}
		ms, ok := 0.0, false
		if steps[0] == "TERM" && len(steps) > 2 {
			ms, ok = number(steps[1])
		}
		if !ok {
			return errors.New("jobs get TERM and then KILL, so only the time between can be set, as in TERM,5000,KILL,25")
		}
		grace += time.Duration(max(ms, 1) * float64(time.Millisecond))
	}
	return l.set("grace", grace.String(), "--termseq")
}

// number reads digits, with or without a point.
func number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && strings.Trim(text, "0123456789.") == "" && n < 1e15
}

// size reads a number of bytes, where 1K is 1024 and 1k 1000.
func size(v string) (float64, bool) {
	digits := strings.TrimRight(v, "kmgtKMGTi")
	n, ok := number(digits)
	if unit := v[len(digits):]; unit != "" {
		base := 1024.0
		if len(unit) == 1 && unit[0] >= 'a' {
			base = 1000
		}
		power := strings.Index("KMGT", strings.ToUpper(unit[:1])) + 1
		n, ok = n*math.Pow(base, float64(power)), ok && power > 0 && strings.TrimSuffix(unit[1:], "i") == ""
	}
	return n, ok
}

// duration reads seconds, or a sum such as 1d3.5h.
func duration(text string) (time.Duration, error) {
	var seconds float64
	for rest := strings.ToLower(text); ; {
		digits, unit := rest, 1.0
		if i := strings.IndexAny(rest, "smhd"); i >= 0 {
			digits, unit, rest = rest[:i], []float64{1, 60, 3600, 86400}[strings.IndexByte("smhd", rest[i])], rest[i+1:]
		} else {
			rest = ""
		}
		n, ok := number(digits)
		if seconds += n * unit; !ok || seconds > 1e9 {
			return 0, fmt.Errorf("want a time such as 0.5, 90s or 1h30m, not %q; times that adapt to the jobs, with %% or auto, are not supported", text)
		} else if rest == "" {
			return time.Duration(seconds * float64(time.Second)), nil
		}
	}
}

// slots reads the value of -j, where 0 is no limit. relative says that it follows from the CPUs.
func slots(text string, cpus int) (n int, relative bool, err error) {
	digits, percent := strings.CutSuffix(text, "%")
	signed := strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-")
	whole, notWhole := strconv.ParseInt(digits, 10, 32)
	switch share, ok := number(digits); {
	case percent && ok:
		return max(1, int(min(math.Ceil(share*float64(cpus)/100), math.MaxInt32))), true, nil
	case percent || notWhole != nil:
		return 0, false, fmt.Errorf("%q is no number of jobs: want N, +N, -N, N%% or a file that holds one", text)
	case signed:
		return max(1, cpus+int(whole)), true, nil
	}
	return int(whole), false, nil
}

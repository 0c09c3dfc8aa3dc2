package parallel

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
	"github.com/jobfan/jobfan/internal/input/blocks"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// mostHands bounds the jobs of --round-robin, for each of which a file is open.
const mostHands = 1000

// piping holds the options that cut the input into blocks.
type piping struct {
	pipe, part, cat, fifo, bare, tee, regexp, dealt bool
	// size is in bytes. If it is negative, it counts the blocks for each slot.
	size       int64
	start, end *string
}

func (p *piping) wanted() bool { return p.pipe || p.part || p.cat || p.fifo }

func (p *piping) flags() []compose.Flag {
	separator := func(field **string) func(string) error {
		return func(v string) error { *field = &v; return nil }
	}
	return []compose.Flag{
		on("pipe spreadstdin", "cut stdin into blocks of records, each for one job's stdin; -N counts records, and -L their lines", &p.pipe),
		on("pipepart pipe-part", "the same, for the files of -a", &p.part),
		with("block block-size blocksize", "SIZE", "the SIZE of a block (default 1M); with --pipepart, -N is N blocks for each slot", func(v string) error {
			digits, negative := strings.CutPrefix(v, "-")
			n, ok := size(digits)
			if p.size = int64(n); !ok || n < 1 || n > 1<<60 {
				return errors.New("want a size such as 500k, 10M or 1G")
			} else if negative {
				p.size = -p.size
			}
			return nil
		}),
		with("recstart", "TEXT", "a record starts with TEXT", separator(&p.start)),
		with("recend", "TEXT", "a record ends with TEXT (default: a newline, unless there is --recstart)", separator(&p.end)),
		on("regexp regex", "those two are regular expressions", &p.regexp),
		on("remove-rec-sep removerecsep rrs", "remove those texts from the blocks", &p.bare),
		on("round-robin roundrobin round", "give the blocks in turn to one job for each slot; they start once the input has ended", &p.dealt),
		on("tee", "with --pipe or --pipepart, give all of the input to a job for each input after :::", &p.tee),
		on("cat", "as --pipe, and {} is a file that holds the block", &p.cat),
		on("fifo", "as --pipe, and {} is a named pipe that gives the block", &p.fifo),
	}
}

// unescape reads the escapes in --recstart and --recend, unless those are regular expressions.
func (p *piping) unescape() error {
	for _, text := range []*string{p.start, p.end} {
		if text == nil || p.regexp {
			continue
		}
		if strings.Contains(strings.NewReplacer(`\\`, "", `\n`, "", `\t`, "", `\r`, "", `\0`, "").Replace(*text), `\`) || octalLike(*text) {
			return usage.Errorf(`in --recstart and --recend, only the escapes \n, \t, \r, \0 and \\ are supported: give the character itself, as with $'\x1e' in bash`)
		}
		*text = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00").Replace(*text)
	}
	return nil
}

// patterns reads the two as regular expressions.
func patterns(end, start string) (*blocks.Patterns, error) {
	texts := []string{end, start}
	for i, perl := range texts {
		var err error
		if texts[i], err = compose.Separator(perl); err != nil {
			return nil, usage.Errorf("%s is not supported with --regexp, as %v: write a plainer one", perl, err)
		}
	}
	return blocks.NewPatterns(texts[0], texts[1])
}

// octalLike reports whether digits follow a \0.
func octalLike(text string) bool {
	for _, rest := range strings.Split(text, `\0`)[1:] {
		if rest != "" && '0' <= rest[0] && rest[0] <= '9' {
			return true
		}
	}
	return false
}

// checkPiping refuses what GNU parallel ignores, or does by accident.
func (w *Work) checkPiping() error {
	p, in := w.piping, w.inputs
	switch counted := cmp.Or(in.MaxReplaceArgs, in.MaxArgs, in.MaxLines) != nil; {
	case !p.wanted() && p != piping{}:
		return usage.Errorf("--block, --recstart, --recend, --regexp, --rrs, --round-robin and --tee say how the input is cut into blocks: add --pipe, or leave them out")
	case !p.wanted():
	case p.dealt && (p.part || p.tee || p.bare):
		return usage.Errorf("--round-robin is not supported with --pipepart, --tee or --rrs: for one part of a file to each slot, use --pipepart --block -1")
	case p.dealt && w.slots > mostHands:
		return usage.Errorf("--round-robin is not supported with -j0, or more than %d jobs: give -j a lower number", mostHands)
	case p.tee && (p.cat || p.fifo || p.bare || w.retryFailed || !in.Plain()):
		return usage.Errorf("--tee is not supported with --cat, --fifo, --rrs, --header, --skip-first-line, --retry-failed or several inputs to a job: leave those out")
	case p.tee && w.plan.ReadsStdin():
		return usage.Errorf("--tee starts a job for each input: give them after ::: or ::::, as in: parallel --pipe --tee grep -c {} ::: a b")
	case p.tee && p.part && len(w.cut) != 1:
		return usage.Errorf("--pipepart --tee reads one file: give it with -a FILE, or pipe several in through cat, with --pipe")
	case p.tee:
	case len(w.Command()) == 0:
		return usage.Errorf("there is no command: give the one that is to read each block, as in: parallel --pipe wc -l")
	case p.cat && p.fifo:
		return usage.Errorf("--cat and --fifo both say what {} is: leave one out")
	case p.part && len(in.ArgFiles) == 0:
		return usage.Errorf("--pipepart cuts files: give each with -a FILE, or use --pipe")
	case p.part && (counted || p.bare):
		return usage.Errorf("-N, -n, -L, -l and --rrs are not supported with --pipepart: use --pipe < FILE")
	case p.regexp && (p.part || p.bare || in.MaxLines != nil):
		return usage.Errorf("--regexp is not supported with --pipepart, --rrs, -L or -l: use --pipe < FILE, and count records with -N")
	case p.regexp && !counted && p.size > blocks.MaxRecord:
		return usage.Errorf("--regexp holds a block in memory, so one of more than %d MiB is not supported: lower --block, or use -N", blocks.MaxRecord>>20)
	case !p.part && len(in.ArgFiles) > 0:
		return usage.Errorf("-a and :::: are not supported with --pipe: write < FILE, or use --pipepart")
	case !p.part && p.size < 0:
		return usage.Errorf("a negative --block goes by the size of a file: use --pipepart -a FILE, or give a size")
	case p.part && p.size <= 0 && w.jobs == "0":
		return usage.Errorf("--pipepart takes the size of a block from the number of jobs, and -j0 sets none: add --block SIZE")
	case in.MaxLines != nil && (p.start != nil || p.end != nil && *p.end != "\n"):
		return usage.Errorf("-L and -l are not supported with --recstart or --recend: count those records with -N")
	case counted && p.end != nil && *p.end == "" && (p.start == nil || *p.start == ""):
		return usage.Errorf("with an empty --recend there are no records to count: use --block SIZE")
	case in.CSV || in.Shuffle || in.NoEmpty:
		return usage.Errorf("--csv, --shuf and -r are not supported with blocks, which know no quotes and all run in turn: leave them out, or prepare the input with shuf or grep")
	case in.SkipFirstLine:
		return usage.Errorf("--skip-first-line is not supported with blocks: pipe the input in through tail -n +2")
	case w.retryFailed:
		return usage.Errorf("--retry-failed is not supported with blocks, which the log does not hold: give the same input, with --resume-failed")
	case w.halt.percent:
		return usage.Errorf("the number of blocks is not known in advance, so --halt cannot take a percentage: give a number")
	}
	return nil
}

// openBlocks follows the opening of the plan, which finds the files after ::::.
func (w *Work) openBlocks() (err error) {
	if err := cmp.Or(w.piping.unescape(), w.checkPiping()); err != nil || !w.piping.wanted() {
		return err
	}
	p, in := w.piping, w.inputs
	rule, paths := blocks.Rule{Size: cmp.Or(p.size, 1<<20), Fit: blocks.Growing, Bare: p.bare}, []string{"-"}
	rule.Records, rule.Lines = *cmp.Or(in.MaxReplaceArgs, in.MaxArgs, new(0)), *cmp.Or(in.MaxLines, new(0))
	if p.start != nil {
		rule.Start, rule.End = *p.start, *cmp.Or(p.end, new(""))
	} else {
		rule.End = *cmp.Or(p.end, new("\n"))
	}
	if p.regexp && rule.End+rule.Start != "" {
		if rule.Patterns, err = patterns(rule.End, rule.Start); err != nil {
			return err
		}
		rule.End, rule.Start = "", ""
	}
	if rule.Header, rule.HeaderPattern, err = header(*cmp.Or(in.Header, new(""))); err != nil {
		return err
	}
	if p.part {
		if !p.tee {
			w.cut = in.ArgFiles
		}
		var size int64
		paths, rule.Fit = nil, blocks.Beyond
		for i, path := range w.cut {
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() {
				return usage.Errorf("--pipepart needs a regular file, and %s is none: check its name, or use --pipe < FILE", path)
			}
			if size += info.Size(); info.Size() > 0 || size == 0 && i == len(w.cut)-1 {
				paths = append(paths, path)
			}
		}
		if p.size <= 0 {
			rule.Size = size/int64(w.slots)/-cmp.Or(p.size, -10) + 1
		}
	}
	if p.tee {
		rule = blocks.Whole()
	} else if p.dealt {
		rule.Hands = w.slots
	}
	if w.Blocks, err = blocks.Open(paths[0], os.Stdin, rule); err == nil {
		w.Blocks.Then(paths[1:])
	}
	w.Report.saved.InPlace = p.part || p.tee
	return err
}

// header reads --header as a number of lines, or else as a regular expression.
func header(text string) (int, *regexp.Regexp, error) {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return int(n), nil, nil
	}
	const line = `.*\n`
	switch lines := strings.ReplaceAll(text, `.*?\n`, line); {
	case text == ":":
		return 1, nil, nil
	case strings.ReplaceAll(lines, line, "") == "":
		return len(lines) / len(line), nil, nil
	}
	pattern, err := compose.AtStart(text)
	if err != nil {
		err = usage.Errorf("--header %s is not supported, as %v: write a plainer one, or give its number of lines, as in --header 2", text, err)
	}
	return 0, pattern, err
}

const blockVariable = "$PARALLEL_TMP"

// blockJob returns the job for a block.
func (w *Work) blockJob(seq int) compose.Job {
	if !w.piping.cat && !w.piping.fifo {
		return w.plan.Job(seq)
	}
	const unquoted = "theFileOfTheBlock7Qx" // the variable itself would be quoted, as an input is
	job := w.plan.Job(seq, unquoted)
	job.Text, job.Inputs = strings.ReplaceAll(job.Text, unquoted, blockVariable), []string{blockVariable}
	return job
}

// blockTasks yields tasks without end. That of a job which is left out is empty.
func (w *Work) blockTasks(yield func(executor.Task, error) bool) {
	// The file is made where the job runs, and removed however that ends.
	const inFile = `dir=$(mktemp -d) || exit; trap 'rm -rf "$dir"' EXIT; trap 'exit 143' TERM; export PARALLEL_TMP=$dir/block; `
	for seq := 1; ; seq++ {
		var t executor.Task
		if job := w.blockJob(seq); !w.skips() || !w.isDone(job) {
			if t = w.task(job); w.piping.cat {
				t.Args = append([]string{w.shell.wrapper(), "-c", inFile + `cat > "$PARALLEL_TMP" && "$@"`, "sh"}, t.Args...)
			} else if w.piping.fifo {
				t.Args = append([]string{w.shell.wrapper(), "-c", inFile + `mkfifo "$PARALLEL_TMP" || exit; exec 3<&0 < /dev/null; ` +
					`(exec > /dev/null 2>&1; exec cat <&3 > "$PARALLEL_TMP") & "$@" 3<&-`, "sh"}, t.Args...)
			}
		}
		if !yield(t, nil) {
			return
		}
	}
}

// rehearsedBlocks yields the jobs of a dry run, which reads the input to count them.
func (w *Work) rehearsedBlocks(yield func(compose.Job, error) bool) {
	for seq := 1; ; seq++ {
		if more, err := w.Blocks.Skip(); err != nil {
			yield(compose.Job{}, err)
			return
		} else if !more {
			return
		}
		if job := w.blockJob(seq); (!w.skips() || !w.isDone(job)) && !yield(job, nil) {
			return
		}
	}
}

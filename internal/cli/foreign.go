package cli

import (
	"strings"

	"github.com/jobfan/jobfan/internal/resource"
)

// foreignFlags has a line for each habit from GNU parallel or xargs: its spellings, and what run has for it, if anything.
const foreignFlags = `
--arg-file --argfile: use -a FILE
-P --max-procs: use -j N
-I -i --replace: write {} where the input goes
-N -L -l --max-lines --max-replace-args: use -n N
-X -m --xargs --max-chars -x --exit --show-limits: -n max fills each command line
-r --no-run-if-empty: empty input runs nothing anyway
-q --quote: without --shell, each word reaches the command as it is
-d --delimiter: inputs end at a line's end, or with -0 at NUL
-C --colsep --csv: use --table FILE, which finds the separator itself, and with --no-header for {1} and {2}
--header --skip-first-line: use --table FILE, whose columns are placeholders
--link --xapply: :::+ pairs two lists
--halt --halt-on-error: use --fail-fast or --max-failures N
--joblog --jl: every run is recorded; see jobfan status --tasks
--results --result --res --files: every run is recorded; see jobfan logs
--resume --resume-failed --retry-failed: use --name NAME, or jobfan resume
-u --ungroup --line-buffer --linebuffer --line-buffered --lb: use --stream
--group: a task's output is printed whole anyway
--keeporder: use -k
--tagstring --tag-string --ctag: use --tag, with --label TEXT
--workdir --work-dir --wd: use --chdir DIR
--tmpdir --tempdir: output waits in the run's directory, under --dir DIR
--bar --eta --progress: a terminal gets a progress bar without asking
-t -v --dryrun: --dry-run prints the commands
--nice: use --setup 'renice -n 10 $$'
--noswap --memsuspend: use --memfree SIZE
--termseq --term-seq: use --grace TIME
--process-slot-var: use JOBFAN_SLOT, or {%}
--pipepart --pipe-part --spreadstdin: use --pipe --input FILE, which does not copy the file
--block-size: use --pipe with --block SIZE
--will-cite --no-notice: leave it out
-S --sshlogin --sshloginfile --slf --transfer --return --trc --onall --nonall: other hosts are reached only through Slurm, with -s slurm
--plus --trim --shuf --arg-sep --arg-file-sep -E -e --eof --recstart --recend --round-robin --roundrobin --cat --fifo --tee --rpl -p --interactive --tty:
`

// foreignCure returns what to do about a flag that run lacks, if sbatch, GNU parallel or xargs has it, and otherwise "".
func foreignCure(flag string) string {
	if cure := resource.CureForFlag(flag); cure != "" {
		return cure
	}
	for line := range strings.Lines(foreignFlags) {
		spellings, cure, _ := strings.Cut(strings.TrimSpace(line), ":")
		for spelling := range strings.FieldsSeq(spellings) {
			if value, starts := strings.CutPrefix(flag, spelling); !starts || value != "" && (len(spelling) > 2 || isWord(value)) {
				continue
			}
			const other = "jobfan parallel reads GNU parallel's command line"
			if cure == "" {
				return other
			}
			return strings.TrimSpace(cure) + "\n" + other
		}
	}
	return ""
}

// isWord tells a slip such as -verbos from a value that is joined to a letter, as in -P4.
func isWord(text string) bool {
	return len(text) > 2 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz-") == ""
}

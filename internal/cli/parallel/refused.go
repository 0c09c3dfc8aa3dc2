package parallel

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jobfan/jobfan/internal/cli/parallel/compose"
)

var errUnsupported = errors.New("is not supported")

// refused returns the options that have no meaning here, each with what to do instead.
// All are listed, so that an abbreviation is ambiguous where it is so for GNU parallel.
func refused() (flags []compose.Flag) {
	for _, kind := range [][2]string{
		{
			"sshlogin S,sshloginfile slf,ssh,sshdelay ssh-delay,controlmaster M,onall,nonall,filter-hosts filterhosts filter-host," +
				"hostgroups hgrp hostgrp hostgroup,transfer,transferfile transfer-file transfer-files transferfiles tf,return,trc,cleanup," +
				"basefile bf,rsync-opts rsyncopts",
			"jobfan reaches other hosts through Slurm and a shared file system, so use -s slurm --job-resources mem=1G",
		},
		{"sql,sqlmaster sql-master,sqlworker sql-worker,sqlandworker sql-and-worker", "every run is recorded, so see jobfan results, or use --results FILE.csv"},
		{
			"semaphore,semaphorename semaphore-name id,semaphoretimeout semaphore-timeout st,fg,bg,wait",
			"there is no semaphore, so print the commands in your loop, and pipe that into parallel -j N",
		},
		{"tmux,tmuxpane tmux-pane,latest-line latestline ll", "watch the jobs with jobfan top"},
		{"tty,open-tty o,interactive p", "jobs have no terminal, so look at them with --dry-run first, or use xargs -o or -p"},
		{
			"color colour,ctag,ctagstring ctag-string,color-failed colour-failed colorfailed colourfailed color-fail colour-fail colorfail colourfail cf",
			"use --tag or --tagstring; failures are summed up at the end",
		},
		{
			"compress-program use-compress-program usecompressprogram compressprogram," +
				"decompress-program use-decompress-program usedecompressprogram decompressprogram",
			"output waits in the run's directory, so leave it out, and name a roomy disk with --dir",
		},
		{"limit,noswap,memsuspend", "hold starts back with --load or --memfree, or use jobfan pause"},
		{"template tmpl", "let the command write the file, as with sed"},
		{"record-env recordenv,session", "jobs get all exported variables and functions, so use export and export -f"},
		{
			"number-of-cpus numberofcpus,number-of-sockets numberofsockets,use-sockets-instead-of-threads usesocketsinsteadofthreads," +
				"use-cores-instead-of-threads usecoresinsteadofthreads,use-cpus-instead-of-cores usecpusinsteadofcores",
			"jobfan counts only the usable CPUs, so take the number from lscpu, and give it to -j",
		},
		{"max-line-length-allowed maxlinelengthallowed,show-limits showlimits", "a job's text may have 131,071 bytes on Linux; -s N sets less"},
		{"shebang hashbang,shebang-wrap", "make it the first option of a script's #! line, right after the program's path"},
		{"embed", "call parallel from a shell script"},
		{"shell-completion shellcompletion", "use jobfan completion"},
		{"bug,debug D,tollef,ctrl-c ctrlc,no-ctrl-c no-ctrlc noctrlc,g,B,F,H,T,U,W,Y", "leave it out"},
		{"shard,bin,group-by groupby", `write a file for each key, as with awk '{ print > $1 ".part" }', and give those as inputs`},
		{"block-timeout blocktimeout bt", "a block starts once it is full, so for a slow stream make it small, with -N"},
	} {
		refuse := func(string) error { return fmt.Errorf("%w: %s", errUnsupported, kind[1]) }
		for names := range strings.SplitSeq(kind[0], ",") {
			flags = append(flags, compose.Flag{Names: strings.Fields(names), Takes: compose.OptionalText, Set: refuse})
		}
	}
	return flags
}

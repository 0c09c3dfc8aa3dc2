package resource_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Each script is submitted as it is, and as the options that were read from it. Slurm must hold the same job twice.
func TestScriptsAreReadAsSbatchReadsThem(t *testing.T) {
	cluster := slurmtest.Shared(t)
	// These differ from job to job, or are jobfan's to set.
	ours := regexp.MustCompile(`\b(JobId|JobName|\w+Time|LastSchedEval|AllocNode:Sid|Command|Std\w+|Requeue|Priority|Reason|Scheduler)=\S*|Comment= `)
	show := func(args ...string) string {
		id := cluster.Run(t, "sbatch", append([]string{"--parsable", "--hold"}, args...)...)
		defer cluster.Run(t, "scancel", id)
		return strings.Join(strings.Fields(ours.ReplaceAllString(cluster.Run(t, "scontrol", "show", "job", id), "")), " ")
	}
	for _, header := range []string{
		"#SBATCH -p low\n#SBATCH -c2\n#SBATCH\t-t\t5 # minutes\n#SBATCH --mem 200M#no space\n##SBATCH --gres=gpu:1\n# SBATCH -N 2",
		"#SBATCH -N2 -n 4 --tasks-per-node=2 --mem-per-c=100mb --part low,main --time 1-\n#SBATCH-Oqnormal",
		"#SBATCH -t 5 -c 3 --comment=old\n\n  # later wins\n#SBATCH --time=0-1:30 -c 1 --comment=\n #SBATCH -c 4\nset -e\n#SBATCH -t 9",
		`#SBATCH --comment "a # b"'c, "d"'\#\\ -J name -o %x.out -e %x.err --requeue --open-mode append`,
		"#SBATCH --mail-type=BEGIN\n#SBATCH --mail-type end,REQUEUE\n#SBATCH --mail-type=NONE --mail-user nobody",
		"#SBATCH -s --exclusive=exclusive -k --contig --nice=5 -x n3 -w n[1-2]\n#SBATCH --time\n#SBATCH 1:02:03",
		"#SBATCH --exclusive -s --gres gpu:2 --gres=gpu:1 --signal B:USR1@90 --tmp=0 --kill-on-invalid-dep yes --switch 1@5",
		"#SBATCH -G 2 --cpus-per-gpu 2 --mem-per-gpu=1g -N1-2 --export ALL,a=b --propagate=STACK --time-min 2 -t -1",
	} {
		path := filepath.Join(t.TempDir(), "job.sh")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+header+"\ntrue\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		set, err := resource.Parse("@" + path)
		if err = errors.Join(err, set.Check()); err != nil {
			t.Errorf("%s\ngives %v", header, err)
		} else if want, got := show(path), show(append(set.Args(), "--wrap=true")...); got != want {
			t.Errorf("%s\nis the job\n%s\nbut %q is\n%s", header, want, set.Args(), got)
		}
	}
}

func TestScripts(t *testing.T) {
	for _, c := range []struct{ text, want, notice string }{
		{"#SBATCH -c 2\r\n  #SBATCH --cpus_per_task=3\r\n", "cpus-per-task=3", ""},
		{"#SBATCH --mem=1G\ntime=5\nexclusive", "exclusive,mem=1G,time=5", ""},
		{"#SBATCH --mem=1G\nexclusive,time=5", "exclusive,mem=1G,time=5", ""},
		{"#SBATCH --mem=1G,time=5", "mem=1G,time=5", ""},
		{"#SBATCH --mem = 1G\n#SBATCH exclusive", "exclusive,mem=1G", ""},
		{"#SBATCH --site-thing value --site-switch --res-x=1", "res-x=1,site-switch=true,site-thing=value", ""},
		{"#SBATCH -t 5\nx=1\n./run $x", "time=5", "its commands, from line 2 on, are not run"},
		{"#!/bin/sh\n#SBATCH -t5\n" + strings.Repeat("echo\n", 20_000) + "#SBATCH -c 2", "time=5", "only a comment, as for sbatch (line 20003)"},
		{"#SBATCH -a 1-9%2 -D /tmp -t5 -W", "time=5", "left out --chdir: use jobfan's --chdir"},
		{"#SBATCH -a 1-9%2 -t5\nalign ${SLURM_ARRAY_TASK_ID}", "time=5", "--range 1-9 --jobs 2 --env 'SLURM_ARRAY_TASK_ID={}'"},
		{"#SBATCH -n2 --gpus-per-task=1 --gres=gpu:1,tmp:5", "gpus-per-task=1,gres=tmp:5,ntasks=2", "left out the GPUs of --gres"},
		{"#SBATCH -G1 --gpus-per-node=a100", "gpus-per-node=a100:1", "left out the GPUs of --gpus="},
		{"#PBS -l nodes=2\n#SBATCH -t5", "time=5", "#PBS or #BSUB lines are not read"},
		{"mail-type=END,FAIL,REQUEUE,exclusive", `exclusive,mail-type="END,FAIL,REQUEUE"`, ""},
		{"acctg-freq=task=5,energy=9,export=HOME,WAIT", `acctg-freq="task=5,energy=9",export="HOME,WAIT"`, ""},
	} {
		set, notice, err := resource.ParseWithNotice(c.text)
		if err != nil || set.String() != c.want || !strings.Contains(notice, c.notice) || (notice == "") != (c.notice == "") {
			t.Errorf("%.80q gives %s, %q and %v; want %s and %q", c.text, set, notice, err, c.want, c.notice)
		}
	}
	for line, want := range map[string]string{
		"-t 5\n#SBATCH hetjob": "line 3: it is a heterogeneous job",
		"--cpus=2":             "--cpus-per-gpu or --cpus-per-task",
		"-t 5 minutes":         `"minutes" is neither an option nor a value`,
		"--comment 'open":      "the quote ' is not closed",
		"-Hz":                  `no option "-z"`,
		"--mem":                "--mem needs a value",
	} {
		if _, err := resource.Parse("#!/bin/sh\n#SBATCH " + line); !errors.Is(err, usage.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", line, err, want)
		}
	}
}

func TestAnySpellingOfADirectiveIsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[a-e#"'\\=,-]([a-e #"'\\=,-]{0,6}[a-e])?`).Draw(t, "value")
		quote := rapid.SampledFrom([]string{`"`, `'`}).Draw(t, "quote")
		option := rapid.SampledFrom([]string{"-C", "-C ", "-HC\t", "--constraint=", "--constr ", "-Cold --constraint "}).Draw(t, "option")
		ending := rapid.SampledFrom([]string{"", "#c", " # -C d", "\r\n", "\nrun\n#SBATCH -C d"}).Draw(t, "ending")
		escaped := strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(value)
		set, err := resource.Parse("#!/bin/sh\n#SBATCH --hold " + option + quote + escaped + quote + ending)
		if want := (resource.Set{"hold": "", "constraint": value}); err != nil || !maps.Equal(set, want) {
			t.Fatalf("got %v and %v, want %v", set, err, want)
		}
	})
}

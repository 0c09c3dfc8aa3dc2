#!/usr/bin/env bash
# Times jobfan beside its peers in one run, and prints a Markdown table.
# Each figure is the median of interleaved repeats, with jobfan's record on.
#
# Usage: scripts/bench.sh [ROW...]     rows: spawn single output calls python resume graph slurm million scale
# REPEATS=N sets the repeats (default 5). All rows take about 20 minutes.
# It needs GNU time, GNU parallel, make, ninja, Python 3.11 or later, and micromamba for rush and submitit.
# The slurm row starts a cluster of its own; see slurm-cluster.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

repeats=${REPEATS:-5}
export LC_ALL=C # or /bin/true spends much of its time loading a locale
work=$(mktemp -d /tmp/jobfan.XXXXXX) # short, as it may hold sockets
peers=${XDG_CACHE_HOME:-$HOME/.cache}/jobfan-ci/peers
trap 'scripts/slurm-cluster.sh down "$work/cluster"; rm -rf "$work"' EXIT
export JOBFAN_DIR=$work/runs PARALLEL_HOME=$work/parallel PATH=$work/bin:$PATH

for tool in /usr/bin/time parallel make ninja python3 micromamba; do
	command -v "$tool" >/dev/null || { echo "bench.sh: $tool is missing; on Debian: apt-get install time parallel make ninja-build" >&2; exit 2; }
done
[[ -x $peers/bin/rush ]] || micromamba create -y -q -p "$peers" --override-channels -c conda-forge rush submitit >&2
# Built as by release.sh, and installed as the peers are: a file fresh from the linker is slower to map.
CGO_ENABLED=0 go build -tags urfave_cli_no_docs -ldflags '-s -w' -o "$work/jobfan" .
install -D "$work/jobfan" "$work/bin/jobfan"

# sample NAME LINE runs a line of bash once, and notes its seconds and its largest process in KiB.
sample() {
	local began=$EPOCHREALTIME
	/usr/bin/time -f %M -o "$work/peak" bash -o pipefail -c "$2" >/dev/null
	echo "$began $EPOCHREALTIME" | awk '{ print $2 - $1 }' >>"$work/$1.seconds"
	cat "$work/peak" >>"$work/$1.kib"
	rm -rf "$JOBFAN_DIR"
}

median() { sort -g "$work/$1" | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }

# row TITLE TOOL SAMPLES OWN prints the medians of the named samples, beside those of the first tool.
row() {
	awk -v title="$1" -v tool="$2" -v s="$(median "$3.seconds")" -v own="$(median "$4.seconds")" -v kib="$(median "$3.kib")" \
		'BEGIN { printf "| %s | %s | %.4g | %.2f | %.1f |\n", title, tool, s, own / s, kib / 1024 }'
}

# compare TITLE REPEATS NAME LINE [NAME LINE]... prints a row for each; the first is the one measured against.
compare() {
	local title=$1 count=$2 i n
	shift 2
	local pairs=("$@")
	rm -f "$work"/*.seconds "$work"/*.kib
	for ((n = 0; n < count; n++)); do
		for ((i = 0; i < ${#pairs[@]}; i += 2)); do sample "$i" "${pairs[i + 1]}"; done
	done
	for ((i = 0; i < ${#pairs[@]}; i += 2)); do
		row "$title" "${pairs[i]}" "$i" 0
		title=
	done
}

row_spawn() {
	local own="seq 5000 | jobfan run -j 2 -- /bin/true"
	# These two are close, and quick enough to repeat more often.
	compare "5,000 runs of /bin/true, 2 slots" $((repeats * 5)) jobfan "$own" xargs "seq 5000 | xargs -P2 -n1 /bin/true"
	compare "the same" "$repeats" \
		jobfan "$own" \
		rush "seq 5000 | $peers/bin/rush -j 2 '/bin/true {}'" \
		"GNU parallel" "seq 5000 | parallel -j 2 /bin/true"
}

row_single() {
	compare "one task, start to exit" $((repeats * 100)) \
		jobfan "echo x | jobfan run -- /bin/true" \
		rush "echo x | $peers/bin/rush '/bin/true {}'"
}

row_output() {
	compare "1 GB of task output" "$repeats" \
		jobfan "jobfan run -j 2 -- head -c {} /dev/zero ::: 250MB 250MB 250MB 250MB | cat" \
		"GNU parallel" "parallel -j 2 head -c {} /dev/zero ::: 250MB 250MB 250MB 250MB | cat"
}

row_slurm() {
	scripts/slurm-cluster.sh up "$work/cluster"
	eval "$(scripts/slurm-cluster.sh env "$work/cluster")"
	cat >"$work/submit.py" <<END
import submitit, tempfile
executor = submitit.SlurmExecutor(folder=tempfile.mkdtemp(dir="$work"))
executor.update_parameters(mem="200M", time=5, array_parallelism=200)
for job in executor.map_array(abs, range(200)):
    job.result()
END
	local run="jobfan run -s slurm --job-resources mem=200M --range 1-200"
	# sbatch --wait polls ever more slowly, which would flatter us.
	local bare="sbatch --quiet --mem=200M --array=1-200 --output=$work/%a.out --wrap=/bin/true; while squeue -h | grep . >/dev/null; do sleep 0.2; done"
	compare "200 short tasks on Slurm, a job each" "$repeats" jobfan "$run -- /bin/true" "sbatch --array" "$bare"
	compare "the same with --pack 2" "$repeats" jobfan "$run --pack 2 -- /bin/true" submitit "$peers/bin/python $work/submit.py"
	python_peers
	compare "200 Python calls, in 2 packed jobs" "$repeats" jobfan "$python few slurm" submitit "$peers/bin/python $work/submit.py"
	$run --pack 2 -- /bin/true
	echo "| | jobfan's files: $(find "$JOBFAN_DIR" -type f | wc -l) | | | |"
}

row_scale() { go test ./slurm -run TestScale -v -million | sed -n 's/.*scale_test.go:[0-9]*: \(.*\)/| simulated: \1 | | | | |/p'; }

# GNU parallel would take an hour. Its memory does not grow, so it gets the inputs only for a while.
row_million() {
	compare "a million inputs, each a run of /bin/true" 1 jobfan "seq 1000000 | jobfan run -j 2 -- /bin/true"
	compare "the same for 30 s" 1 "GNU parallel" "seq 1000000 | timeout 30 parallel -j 2 /bin/true || true"
}

# The last task of these runs has failed, and prints the time at which it starts again.
row_resume() {
	local tasks n began
	for tasks in 100000 1000000; do
		rm -rf "$work/large"
		go test ./internal/record -run TestLargeRun -large.dir "$work/large" -large.tasks "$tasks" >/dev/null
		compare "status of $tasks tasks" "$repeats" jobfan "jobfan status $work/large"
		for ((n = 0; n < repeats; n++)); do
			cp -a "$work/large" "$work/copy"
			began=$EPOCHREALTIME
			/usr/bin/time -f %M -a -o "$work/resume.kib" jobfan resume "$work/copy" 2>/dev/null |
				awk -v began="$began" '{ print $1 - began }' >>"$work/resume.seconds"
			rm -rf "$work/copy"
		done
		row "resume of $tasks tasks, until the last starts" jobfan resume resume
	done
}

row_calls() {
	local calls=50000 go
	go test -c -o "$work/local.test" ./local
	go="$work/local.test -test.run NONE -test.benchtime ${calls}x -test.bench EmptyCalls"
	cat >"$work/pool.py" <<END
from concurrent.futures import ProcessPoolExecutor
if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(abs, range($calls)))
END
	cat >"$work/worker.py" <<'END'
import json, os
answers = os.fdopen(4, "w", buffering=1)
answers.write('{"ready":true}\n')
for line in os.fdopen(3):
    request = json.loads(line)
    answers.write(json.dumps({"id": request["id"], "result": request["data"]}) + "\n")
END
	compare "$calls empty calls, 2 workers" "$repeats" \
		"Python's ProcessPoolExecutor" "python3 $work/pool.py" \
		"Go function, local" "$go/local" \
		"Go function, multiprocessing" "$go/multiprocessing" \
		"Python worker, --warm" "jobfan run -j 2 --warm --range 1-$calls -- python3 $work/worker.py"
}

# python_peers makes $python, which has the package and its peers.
python_peers() {
	local venv=$peers-python
	[[ -x $venv/bin/python ]] || { python3 -m venv "$venv" && "$venv/bin/pip" -q install cloudpickle numpy loky cluster-tools hyperqueue >&2; }
	export JOBFAN_BINARY=$work/bin/jobfan PYTHONPATH=$PWD/python/src
	python="$venv/bin/python $PWD/scripts/bench.py"
	"$venv/bin/python" -m compileall -q python/src
}

row_python() {
	python_peers
	# HyperQueue's server listens on a port, so it gets a network of its own.
	local apart="PATH=$peers-python/bin:\$PATH unshare -rn sh -c 'ip link set lo up; exec \"\$@\"' sh" way n
	for way in map submit; do
		compare "50,000 empty Python calls through $way, 2 workers" "$repeats" jobfan "$python $way jobfan" \
			ProcessPoolExecutor "$python $way pool" loky "$python $way loky" cluster_tools "$python $way cluster_tools"
	done
	compare "200 such calls" 1 jobfan "$python few jobfan" HyperQueue "$apart $python hyperqueue 2>&1"
	compare "a 200 MB array there and back" "$repeats" jobfan "$python array jobfan" ProcessPoolExecutor "$python array pool"
	for ((n = 0; n < repeats * 4; n++)); do
		for way in jobfan pool; do $python first $way >>"$work/first.$way"; done
	done
	printf '| from import to the first result | jobfan | %.4g | | |\n| | ProcessPoolExecutor | %.4g | | |\n' "$(median first.jobfan)" "$(median first.pool)"
	$python million jobfan
}

# project DIR SAMPLES writes three cp steps for each sample, for each tool in a directory of its own.
project() {
	local tool
	for tool in jobfan make ninja snakemake; do
		mkdir -p "$1/$tool/in"
		seq "$2" | awk -v dir="$1/$tool/in" '{ file = dir "/" $1; print >file; close(file) }'
	done
	cat >"$1/jobfan/steps.yaml" <<END
version: 2
stages:
  - {name: a, range: 1-$2, reads: "in/{}", writes: "a/{}", command: [cp, "in/{}", "{out}"]}
  - {name: b, from: a, writes: "b/{1}", command: [cp, "{}", "{out}"]}
  - {name: c, from: b, writes: "c/{1}", command: [cp, "{}", "{out}"]}
END
	{
		echo "all: $(seq -s ' ' -f 'c/%.0f' "$2")"
		printf '.SECONDARY:\n'
		# shellcheck disable=SC2016 # these are make's variables
		printf '%s/%%: %s/%%\n\t@cp $< $@\n' a in b a c b
	} >"$1/make/Makefile"
	seq "$2" | awk 'BEGIN { print "rule cp\n command = cp $in $out" }
		{ print "build a/" $1 ": cp in/" $1 "\nbuild b/" $1 ": cp a/" $1 "\nbuild c/" $1 ": cp b/" $1 }' >"$1/ninja/build.ninja"
	{
		printf 'rule all:\n input: expand("c/{n}", n=range(1, %d))\n' $(($2 + 1))
		printf 'rule %s:\n input: "%s/{n}"\n output: "%s/{n}"\n shell: "cp {input} {output}"\n' a in a b a b c b c
	} >"$1/snakemake/Snakefile"
}

row_graph() {
	local snakemake=$peers-snakemake/bin/snakemake tool step
	[[ -x $snakemake ]] || { python3 -m venv "$peers-snakemake" && "$peers-snakemake/bin/pip" -q install snakemake >&2; }
	local own="jobfan pipeline --dir ../runs -j 2 steps.yaml 2>&1" make="make -r -j 2" ninja="ninja -j 2"
	local theirs="$snakemake -c 2 --scheduler greedy -q all 2>&1" version
	version="Snakemake $($snakemake --version)"

	project "$work/small" 300
	# Each sample begins by removing the last one's files, for all tools alike.
	local anew="rm -rf a b c .ninja_log .snakemake ../runs; mkdir a b c;"
	compare "300 samples, three cp steps each, from nothing" $((repeats * 3)) jobfan "cd $work/small/jobfan; $anew $own" \
		make "cd $work/small/make; $anew $make" ninja "cd $work/small/ninja; $anew $ninja"
	compare "the same" 1 jobfan "cd $work/small/jobfan; $anew $own" "$version" "cd $work/small/snakemake; $anew $theirs"

	project "$work/large" 10000
	(cd "$work/large/jobfan" && eval "$own" >/dev/null && cd ../ninja && $ninja >/dev/null)
	for tool in make snakemake; do # they go by times alone, and would take long to make these
		for step in a b c; do cp -r "$work/large/ninja/$step" "$work/large/$tool"; done
	done
	compare "10,000 samples, nothing to do" $((repeats * 3)) jobfan "cd $work/large/jobfan; $own" \
		ninja "cd $work/large/ninja; $ninja" make "cd $work/large/make; $make"
	compare "the same" 1 jobfan "cd $work/large/jobfan; $own" "$version" "cd $work/large/snakemake; $theirs"

	sed 's/1-10000/1-333334/; s|in/{}|in/1|g' "$work/large/jobfan/steps.yaml" >"$work/large/jobfan/million.yaml"
	compare "--explain of a million tasks" 1 jobfan "cd $work/large/jobfan; jobfan pipeline --explain million.yaml 2>&1"
	seq 499 | awk 'BEGIN { print "version: 2\nstages:\n- {name: s0, writes: o/0, command: [touch, o/0]}" }
		{ print "- {name: s" $1 ", from: s" $1 - 1 ", writes: o/" $1 ", command: [cp, \"{}\", \"{out}\"]}" }' >"$work/large/jobfan/long.yaml"
	local long="cd $work/large/jobfan; jobfan pipeline --dir ../runs long.yaml 2>&1"
	compare "500 stages, from nothing" 1 jobfan "$long"
	compare "500 stages, nothing to do" "$repeats" jobfan "$long"
}

(($#)) || set -- spawn single output calls python resume graph slurm million scale
echo "| Work | Tool | Seconds | Time of the first ÷ this | Peak MiB |"
echo "|---|---|---|---|---|"
for row; do "row_$row"; done

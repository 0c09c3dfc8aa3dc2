#!/usr/bin/env bash
# Times jobfan beside its peers, in about 16 minutes on 2 idle cores, and writes the
# tables of docs/performance.md and its picture. A failure loses only its own figures.
#
# Usage: scripts/bench.sh [ROW...]
#   rows: spawn single parallel pipe output calls python steps graph large slurm
#   With rows named, the tables are only printed, unless PAGE names the file to write.
#   SHRINK=N divides the sizes by N and repeats nothing, to try the script itself.
#
# It needs GNU time, GNU parallel, make, ninja, unshare, ip, Python 3.11 or later, and micromamba.
# It installs the other peers under ~/.cache. The slurm row starts a cluster of its own; see slurm-cluster.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

shrink=${SHRINK:-1}
if (($# == 0)); then
	set -- spawn single parallel pipe output calls python steps graph large slurm
	((shrink > 1)) || PAGE=${PAGE:-docs/performance.md}
fi
for tool in /usr/bin/time parallel make ninja unshare ip python3 micromamba; do
	command -v "$tool" >/dev/null || { echo "bench.sh: $tool is missing; see the top of this script" >&2; exit 2; }
done

export LC_ALL=C                      # or /bin/true spends much of its time loading a locale
work=$(mktemp -d /tmp/jobfan.XXXXXX) # short, as it may hold sockets
peers=${XDG_CACHE_HOME:-$HOME/.cache}/jobfan-ci/peers
trap 'scripts/slurm-cluster.sh down "$work/cluster"; rm -rf "$work"' EXIT
export JOBFAN_DIR=$work/runs PARALLEL_HOME=$work/parallel PATH=$work/bin:$PATH TOOK=$work/took
export JOBFAN_BINARY=$work/bin/jobfan PYTHONPATH=$PWD/python/src
rush=$peers/bin/rush snakemake=$peers-snakemake/bin/snakemake python="$peers-python/bin/python $PWD/scripts/bench.py"
# HyperQueue's server listens on a port, so it gets a network of its own.
apart="PATH=$peers-python/bin:\$PATH unshare -rn sh -c 'ip link set lo up && exec \"\$@\"' sh"

# venv DIR PACKAGE... installs the packages, unless that was done.
venv() { [[ -x $1/bin/python ]] || { python3 -m venv "$1" && "$1/bin/pip" -q install "${@:2}"; } || rm -rf "$1"; }

install_all() {
	[[ -x $rush ]] || micromamba create -y -q -p "$peers" --override-channels -c conda-forge rush submitit
	venv "$peers-python" cloudpickle numpy loky cluster-tools hyperqueue
	venv "$peers-snakemake" snakemake
	python3 -m compileall -q python/src
	# Built as by release.sh, and installed as the peers are: a file fresh from the linker is slower to map.
	CGO_ENABLED=0 go build -tags urfave_cli_no_docs -ldflags '-s -w' -o "$work/jobfan" .
	install -D "$work/jobfan" "$work/bin/jobfan"
}

# versions asks the packages, as rush --version would look for updates on the network.
versions() {
	echo "Go $(go env GOVERSION | sed s/go//)"
	python3 --version
	{ xargs --version; parallel --version; make --version; } | sed -n 's/^xargs (.*)/xargs/p; /^GNU \(parallel\|Make\) [0-9]/p'
	echo "ninja $(ninja --version)"
	basename -a "$peers"/conda-meta/{rush,submitit}-* "$peers"-*/lib/*/site-packages/{hyperqueue,loky,cluster_tools,snakemake}-*.dist-info |
		sed 's/\.dist-info//' | cut -d- -f1,2 | tr - ' '
}

# size N sets n to N, shrunk, and count to the same for a reader.
size() {
	n=$((($1 + shrink - 1) / shrink))
	count=$(sed ':a; s/\([0-9]\)\([0-9]\{3\}\)\($\|,\)/\1,\2\3/; ta' <<<"$n")
}

# note WORK TOOL SECONDS [KIB] keeps one measurement for bench_page.py. SECONDS may be "failed".
note() { printf '%s\t%s\t%s\t%s\t%s\n' "$row" "$1" "$2" "$3" "${4:-}" >>"$work/samples"; }

micros() { printf -v "$1" %s "${EPOCHREALTIME/./}"; }

# sample WORK TOOL LINE runs a line of bash once, and notes its time and its largest process. A line
# that is to count only in part writes "SECONDS" or "SECONDS KIB" to $TOOK.
sample() {
	local began ended seconds kib
	rm -rf "$TOOK" "${JOBFAN_DIR:?}"/*
	sync -f "$work" # what the last line left unwritten is not this one's to write
	micros began
	if timeout --foreground 150 /usr/bin/time -f %M -o "$work/peak" bash -o pipefail -ec "$3" </dev/null >/dev/null 2>"$work/stderr"; then
		micros ended
		[[ -e $TOOK ]] || echo "$((ended - began))e-6" >"$TOOK"
		read -r seconds kib <"$TOOK"
		note "$1" "$2" "$seconds" "${kib:-$(<"$work/peak")}"
	else
		note "$1" "$2" failed
		{ echo "bench.sh: this failed: $3"; tail "$work/stderr"; } >&2
	fi
}

# compare WORK TOOL REPEATS LINE [TOOL REPEATS LINE]... samples the lines in turn. jobfan comes
# first. A peer that is far behind may have fewer repeats, which are spread among jobfan's.
compare() {
	local title=$1 rounds=$((shrink > 1 ? 1 : $3)) round i
	local lines=("${@:2}")
	for ((round = 0; round < rounds; round++)); do
		for ((i = 0; i < ${#lines[@]}; i += 3)); do
			((round * lines[i + 1] % rounds >= lines[i + 1])) || sample "$title" "${lines[i]}" "${lines[i + 2]}"
		done
	done
}

row_spawn() {
	size 5000
	compare "$count runs of \`/bin/true\`" \
		jobfan 15 "seq $n | jobfan run -j 2 -- /bin/true" \
		xargs 15 "seq $n | xargs -P2 -n1 /bin/true" \
		HyperQueue 3 "$apart $python commands hyperqueue $n" \
		rush 2 "seq $n | $rush -j 2 '/bin/true {}'" \
		"GNU parallel" 1 "seq $n | parallel -j 2 /bin/true"
}

# A shell of its own for each sample would take as long as the sample.
row_single() {
	local -A start=([jobfan]="jobfan run --" [rush]=$rush)
	local tool round began ended
	echo x >"$work/input"
	size 500
	for ((round = 0; round < n; round++)); do
		for tool in jobfan rush; do
			rm -rf "${JOBFAN_DIR:?}"/*
			micros began
			${start[$tool]} /bin/true '{}' <"$work/input"
			micros ended
			note "one task, start to exit" "$tool" "$((ended - began))e-6"
		done
	done
}

# both WORK OWN THEIRS LINE [TOOL REPEATS LINE]... compares jobfan parallel with GNU parallel, each with
# its repeats, on a line that has PARALLEL for the one or the other.
both() { compare "$1" jobfan "$2" "${4/PARALLEL/jobfan parallel}" "GNU parallel" "$3" "${4/PARALLEL/parallel}" "${@:5}"; }

row_parallel() {
	size 2000
	seq "$n" | tr 0-9 a-j >"$work/letters"
	both "$count runs of \`/bin/true {}\`" 5 3 "seq $n | PARALLEL -j 2 /bin/true {}"
	both "$count runs of \`echo {} | tr 0-9 a-j\`" 5 3 "seq $n | PARALLEL -j 2 -k 'echo {} | tr 0-9 a-j' | cmp - $work/letters" \
		"xargs and bash" 3 "seq $n | xargs -P2 -I{} bash -c 'echo {} | tr 0-9 a-j'"
}

row_pipe() {
	size 1000
	seq -f '%099.0f' 10000 | awk -v n="$n" '{ text = text $0 "\n" } END { while (n--) printf "%s", text }' >"$work/lines"
	both "$count MB through \`--pipe wc -l\`" 3 1 \
		"cat $work/lines | PARALLEL -j 2 --pipe wc -l | awk '{ sum += \$1 } END { exit sum != $n * 10000 }'"
	both "$count MB through \`--pipe -k cat\`" 3 1 "cat $work/lines | PARALLEL -j 2 --pipe -k cat | cmp - $work/lines"
	rm "$work/lines"
}

row_output() {
	size 1000
	local each=$((n * 250))kB
	local line="head -c {} /dev/zero ::: $each $each $each $each | cat"
	compare "$count MB of task output" jobfan 5 "jobfan run -j 2 -- $line" "GNU parallel" 5 "parallel -j 2 $line"
}

row_calls() {
	size 50000
	go test -c -o "$work/local.test" ./local
	local go="$work/local.test -test.run NONE -test.benchtime ${n}x -test.bench EmptyCalls"
	cat >"$work/worker.py" <<'END'
import json, os
answers = os.fdopen(4, "w", buffering=1)
answers.write('{"ready":true}\n')
for line in os.fdopen(3):
    request = json.loads(line)
    answers.write(json.dumps({"id": request["id"], "result": request["data"]}) + "\n")
END
	compare "$count calls, \`--warm\`" \
		"jobfan, a worker in Python" 3 "jobfan run -j 2 --warm --range 1-$n -- python3 $work/worker.py" \
		ProcessPoolExecutor 2 "$python map pool $n"
	compare "$count calls of a Go function" "jobfan, \`local\`" 5 "$go/local" "jobfan, \`multiprocessing\`" 5 "$go/multiprocessing"
}

row_python() {
	local way
	size 20000
	for way in map submit; do
		compare "$count calls through \`$way\`" jobfan 3 "$python $way jobfan $n" ProcessPoolExecutor 3 "$python $way pool $n" \
			loky 1 "$python $way loky $n" cluster_tools 1 "$python $way cluster_tools $n"
	done
	size 200
	compare "$count calls" jobfan 3 "$python map jobfan $n" HyperQueue 1 "$apart $python map hyperqueue $n"
	compare "a $count MB array there and back" jobfan 3 "$python array jobfan $n" ProcessPoolExecutor 3 "$python array pool $n"
	compare "\`import\` to the first result" jobfan 15 "$python first jobfan 1" ProcessPoolExecutor 15 "$python first pool 1"
	size 250000
	compare "$count calls, with the memory of all processes" jobfan 1 "$python long jobfan $n"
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

declare -A build=(
	[jobfan]="jobfan pipeline --dir ../runs -j 2 steps.yaml" [make]="make -r -j 2" [ninja]="ninja -j 2"
	[snakemake]="$snakemake -c 2 --scheduler greedy -q all"
)

# builders WORK DIR FIRST compares the tools on a project, each after the commands FIRST.
builders() {
	compare "$1" jobfan 15 "cd $2/jobfan; $3 ${build[jobfan]}" make 15 "cd $2/make; $3 ${build[make]}" \
		ninja 15 "cd $2/ninja; $3 ${build[ninja]}" Snakemake 1 "cd $2/snakemake; $3 ${build[snakemake]}"
}

row_steps() {
	size 300
	project "$work/small" "$n"
	# Each sample begins by removing the last one's files, for all tools alike.
	builders "$count samples, from nothing" "$work/small" "rm -rf a b c .ninja_log .snakemake ../runs; mkdir a b c;"
}

row_graph() {
	local dir=$work/graph tool step
	size 10000
	project "$dir" "$n"
	compare "$count samples, from nothing" jobfan 1 "cd $dir/jobfan; ${build[jobfan]}" ninja 1 "cd $dir/ninja; ${build[ninja]}"
	for tool in make snakemake; do # they go by times alone, and would take long to make these
		for step in a b c; do cp -r "$dir/ninja/$step" "$dir/$tool"; done
	done
	builders "$count samples, nothing to do" "$dir" ""

	size 333334
	sed "s/range: 1-[0-9]*/range: 1-$n/; s|in/{}|in/1|g" "$dir/jobfan/steps.yaml" >"$dir/jobfan/many.yaml"
	compare "\`--explain\` of $count samples" jobfan 1 "cd $dir/jobfan; jobfan pipeline --explain many.yaml"
	size 500
	seq $((n - 1)) | awk 'BEGIN { print "version: 2\nstages:\n- {name: s0, writes: o/0, command: [touch, o/0]}" }
		{ print "- {name: s" $1 ", from: s" $1 - 1 ", writes: o/" $1 ", command: [cp, \"{}\", \"{out}\"]}" }' >"$dir/jobfan/long.yaml"
	compare "$count stages, from nothing" jobfan 1 "cd $dir/jobfan; jobfan pipeline --dir ../runs long.yaml"
	compare "$count stages, nothing to do" jobfan 5 "cd $dir/jobfan; jobfan pipeline --dir ../runs long.yaml"
	rm -rf "$dir"
}

row_large() {
	size 1000000
	go test ./internal/record -run TestLargeRun -large.dir "$work/large" -large.tasks "$n" >/dev/null
	compare "\`status\` of $count tasks" jobfan 5 "jobfan status $work/large"
	# The last task has failed, and prints the time at which it starts again.
	compare "\`resume\` of them, until the last starts" jobfan 3 "cp -a $work/large $JOBFAN_DIR/copy; began=\$EPOCHREALTIME
		jobfan resume $JOBFAN_DIR/copy | awk -v began=\$began '{ print \$1 - began }' >$TOOK"
	# To the end, this would take jobfan 8 minutes and GNU parallel an hour.
	local seconds=$((shrink > 1 ? 1 : 15))
	local cut="seq $n >$work/inputs; timeout $seconds"
	compare "$count inputs to \`/bin/true\`, stopped after $seconds s" \
		jobfan 1 "$cut jobfan run -j 2 -- /bin/true <$work/inputs || [[ \$? == 124 ]]; echo - >$TOOK" \
		"GNU parallel" 1 "$cut parallel -j 2 /bin/true <$work/inputs || [[ \$? == 124 ]]; echo - >$TOOK"
}

row_slurm() {
	scripts/slurm-cluster.sh up "$work/cluster"
	eval "$(scripts/slurm-cluster.sh env "$work/cluster")"
	sbatch --version | sed 's/^[^ ]*/Slurm/' >>"$work/versions" # even this looks for a cluster
	size 200
	cat >"$work/submit.py" <<END
import submitit, tempfile
executor = submitit.SlurmExecutor(folder=tempfile.mkdtemp(dir="$work"))
executor.update_parameters(mem="200M", time=5, array_parallelism=$n)
for job in executor.map_array(abs, range($n)):
    job.result()
END
	local run="jobfan run -s slurm --job-resources mem=200M --range 1-$n"
	# sbatch --wait polls ever more slowly, which would flatter us.
	local bare="sbatch --quiet --mem=200M --array=1-$n --output=$work/%a.out --wrap=/bin/true; while squeue -h | grep .; do sleep 0.2; done"
	compare "$count commands, a Slurm job each" jobfan 3 "$run -- /bin/true" "sbatch --array" 3 "$bare"
	compare "$count commands, \`--pack 2\`" jobfan 5 "$run --pack 2 -- /bin/true"
	compare "$count Python calls, \`pack=2\`" jobfan 5 "$python map slurm $n" submitit 1 "$peers/bin/python $work/submit.py"
	scripts/slurm-cluster.sh down "$work/cluster"
}

for row; do
	declare -F "row_$row" >/dev/null || { echo "bench.sh: there is no row $row; see the top of this script" >&2; exit 2; }
done
install_all >&2
mkdir "$JOBFAN_DIR"
versions >"$work/versions" || true # a peer that is missing shows in its row
set +e                             # errexit would not hold in a row whose status is tested
for row; do
	(set -e; "row_$row")
	# shellcheck disable=SC2181 # as above
	(($? == 0)) || note "the rest of this table" jobfan failed
	echo "$row, $((SECONDS / 60)) min $((SECONDS % 60)) s after the start:"
	python3 scripts/bench_page.py "$work" "$row" ${PAGE:+"$PAGE"} || failed=1
done
[[ ! ${failed:-} ]]

#!/usr/bin/env bash
# Times jobfan beside its peers in one run, and prints a Markdown table.
# Each figure is the median of interleaved repeats, with jobfan's record on.
#
# Usage: scripts/bench.sh [ROW...]     rows: spawn single output calls resume slurm million scale
# REPEATS=N sets the repeats (default 5). All rows take about 20 minutes.
# It needs GNU time, GNU parallel, Python 3, and micromamba for rush and submitit.
# The slurm row starts a cluster of its own; see slurm-cluster.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

repeats=${REPEATS:-5}
export LC_ALL=C # or /bin/true spends much of its time loading a locale
work=$(mktemp -d /tmp/jobfan.XXXXXX) # short, as it may hold sockets
peers=${XDG_CACHE_HOME:-$HOME/.cache}/jobfan-ci/peers
trap 'scripts/slurm-cluster.sh down "$work/cluster"; rm -rf "$work"' EXIT
export JOBFAN_DIR=$work/runs PARALLEL_HOME=$work/parallel PATH=$work/bin:$PATH

for tool in /usr/bin/time parallel python3 micromamba; do
	command -v "$tool" >/dev/null || { echo "bench.sh: $tool is missing; on Debian: apt-get install time parallel" >&2; exit 2; }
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

(($#)) || set -- spawn single output calls resume slurm million scale
echo "| Work | Tool | Seconds | Time of the first ÷ this | Peak MiB |"
echo "|---|---|---|---|---|"
for row; do "row_$row"; done

#!/usr/bin/env bash
# Times jobfan beside its peers in one run, and prints a Markdown table.
# Each figure is the median of interleaved repeats, with jobfan's record on.
#
# Usage: scripts/bench.sh [ROW...]     rows: spawn million
# REPEATS=N sets the repeats (default 5). It needs GNU time and GNU parallel.
set -euo pipefail
cd "$(dirname "$0")/.."

repeats=${REPEATS:-5}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export JOBFAN_DIR=$work/runs PARALLEL_HOME=$work/parallel PATH=$work/bin:$PATH

for tool in /usr/bin/time parallel; do
	command -v "$tool" >/dev/null || { echo "bench.sh: $tool is missing; on Debian: apt-get install time parallel" >&2; exit 2; }
done
CGO_ENABLED=0 go build -o "$work/bin/jobfan" .

# sample NAME LINE runs a line of bash once, and notes its seconds and its largest process in KiB.
sample() {
	local began=$EPOCHREALTIME
	/usr/bin/time -f %M -o "$work/peak" bash -o pipefail -c "$2" >/dev/null
	echo "$began $EPOCHREALTIME" | awk '{ print $2 - $1 }' >>"$work/$1.seconds"
	cat "$work/peak" >>"$work/$1.kib"
	rm -rf "$JOBFAN_DIR"
}

median() { sort -g "$work/$1" | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }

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
		awk -v title="$title" -v name="${pairs[i]}" -v s="$(median "$i.seconds")" -v own="$(median 0.seconds)" -v kib="$(median "$i.kib")" \
			'BEGIN { printf "| %s | %s | %.3f | %.2f | %.1f |\n", title, name, s, own / s, kib / 1024 }'
		title=
	done
}

row_spawn() {
	compare "5,000 runs of /bin/true, 2 slots" "$repeats" \
		jobfan "seq 5000 | jobfan run -j 2 -- /bin/true" \
		xargs "seq 5000 | xargs -P2 -n1 /bin/true" \
		"GNU parallel" "seq 5000 | parallel -j 2 /bin/true"
}

row_million() {
	compare "a million inputs, each a run of /bin/true" 1 jobfan "seq 1000000 | jobfan run -j 2 -- /bin/true"
}

(($#)) || set -- spawn million
echo "| Work | Tool | Seconds | jobfan's share of that time | Peak MiB |"
echo "|---|---|---|---|---|"
for row; do "row_$row"; done

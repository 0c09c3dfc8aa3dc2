#!/usr/bin/env bash
# Makes many rounds of the fault suite, and prints a table of them. Run it as
# root: otherwise the faults that need a mount are skipped.
#
#   scripts/chaos.sh [LOCAL [SLURM [SEED [FAULT]]]]
#
# LOCAL (792) and SLURM (217) count the rounds, whose seeds go up from SEED (0).
# With FAULT, only those are made whose fault's name starts with that.
# Rounds with graphs come on top, one for every 6 and 15. The FAULT "graph" makes only those.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly local_rounds=${1:-792} slurm_rounds=${2:-217} seed=${3:-0} fault=${4:-}
if (($# > 4)) || [[ ! $local_rounds$slurm_rounds$seed =~ ^[0-9]+$ ]]; then
	echo "usage: scripts/chaos.sh [LOCAL [SLURM [SEED [FAULT]]]]" >&2
	exit 2
fi

# tabulate shows what failed rounds have logged, and then counts all rounds by fault.
tabulate() {
	awk '
		/^=== / { name = $3; next }
		/^ +--- (PASS|FAIL|SKIP): / {
			split($3, part, "/")
			fault = tolower(substr(part[1], 5)) " " part[2]
			faults[fault]
			column = $2 == "SKIP:" ? "skipped" : "rounds"
			count[fault, column]++
			count["all", column]++
			if ($2 == "FAIL:") { count[fault, "failed"]++; count["all", "failed"]++ }
			if ($2 != "PASS:") printf "%s\n%s", $0, logged[$3]
			next
		}
		/^    / && name ~ /\// { logged[name] = logged[name] $0 "\n"; next }
		!/^(--- PASS|PASS$)/
		function row(fault) {
			return sprintf(format, fault, count[fault, "rounds"] + 0, count[fault, "failed"] + 0, count[fault, "skipped"] + 0)
		}
		END {
			format = "%-36s %7s %9s %8s"
			printf "\n" format "\n", "FAULT", "ROUNDS", "FAILURES", "SKIPPED"
			fflush()
			for (fault in faults) print row(fault) | "sort"
			close("sort")
			print row("all")
		}'
}

# test.sh brings up a cluster for as long as the tests run.
runner=(scripts/test.sh)
((slurm_rounds > 0)) || runner=(go test -count 1)
"${runner[@]}" -v -race=false -timeout 0 ./internal/testkit/chaos -local "$local_rounds" -slurm "$slurm_rounds" -seed "$seed" -fault "$fault" | tabulate

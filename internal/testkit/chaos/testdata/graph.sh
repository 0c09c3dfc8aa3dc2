# shellcheck shell=sh
# One task of a graph: graph.sh PAUSE WIDTH NUMBER OUT IN... It is task.sh, with OUT half written meanwhile.
# What must never happen goes into the file wrongs.
pause=$1 width=$2 number=$3 out=$4
shift 4
exec 9>>"lock.$number"
flock -n 9 || echo "task $number runs twice at once" >>wrongs
[ ! -e "$out" ] || echo "task $number finds a leftover" >>wrongs
for file; do
	[ "$(tail -n 1 "$file")" = whole ] || echo "task $number reads half of $file" >>wrongs
done
echo "$number($(head -q -n 1 "$@" </dev/null | paste -s -d ' '))" >"$out"
set -- "$pause" "$width" "$number"
export JOBFAN_TASK="$number"
# shellcheck source=internal/testkit/chaos/testdata/task.sh
. ./task.sh
echo whole >>"$out"

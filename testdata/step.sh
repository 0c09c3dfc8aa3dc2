# shellcheck shell=sh
# A task of a pipeline under test: step.sh NAME OUT IN... It writes the first lines of its inputs to OUT.
# Half-way, it waits while hold.NAME exists, and then fails if broken.NAME does.
# Each start goes into the file starts, and what must never happen into the file wrongs.
name=$1 out=$2
shift 2
exec 9>>"lock.$name"
flock -n 9 || echo "$name runs twice at once" >>wrongs
[ ! -e "$out" ] || echo "$name finds an old $out" >>wrongs
for input; do
	[ "$(tail -n 1 "$input")" = whole ] || echo "$name reads half of $input" >>wrongs
done
head -q -n 1 "$@" | paste -s -d ' ' >"$out"
echo "${SLURM_ARRAY_JOB_ID:-}_${SLURM_ARRAY_TASK_ID:-}" >"job.$name"
echo "$PPID" >"parent.$name"
echo "$name" >>starts
echo "$name speaks"
while [ -e "hold.$name" ]; do sleep 0.05; done
[ ! -e "broken.$name" ] || exit 1
echo whole >>"$out"

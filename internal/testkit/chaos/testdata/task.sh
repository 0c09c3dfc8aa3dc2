# shellcheck shell=sh
# One task of a round: task.sh PAUSE WIDTH INPUT. It waits while hold.INPUT exists.
pause=$1 width=$2 input=$3
witness() {
	echo "$1 $input $JOBFAN_TASK $JOBFAN_ATTEMPT $$ $PPID ${SLURM_ARRAY_JOB_ID:-}_${SLURM_ARRAY_TASK_ID:-} ${SLURMD_NODENAME:--}" >>witness
}

# Exiting 0 when interrupted is the easiest way to pass for a success.
trap 'witness stopped; exit 0' HUP INT TERM
witness start
echo "$input begins"
[ "$pause" = 0 ] || sleep "$pause"
while [ -e "hold.$input" ]; do sleep 0.05; done
printf "%0${width}d ends\n" "$input"
witness end

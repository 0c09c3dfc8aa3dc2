# shellcheck shell=sh
# One task of a round with requests: steered.sh OFFSET WIDTH INPUT. It waits while
# hold.INPUT exists, and then fails if fail.INPUT does. OFFSET counts the tasks of earlier stages.
task=$((JOBFAN_TASK + $1)) width=$2 input=$3
witness() {
	echo "$1 $input $task $JOBFAN_ATTEMPT $$ $PPID ${SLURM_ARRAY_JOB_ID:-}_${SLURM_ARRAY_TASK_ID:-} ${SLURMD_NODENAME:--}" >>witness
}

trap 'exit 0' HUP INT TERM
# The lock goes with this process, however that ends. flock exits 1 only if another has it.
exec 9>"lock.$input"
flock -n 9
[ $? != 1 ] || witness twice
echo "${SLURM_MEM_PER_NODE:-${OMP_NUM_THREADS:-0}}" >"size.$task.$JOBFAN_ATTEMPT"
witness start
while [ -e "hold.$input" ]; do sleep 0.05 9>&-; done
[ ! -e "fail.$input" ] || exit 1
printf "%d begins\n%0${width}d ends\n" "$input" "$input"
witness end

#!/bin/sh
# Counts to $1, a step each tenth of a second. On USR1 it saves how far it is and
# exits, and the next attempt goes on from there.
state=$JOBFAN_CHECKPOINT_DIR/step
step=$(cat "$state" 2>/dev/null || echo 0)
trap 'stop=1' USR1
while [ "$step" -lt "$1" ] && [ -z "${stop:-}" ]; do
	step=$((step + 1))
	echo "$step" >>steps
	sleep 0.1
done
echo "$step" >"$state.new" && mv "$state.new" "$state"

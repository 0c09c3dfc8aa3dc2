# shellcheck shell=sh
# Kills the tasks of a process that has died. Standard input is a pipe that
# only that process holds. Descriptor 3 is its table: "s ID" is a task's
# session, and "p INODE" the stderr of a task whose pid it had yet to learn.
trap '' HUP INT QUIT TERM USR1 USR2
read -r _

inspect() {
	read -r stat <"$1/stat" || return
	# shellcheck disable=SC2086 # split the fields that follow the name
	set -- ${stat##*) }
	state=$1 group=$3 session=$4
}

sessions=
while read -r kind id; do
	case $kind in
	s)
		sessions="$sessions $id"
		kill -s KILL -- "-$id"
		;;
	p)
		# shellcheck disable=SC2012 # readlink does not say which link it read
		for dir in $(ls -l /proc/[0-9]*/fd/2 | sed -n "s|.* \(/proc/[0-9]*\)/fd/2 -> pipe:\[$id\]\$|\1|p"); do
			inspect "$dir" && sessions="$sessions $session"
		done
		;;
	esac
done <&3

# A process may make a new group while we look, so look until none is found.
for _ in 1 2 3 4 5; do
	found=
	for dir in /proc/[0-9]*; do
		inspect "$dir" || continue
		case "$sessions " in
		*" $session "*) [ "$state" != Z ] && kill -s KILL -- "-$group" && found=yes ;;
		esac
	done
	[ "$found" ] || break
done

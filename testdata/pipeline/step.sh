#!/bin/sh
# A task of the random pipelines: step.sh KIND RECIPE TARGET INPUT...
# It notes in $WITNESS what it began with, and fails or kills its coordinator half-way if told to.
set -eu
kind=$1 recipe=$2 target=$3
shift 3
content=$(find /dev/null "$@" -type f | sort | xargs cat /dev/null)
case $content in *half*) echo "read-half $target" >>"$WITNESS/log" ;; esac
echo "start $target $(echo "$kind $recipe $* $content" | cksum | tr ' ' -)" >>"$WITNESS/log"

case $kind in
dir) mkdir "$target" && out=$target/first ;;
split) out=$target.1 ;;
*) out=$target ;;
esac
echo half >>"$out"
mark=$(echo "$target" | tr / _)
if [ -e "$WITNESS/fail.$mark" ]; then exit 1; fi
if [ -e "$WITNESS/crash.$mark" ]; then
	rm "$WITNESS/crash.$mark"
	kill -KILL $PPID
	exec sleep 60
fi

sum=$(echo "$recipe $content" | cksum | cut -d ' ' -f 1)
if [ "$kind" = coarse ]; then sum=$((sum % 2)); fi # so that it often writes the same bytes again
# What an earlier attempt has left would show, as this adds to it.
lines=$(wc -l <"$out")
echo "$sum $lines" >"$out"
if [ $((sum % 2)) = 1 ]; then
	case $kind in
	dir) echo "$sum" >"$target/second" ;;
	split) echo "$sum" >"$target.2" ;;
	esac
fi
echo "done $target" >>"$WITNESS/log"

#!/bin/sh
# Each tail holds all of its input until the end of the pipe reads on.
part() { head -c "$1"M /dev/zero | tail | (head -c 1 && sleep 3) >/dev/null; }
size=$(($1 / 4))
part "$size" | part "$size" | part "$size" | part "$size"

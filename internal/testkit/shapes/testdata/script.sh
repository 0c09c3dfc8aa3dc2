#!/bin/sh
# A small step, and then two large ones side by side. Nobody waits for the first of those.
head -c 10M /dev/zero | tail | wc -c
(head -c $(($1 / 2))M /dev/zero | tail | (head -c 1 && sleep 60) &) >/dev/null 2>&1
head -c $(($1 / 2))M /dev/zero | tail | (head -c 1 && sleep 3) >/dev/null

#!/bin/sh
# Makes small data that is the same on every machine.
#
#   simulate.sh genome              genome.fa, of 2,000 bases
#   simulate.sh SAMPLE LANE [PAIRS] reads/SAMPLE.LANE_1.fq and _2.fq (default: 100 pairs)
#
# A sample differs from the genome in four bases, which follow from its name.
set -eu
[ "$1" = genome ] || mkdir -p reads
awk -v sample="$1" -v lane="${2-}" -v pairs="${3-100}" '
# Each awk has a rand of its own. These products are exact in all of them.
function draw(n) { state = state * 16807 % 2147483647; return state % n }
function seed(text,    i) {
	state = 1
	for (i = 1; i <= length(text); i++) state = (state * 131 + code[substr(text, i, 1)]) % 2147483646 + 1
}
BEGIN {
	size = 2000; width = 70
	for (i = 32; i < 127; i++) code[sprintf("%c", i)] = i
	split("A C G T", letter) # the complement of letter[i] is letter[5 - i]
	seed("genome")
	for (i = 0; i < size; i++) base[i] = 1 + draw(4)
	if (sample == "genome") {
		for (i = 0; i < size; i++) genome = genome letter[base[i]]
		print ">chr1\n" genome > "genome.fa"
		exit
	}
	seed(sample)
	for (n = 0; n < 4; n++) { i = 100 + draw(size - 200); base[i] = 1 + (base[i] + draw(3)) % 4 }
	seed(sample " " lane " " pairs)
	for (n = 1; n <= pairs; n++) {
		span = 200 + draw(100); start = draw(size - span)
		forward = reverse = quality = ""
		for (i = 0; i < width; i++) {
			forward = forward letter[base[start + i]]
			reverse = reverse letter[5 - base[start + span - i]]
			quality = quality "I"
		}
		name = sample "." lane
		print "@" name "." n "\n" forward "\n+\n" quality > ("reads/" name "_1.fq")
		print "@" name "." n "\n" reverse "\n+\n" quality > ("reads/" name "_2.fq")
	}
}'

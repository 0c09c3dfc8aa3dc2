#!/usr/bin/env bash
# call.sh MINQ OUT BAM... calls the variants of all samples together.
set -euo pipefail
minq=$1 out=$2
shift 2
bcftools mpileup -f genome.fa "$@" |
	bcftools call -mv |
	bcftools view -i "QUAL >= $minq" -Oz -o "$out"

#!/usr/bin/env bash
# Prints the path of a virtual environment that has the packages of
# python/requirements/NAME.txt. Makes it on first use, in ~/.cache/jobfan-ci.
#
#   scripts/python-env.sh test                      for the tests and the linters
#   scripts/python-env.sh build                     for making wheels
#   PYTHON=python3.10 scripts/python-env.sh test    with another Python
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly python=${PYTHON:-python3} requirements=python/requirements/${1-}.txt
readonly cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/jobfan-ci

die() {
	echo "python-env.sh: $*" >&2
	exit 1
}

[[ -f $requirements ]] || die "usage: scripts/python-env.sh test|build"
identity=$("$python" -c 'import sys, ensurepip; assert sys.version_info >= (3, 10); print(sys.base_prefix, sys.version)' 2>/dev/null) ||
	die "this needs Python 3.10 or later with venv (on Debian, python3-venv). Install it, or name one in PYTHON"
key=$(cat "$requirements" - <<<"$identity" | sha256sum)
dir=$cache/python-$1-${key:0:12}

if [[ ! -e $dir/.whole ]]; then
	echo "python-env.sh: installing $requirements in $dir" >&2
	"$python" -m venv --clear "$dir" >&2
	# Most modules are never imported, and compiling them would take longer than the rest.
	"$dir/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check --requirement "$requirements" >&2
	touch "$dir/.whole"
fi
echo "$dir"

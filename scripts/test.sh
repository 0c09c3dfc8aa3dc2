#!/usr/bin/env bash
# Runs all tests but those of frameworks.sh, on Debian or Ubuntu. Installs what
# is missing, and starts a Slurm cluster on this machine for as long as they run.
#
#   scripts/test.sh                       every test
#   scripts/test.sh -run Pack ./slurm     these arguments of "go test"
#   scripts/test.sh --python -k cancel    Python's tests, with these arguments of pytest, in python/
#   scripts/test.sh --install             only install what is missing
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_missing() {
	local pair missing=() PATH=$PATH:/usr/sbin:/sbin
	# COMMAND:PACKAGE. The race detector needs a C compiler and its library.
	for pair in tmux:tmux parallel:parallel man:man-db /usr/bin/python3:python3 curl:curl ip:iproute2 bindfs:bindfs fusermount3:fuse3 ps:procps gcc:build-essential chromium:chromium \
		zsh:zsh fish:fish groff:groff-base sshfs:sshfs /usr/lib/openssh/sftp-server:openssh-sftp-server \
		bwa:bwa samtools:samtools bcftools:bcftools; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
	if ((${#missing[@]})); then
		as_root apt-get update -qq
		as_root env DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends "${missing[@]}"
	fi
	# This needs no root where nothing is missing, so ask for a password last.
	scripts/slurm-cluster.sh install 2>/dev/null || as_root scripts/slurm-cluster.sh install
}

# find_apptainer sets JOBFAN_TEST_APPTAINER, and installs it from conda-forge if need be.
find_apptainer() {
	local -r version=1.4.5
	local own=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/jobfan-ci/apptainer-$version
	local shared=/opt/jobfan-ci/apptainer-$version dir
	export JOBFAN_TEST_APPTAINER
	for JOBFAN_TEST_APPTAINER in "${JOBFAN_TEST_APPTAINER-}" {"$shared","$own"}/bin/apptainer apptainer; do
		if "$JOBFAN_TEST_APPTAINER" --version >/dev/null 2>&1; then return; fi
	done
	if ! command -v micromamba >/dev/null; then
		echo "test.sh: the tests of containers need apptainer, or micromamba to install it, and neither is on the PATH" >&2
		return 1
	fi
	dir=$own
	((EUID != 0)) || dir=$shared # root's tests run it as nobody, who cannot enter root's home
	JOBFAN_TEST_APPTAINER=$dir/bin/apptainer
	rm -rf "$dir"
	(umask 022 && micromamba create -y -q -p "$dir" --override-channels -c conda-forge "apptainer=$version")
}

test_go() {
	# Go's cache of results knows nothing of the cluster, hence -count. .ci/run has vetted already.
	go test -race -vet=off -count 1 -timeout 60m -parallel 8 "$@"
}

# The tests mostly wait, so there are more processes than cores.
test_python() {
	local venv
	venv=$(scripts/python-env.sh test) || return
	(cd python && "$venv/bin/python" -m pytest --numprocesses 4 --dist worksteal "$@")
}

finish() {
	local status=$?
	trap '' HUP INT TERM # a second Ctrl-C must not leave daemons behind
	scripts/slurm-cluster.sh down "$cluster" || status=1
	if ((status == 0)); then
		rm -rf "$cluster"
	else
		echo "test.sh: the cluster's logs are in $cluster/log" >&2
	fi
	exit "$status"
}

if ! command -v go >/dev/null; then
	echo "test.sh: go is not on the PATH; install the version that go.mod names" >&2
	exit 1
fi
install_missing
if [[ ${1-} == --install ]]; then
	find_apptainer
	exit
fi
[[ ${1-} == --python ]] || find_apptainer || true # the tests that need it will fail, and the others can run

cluster=$(mktemp -d /tmp/jobfan.XXXXXX) # short, as it will hold sockets
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
scripts/slurm-cluster.sh up "$cluster"

export RAPID_SEED=${RAPID_SEED:-1} # the same cases each time; 0 draws new ones
export JOBFAN_TEST_CLUSTER=$cluster JOBFAN_TEST_REQUIRE=1
if [[ ${1-} == --python ]]; then
	test_python "${@:2}"
elif (($#)); then
	test_go "$@"
else
	# One after the other, as each suite alone fills the cluster and the cores.
	unset JOBFAN_BINARY
	failed=0
	test_go . || failed=1
	mapfile -t packages < <(go list ./... | tail -n +2)
	test_go -p 4 "${packages[@]}" || failed=1 # these mostly wait, so more of them fit than there are cores
	test_python || failed=1
	exit $failed
fi

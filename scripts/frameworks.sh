#!/usr/bin/env bash
# Runs the tests that use real machine-learning frameworks, on Linux. Installs
# each from conda-forge on first use (1 to 2 GB, in ~/.cache/jobfan-ci).
#
#   scripts/frameworks.sh                     every framework that has tests
#   scripts/frameworks.sh torch -- -v         these ones, with these flags of "go test"
#
# Frameworks can ask a cloud's metadata address where they are. So the tests and
# their Slurm cluster run in a network namespace that has only loopback.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

declare -rA packages=(
	[torch]='pytorch-cpu=2.13.0 numpy'
	[jax]='jax=0.10.2 jaxlib=0.10.2=cpu*'
	[tensorflow]='tensorflow-cpu=2.19.1'
)
readonly cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/jobfan-ci

say() { echo "frameworks.sh: $*" >&2; }
skip() {
	say "skipped, as $*"
	[[ -z ${CI:-} ]] # there, nothing may be skipped
	exit
}

# install NAME DIR makes the environment, unless a whole one with these packages is there.
install() {
	local wanted
	read -ra wanted <<<"python=3.12 ${packages[$1]}"
	[[ $(cat "$2/.packages" 2>/dev/null) != "${wanted[*]}" ]] || return 0
	command -v micromamba >/dev/null || skip "micromamba, which installs $1, is not on the PATH"
	say "installing ${wanted[*]} in $2"
	rm -rf "$2"
	micromamba create -y -q -p "$2" --override-channels -c conda-forge "${wanted[@]}"
	echo "${wanted[*]}" >"$2/.packages"
}

names=()
while (($#)) && [[ $1 != -- ]]; do
	[[ -v packages[$1] ]] || { say "there is no framework $1; there are: ${!packages[*]}"; exit 2; }
	names+=("$1")
	shift
done
(($# == 0)) || shift
if ((${#names[@]} == 0)); then
	for name in "${!packages[@]}"; do
		if [[ -d internal/testkit/frameworks/testdata/$name ]]; then names+=("$name"); fi
	done
fi

isolate=(unshare --net)
((EUID == 0)) || isolate+=(--map-root-user)
"${isolate[@]}" true || skip "no network namespace can be made here"

# All that needs the network comes first.
environment=(PATH="$(go env GOROOT)/bin:$PATH:/usr/sbin:/sbin" HOME="${HOME:-/tmp}" GOPROXY=off
	GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)")
for name in "${names[@]}"; do
	install "$name" "$cache/$name"
	environment+=("JOBFAN_TEST_${name^^}=$cache/$name/bin/python")
done
scripts/test.sh --install
go list -deps -test ./internal/testkit/frameworks >/dev/null # fetches the modules

# Slurm resolves names with AI_ADDRCONFIG, for which 127.0.0.1 alone is no IPv4.
exec env -i "${environment[@]}" "${isolate[@]}" \
	sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"' sh \
	scripts/test.sh ./internal/testkit/frameworks "$@"

#!/usr/bin/env bash
# Builds a release of the work tree into dist/, which it replaces: an archive and
# a wheel for each target, a .deb and an .rpm for each of Linux, and SHA256SUMS.
# Needs Go, git, GNU tar, and Python 3.10 or later with venv.
#
#   scripts/release.sh v1.2.3
#   scripts/release.sh                        the version that Go gives this commit
#   TARGETS=linux/amd64 scripts/release.sh    only these targets
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022
export CGO_ENABLED=0

readonly all_targets='linux/amd64 linux/arm64 darwin/amd64 darwin/arm64'
readonly nfpm_version=2.45.2
readonly tools=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/jobfan-ci/nfpm-$nfpm_version
readonly root=$PWD

die() {
	echo "release.sh: $*" >&2
	exit 2
}

# build OUTPUT [FLAG...]
# The tag leaves out a Markdown library that jobfan does not use, and that slows every start.
build() {
	go build -tags urfave_cli_no_docs -trimpath -buildvcs=false -o "$@" .
}

# stage_common fills a directory with all but the program.
stage_common() {
	local dir=$1 shell
	mkdir -p "$dir/completions" "$dir/man"
	cp -R LICENSE README.md docs "$dir"
	build "$work/jobfan" -ldflags "$ldflags"
	# The settings of whoever builds must not get in the way.
	env -i "$work/jobfan" manual | gzip -9n >"$dir/man/jobfan.1.gz"
	for shell in bash zsh fish; do
		env -i "$work/jobfan" completion $shell >"$dir/completions/jobfan.$shell"
	done
	chmod -R u=rwX,go=rX "$dir"
}

# release OS ARCH
release() {
	local name=jobfan_${version#v}_$1_$2 format
	cp -R "$work/common" "$work/$name"
	GOOS=$1 GOARCH=$2 build "$work/$name/jobfan" -ldflags "$ldflags"
	find "$work/$name" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -c "$name" | gzip -n >"$work/dist/$name.tar.gz"
	(cd python && GOOS=$1 GOARCH=$2 JOBFAN_WHEEL_BINARY=$work/$name/jobfan JOBFAN_WHEEL_VERSION=$version \
		HATCH_QUIET=1 "$venv/bin/hatchling" build --target wheel --directory "$work/dist")
	[[ $1 == linux ]] || return 0
	[[ -x $tools/nfpm ]] || GOBIN=$tools go install -trimpath "github.com/goreleaser/nfpm/v2/cmd/nfpm@v$nfpm_version"
	for format in deb rpm; do
		(cd "$work/$name" && VERSION=$version ARCH=$2 "$tools/nfpm" package \
			--config "$root/packaging/nfpm.yaml" --packager $format --target "$work/dist/" >/dev/null)
	done
}

(($# <= 1)) || die "usage: scripts/release.sh [VERSION]"
read -ra targets <<<"${TARGETS:-$all_targets}"
for target in "${targets[@]}"; do
	[[ " $all_targets " == *" $target "* ]] || die "there is no target $target; TARGETS takes any of: $all_targets"
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=${1-}
if [[ ! $version ]]; then
	build "$work/jobfan" -buildvcs=true
	version=$("$work/jobfan" --version)
	version=${version##* }
fi
[[ $version =~ ^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.]+)?$ ]] ||
	die "\"$version\" is no version; give one such as v1.2.3 or v1.2.3-rc.1"
version=v${version#v} # as go install would have it
ldflags="-s -w -X github.com/jobfan/jobfan/internal/cli.version=$version"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

venv=$(scripts/python-env.sh build)
mkdir "$work/dist"
stage_common "$work/common"
for target in "${targets[@]}"; do
	release "${target%/*}" "${target#*/}"
done
(cd "$work/dist" && sha256sum jobfan* >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
printf '%s\n' dist/*

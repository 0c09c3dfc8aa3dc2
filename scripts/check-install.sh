#!/usr/bin/env bash
# Installs the commit at HEAD in each way that docs/install.md gives, and runs the
# README's main job with each, outside the checkout, and a Python function with
# those that pip makes. On Debian or Ubuntu; it needs root or sudo for the .deb,
# which it removes again.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022

readonly module=github.com/jobfan/jobfan tag=v0.99.0

die() {
	echo "check-install.sh: $*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# as_user runs a command as someone other than root, who has no settings and no Go.
as_user() {
	local drop=()
	((EUID != 0)) || drop=(setpriv --reuid nobody --regid nogroup --clear-groups)
	"${drop[@]}" env -i -C "$work/home" HOME="$work/home" PATH=/usr/bin:/bin JOBFAN_SITE_CONFIG=/dev/null "$@"
}

# check WAY PROGRAM VERSION
check() {
	local said
	said=$(as_user "$2" --version)
	[[ $said == "jobfan version $3" ]] || die "$1: --version says \"$said\", not $3"
	as_user "$2" run -k -- sha256sum <"$work/inputs" >"$work/got" || die "$1: the job failed"
	cmp "$work/want" "$work/got" || die "$1: the job's output is not that of xargs"
	echo "ok  $1: $3, $(wc -l <"$work/got") tasks as $(as_user id -un), at ${SECONDS}s"
}

from_clone() {
	GOBIN=$work/bin go install -C "$work/clone" -buildvcs=auto .
	check "go install in a clone" "$work/bin/jobfan" $tag
	GOBIN=$work/bin go install -C "$work/clone" -buildvcs=false .
	check "the same with -buildvcs=false" "$work/bin/jobfan" "(devel)"
}

# The module comes from the bare clone and the others from this machine's cache,
# into a cache of their own, which keeps the made-up tag out of the real one.
from_url() {
	local downloads
	downloads=$(go env GOMODCACHE)/cache/download
	go mod download -C "$work/clone"
	git config --file "$work/gitconfig" "url.file://$work/jobfan.git.insteadOf" "https://$module"
	GIT_CONFIG_GLOBAL=$work/gitconfig GIT_ALLOW_PROTOCOL=file GOPRIVATE=$module GOPROXY=file://$downloads GONOPROXY=$module \
		GOSUMDB=off GOMODCACHE=$work/modules GOBIN=$work/bin go install -C "$work" -modcacherw "$module@$tag" 2>&1 |
		sed '/^go: downloading/d'
	check "go install from a git URL" "$work/bin/jobfan" $tag
}

from_release() {
	local arch dist=$work/clone/dist
	arch=$(go env GOHOSTARCH)
	TARGETS=linux/$arch "$work/clone/scripts/release.sh" >/dev/null
	(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
	tar -C "$work" -xf "$dist"/*.tar.gz
	check "the archive" "$work/jobfan_${tag#v}_linux_$arch/jobfan" $tag

	installed=1
	as_root dpkg --install "$dist"/*.deb >/dev/null
	check "the .deb" jobfan $tag
	! ldd /usr/bin/jobfan &>/dev/null || die "the program is not static"
	# Slim images leave man pages out as they install, so ask dpkg.
	(($(dpkg --listfiles jobfan | grep -cE '/(jobfan\.1\.gz|completions/jobfan|_jobfan|jobfan\.fish|copyright)$') == 5)) ||
		die "the .deb lacks the man page, a completion or the licence"
	remove_package
	[[ ! -e /usr/bin/jobfan ]] || die "removing the package left the program behind"
}

# with_pip WAY ARGUMENT... installs into a new environment, which is never activated.
# Its Python is the system's, which another user can run.
with_pip() {
	local venv=$work/venv said
	/usr/bin/python3 -m venv --clear --without-pip "$venv"
	(cd "$work" && "$tools/bin/pip" --python "$venv/bin/python" install --quiet --disable-pip-version-check "${@:2}")
	check "$1" "$venv/bin/jobfan" $tag
	! ldd "$venv/bin/jobfan" &>/dev/null || die "$1: the program is not static"
	[[ $(head -c 4 "$venv/bin/jobfan") == $'\x7fELF' ]] || die "$1: jobfan is a script, and not the program itself"
	said=$(as_user "$venv/bin/python" -c '
import importlib.metadata, importlib.resources, jobfan
with jobfan.Executor(2) as ex:
    print(*ex.map(lambda n: n * n, [2, 3]), importlib.metadata.version("jobfan"))
assert importlib.resources.files(jobfan).joinpath("py.typed").is_file()')
	[[ $said == "4 9 ${tag#v}" ]] || die "$1: Python says \"$said\", not 4 9 ${tag#v}"
}

for_python() {
	local said
	tools=$(scripts/python-env.sh build)
	with_pip "pip install in a clone" "$work/clone/python"
	with_pip "pip install from a git URL" "git+file://$work/jobfan.git@$tag#subdirectory=python"
	with_pip "the wheel" "$work"/clone/dist/*.whl 'cloudpickle==3.0.0' # the oldest that it allows

	said=$(env -C "$work/clone/python" PATH=/nowhere "$tools/bin/hatchling" build --target wheel 2>&1) || true
	[[ $said == *"needs Go"* ]] || die "without Go, building the wheel says: $said"
}

remove_package() {
	[[ ! $installed ]] || as_root dpkg --purge jobfan >/dev/null
	installed=''
}

[[ ! -e /usr/bin/jobfan ]] || die "this would replace /usr/bin/jobfan; remove that package first"
installed=''
work=$(mktemp -d /tmp/jobfan-install.XXXXXX) # where another user can reach it
trap 'remove_package; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
chmod 755 "$work"
mkdir "$work/home"
((EUID != 0)) || chown nobody "$work/home"

# One Go throughout, and the flags of a release, so that all builds share the cache.
goroot=$(go env GOROOT)
export PATH=$goroot/bin:$PATH GOTOOLCHAIN=local GOFLAGS=-trimpath CGO_ENABLED=0

git clone --quiet --bare --no-tags . "$work/jobfan.git"
git -C "$work/jobfan.git" update-ref refs/tags/$tag HEAD
git -c advice.detachedHead=false clone --quiet --branch $tag "$work/jobfan.git" "$work/clone"

cp -R "$goroot/src/net" "$work/net" # Go itself may lie in a private home
chmod -R u+w,a+rX "$work/net"
find "$work/net" -name '*.go' >"$work/inputs"
xargs sha256sum <"$work/inputs" >"$work/want"

from_clone
from_url
from_release
for_python

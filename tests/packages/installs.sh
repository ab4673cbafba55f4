#!/bin/bash
# installs.sh WAY... installs rekern in each of these ways, and runs job.sh with it. The user is nobody,
# every path has spaces, and neither the checkout nor the sources are there when the job runs.
set -euo pipefail
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

release=$checkout/build/release
nvcc=$(sed -n 's/^NVCC = //p' "$release/Makefile")
pytorch=$checkout/build/pytorch-1.13.1
home="$roots/some one"
sources="$home/my sources"
prefix="$home/my tools"

# With ccache, only the first way compiles everything.
as_user() {
	local settings
	mapfile -t settings < <(network_settings)
	setpriv --reuid nobody --regid nogroup --clear-groups env -i -C "$home" HOME="$home" \
		TMPDIR="$home/my scratch" PATH="/usr/lib/ccache:${nvcc%/*}:/usr/bin:/bin" \
		CCACHE_DIR="$roots/ccache" CCACHE_NOHASHDIR=1 "${settings[@]}" "$@" </dev/null
}

make_home() {
	rm -rf "$home"
	mkdir -p "$home/my scratch" "$home/my job" "$sources" "$roots/ccache"
	cp "$release"/fixtures/{render,causes} "$checkout"/fixtures/renderer/* \
		"$checkout/tests/packages/job.sh" "$home/my job"
	chown -R nobody: "$home" "$roots/ccache"
}

# Sets $url to a repository with one commit of the sources.
make_repository() {
	copy_sources "$sources/origin"
	chown -R nobody: "$sources"
	as_user env -C "$sources/origin" sh -ec 'git init -q -b main; git add -A
		git -c user.name=test -c user.email=test@example.org commit -qm Sources'
	url=file://${sources// /%20}/origin
}

install_source() {
	make -s -C "$release" dist >/dev/null
	mv "$release/rekern-$(sed -n 's/^VERSION = //p' "$release/Makefile").tar.gz" "$sources/source.tar.gz"
	as_user tar -C "$sources" --strip-components=1 -xzf "$sources/source.tar.gz"
	as_user env -C "$sources" ./configure -q --prefix="$prefix"
	as_user make -s -j"$(nproc)" -C "$sources" install >/dev/null
}

install_portable() {
	cp "$("$checkout/dev" dist)" "$sources/portable.tar.gz"
	as_user mkdir "$prefix"
	as_user tar -C "$prefix" --strip-components=1 -xzf "$sources/portable.tar.gz"
}

install_clone() {
	make_repository
	as_user git clone -q "$url" "$sources/rekern"
	as_user "$sources/rekern/dev" install "${prefix##*/}"
}

install_pip() {
	make_repository
	as_user "$(realpath "$pytorch/bin/python")" -m venv "$prefix"
	as_user "$prefix/bin/python" -m pip install -q --disable-pip-version-check "git+$url"
}

# An empty folder covers the checkout, but for the PyTorch in it.
run_job() {
	local python
	python=$(realpath "$pytorch")
	mkdir "$home/pytorch"
	mount --bind "$python" "$home/pytorch"
	mount -t tmpfs tmpfs "$checkout"
	mkdir -p "$python"
	mount --bind "$home/pytorch" "$python"
	as_user env -C "$home/my job" PATH="$prefix/bin:/usr/bin:/bin" ./job.sh "$python/bin/python"
}

need_root "act as another user"
[ -d "$pytorch" ] || die "this needs the PyTorch that './dev setup --all' installs"
if [ "$1" = --job ]; then
	run_job
	exit
fi
for way; do
	say "$way: installing"
	make_home
	"install_$way"
	rm -rf "$sources"
	say "$way: running the job"
	unshare --mount "$0" --job >"$roots/job.log" 2>&1 || die "the job failed; see $roots/job.log"
	say "$way passed"
done
rm -rf "$home" "$roots/job.log"

#!/bin/bash
# debian.sh RELEASE [--again] [SUITE]... runs the README's two commands in a minimal Debian that has
# no compiler and no CUDA, as a user with sudo. A failed root stays, and --again goes on in it.
set -euo pipefail
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

release=$1
shift
base=$roots/$release.tar
root=$roots/$release
folder="/home/user/my projects/rekern"

mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

make_base() {
	command -v debootstrap >/dev/null || die "this needs debootstrap"
	say "making $base"
	unshare --mount debootstrap --variant=minbase --include=sudo "$release" "$root" "$(mirror)" \
		>"$roots/$release.log"
	tar -C "$root" -cf "$base.new" . && mv "$base.new" "$base"
}

copy_network_settings() {
	local certificates=/usr/local/share/ca-certificates
	cp -L /etc/resolv.conf /etc/hosts "$root/etc"
	apt-config dump | grep -Ei '^Acquire::https?::Proxy' >"$root/etc/apt/apt.conf.d/proxy" || true
	[ ! -d $certificates ] || cp -rL $certificates "$root${certificates%/*}"
}

remove_root() {
	rm -rf --one-file-system "$root"
}

make_root() {
	remove_root
	mkdir -p "$root"
	if [ -f "$base" ]; then
		tar -C "$root" -xf "$base"
	else
		make_base
	fi
	copy_network_settings
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/no-fsync"
	chroot "$root" useradd --create-home --user-group user
	echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
}

# The mounts belong to a namespace, and end with the command.
as_user() {
	local settings
	mapfile -t settings < <(network_settings)
	say "$release: $*"
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount bash -ec 'mount --rbind "$0" "$0"; mount --rbind /dev "$0/dev"
		mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys"; exec chroot "$0" "$@"' \
		"$root" setpriv --reuid user --regid user --init-groups \
		env -i -C "$folder" HOME=/home/user USER=user PATH=/usr/local/bin:/usr/bin:/bin \
		"${settings[@]}" "$@" </dev/null ||
		die "'$*' failed in $root"
}

need_root "enter another root"
if [ "${1:-}" = --again ]; then
	shift
else
	make_root
fi
copy_sources "$root$folder"
chroot "$root" chown -R user: /home/user
as_user ./dev demo
as_user ./dev test "$@"
remove_root
say "$release passed"

# shellcheck shell=bash
# What the checks of the packages share. They work in $REKERN_ROOTS, or else in a folder of /var/tmp.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # for the scripts that read this
roots=${REKERN_ROOTS:-/var/tmp/rekern-roots}

say() {
	echo "packages: $*, after $SECONDS s" >&2
}

die() {
	echo "packages: $*" >&2
	exit 1
}

need_root() {
	[ "$(id -u)" = 0 ] || die "this needs root, to $*"
}

# copy_sources FOLDER copies what a commit of the checkout would hold, and leaves unchanged files alone.
copy_sources() {
	mkdir -p "$1"
	git -C "$checkout" ls-files -z --cached --others --exclude-standard |
		tar -C "$checkout" --null -T - --ignore-failed-read -cf - |
		tar -C "$1" --touch --keep-newer-files --warning=no-ignore-newer -xf -
}

# Prints how this machine reaches the registries, as one NAME=VALUE a line.
network_settings() {
	env | grep -Ei '^(https?|no)_proxy=' || true
	python3 -m pip config list 2>/dev/null | tac |
		sed -En "s/^[^=]*\.(cert|index-url|proxy|trusted-host)='(.*)'$/PIP_\U\1\E=\2/p" |
		sed -E 's/^(PIP_[A-Z]*)-/\1_/'
}

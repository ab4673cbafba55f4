#!/bin/sh
# slowdown.sh FIXTURES searches 64 commits for a slowdown of 20%, by the host's clock and in both ways,
# with rekern on the PATH. It fails when a search does not name the commit.
set -eu

source=$(cd "$(dirname "$0")/../.." && pwd)
laps=$(cd "$1" && pwd)/laps
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$source/fixtures/slowing/history.sh" library
git -C library show v1:laps.ptx >good.ptx
rekern record --device cpu -o ref.rekern -- "$laps" good.ptx 2 100 >/dev/null

# The first word names the way.
search() {
	way=$1
	shift
	start=$(date +%s)
	rekern bisect ref.rekern --repo library --good v1 --bad main --device cpu --work work \
		--slower-than 1.1 --repeat 1000 "$@" >result.txt
	echo "SLOWDOWN of 20% in 64 commits, by $way: $(($(date +%s) - start)) s at a load of $(cut -d ' ' -f 1 /proc/loadavg)"
	grep -e '^The slowdown' -e '^  time ' -e '^  kernel ' -e ' tests in ' result.txt
	grep "^First bad commit: $(git -C library rev-parse culprit)" result.txt
}

search --code --code laps.ptx
search "the command" -- "$laps" laps.ptx 2 100

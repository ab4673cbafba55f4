#!/bin/sh
# bisect.sh times both ways to bisect the fixture library, with rekern on the PATH. It fails when the
# tests with --code take a tenth of the others' time, or more. Builds are left out, and so are repeats.
set -eu

source=$(cd "$(dirname "$0")/../.." && pwd)
rounds=500
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$source/fixtures/library/history.sh" library
git clone -q -c advice.detachedHead=false -b v1 library good
make -s -C good
rekern record --device cpu -o ref.rekern -- good/train $rounds >/dev/null

# Prints the seconds of all tests.
bisect() {
	rekern bisect ref.rekern --repo library --good v1 --bad main --build make --device cpu \
		--work work --repeat 1 --json "$@" >result.json 2>/dev/null
	grep -q "\"first_bad_commit\": \"$(git -C library rev-parse culprit)\"" result.json
	awk '/"test_seconds"/ { sum += $2 } END { print sum }' result.json
}

whole=$(bisect -- ./train $rounds)
code=$(bisect --code libsmooth.so)
echo "$whole $code" | awk -v steps=$((2 * rounds)) '{
	printf "BISECTION of 64 commits, %d steps: the command %.2f s, --code %.2f s\n", steps, $1, $2
	printf "The ratio is to be under 0.1: it is %.3f\n", $2 / $1
	exit $2 >= $1 / 10
}'

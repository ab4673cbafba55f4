#!/bin/bash
# report.sh FIXTURES makes reports at full size, with rekern on the PATH: of a fault in one tile of a
# 1 GiB buffer, and of a million steps. It needs 6 GB of disk and of memory.
set -euo pipefail

fixtures=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# under FILE BYTES fails unless the file is smaller.
under() {
	echo "$1 is to be under $2 bytes: it has $(stat -c %s "$1")"
	[ "$(stat -c %s "$1")" -lt "$2" ]
}

cp "$fixtures/tile" .
rekern record --device cpu:a100 -o ref.rekern -- ./tile blend 16384
SECONDS=0
rekern report ref.rekern --device cpu:rtx3080 --json -o repro.zip >reported.json
echo "REPORT of 1 GiB: $SECONDS s"
under repro.zip 25000000

rm tile ref.rekern
mkdir clean
mv repro.zip clean
SECONDS=0
(cd clean && rekern replay repro.zip --json) >replayed.json || [ $? = 1 ]
echo "REPLAY of its zip: $SECONDS s"
grep -q '"reproduced": true' replayed.json
divergence() {
	sed -n '/"first_divergence"/,/^  }/p' "$1"
}
diff <(divergence reported.json) <(divergence replayed.json)
echo "It fails in the same way, to the last value"

rekern record --device cpu:a100 -o long.rekern -- "$fixtures/tile" count 1000000
rekern report long.rekern --device cpu:rtx3080 -o issue.md -o report.html >/dev/null
grep -q 'diverged at step 700000' issue.md
under issue.md 65536
under report.html 1000000

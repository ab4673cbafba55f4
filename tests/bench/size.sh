#!/bin/bash
# size.sh STEPPER [CASE]... measures verbs on large and on long traces, with rekern on the PATH. Each
# case runs at a tenth of its size and whole. The second run drifts in every step, and goes wrong
# near its end. Memory is the peak of the largest process. It needs 25 GB in $TMPDIR.
set -euo pipefail

stepper=$1
shift
most_megabytes=512
most_ratio=12
most_show_seconds=0.1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
missed=0
declare -A tenth

# require CONDITION, in awk's words
require() {
	awk "BEGIN { exit !($1) }" && return
	echo "  MISSED: $1"
	missed=1
}

# timed STATUS COMMAND... sets $seconds, $megabytes, and $own_seconds, which leave out the system's work.
timed() {
	local status=0 kibibytes start=$EPOCHREALTIME
	/usr/bin/time -q -f '%U %M' -o usage "${@:2}" >out 2>log || status=$?
	seconds=$(awk "BEGIN { printf \"%.3f\", $EPOCHREALTIME - $start }")
	read -r own_seconds kibibytes <usage
	megabytes=$((kibibytes * 1024 / 1000000))
	[ $status = "$1" ] || { cat log out; echo "${*:2} exited with $status"; exit 1; } >&2
}

# Else a tenth would be read from memory, and the whole from the disk.
drop_from_cache() {
	find . -name '*.rekern' -exec dd if={} iflag=nocache count=0 status=none \;
}

# ratio A B
ratio() {
	awk "BEGIN { printf \"%.1f\", $1 / $2 }"
}

# compare_with_tenth NAME starts a line and sets $growth, or fails after it has noted a tenth's times.
compare_with_tenth() {
	if [ "$share" = 10 ]; then
		tenth[$1]=$seconds tenth[$1-own]=$own_seconds
		return 1
	fi
	growth=$(ratio "$seconds" "${tenth[$1]}")
	printf '  %-7s %6.1f s, %4s times a tenth' "$1" "$seconds" "$growth"
}

# measure VERB STATUS ARGUMENT...
measure() {
	local verb=$1 own=0
	drop_from_cache
	timed "$2" rekern "$verb" "${@:3}"
	compare_with_tenth "$verb" || return 0
	# The program has its buffer, and so has a worker that runs one of its kernels again.
	case $verb-$kind in record-* | diff-kernels | report-kernels) own=$((bytes / 1000000)) ;; esac
	echo " ($(ratio "$own_seconds" "${tenth[$verb-own]}") in user time); $((megabytes - own)) MB and $own of buffers"
	require "$growth <= $most_ratio && $megabytes - $own < $most_megabytes"
}

# What the system alone takes for such a file. It has no target, and shows whose a missed ratio is.
measure_the_disk() {
	drop_from_cache
	timed 0 dd if=a.rekern of=copy bs=64K conv=fsync
	rm copy
	compare_with_tenth dd || return 0
	echo
}

# run_case KIND STEPS BYTES
run_case() {
	local kind=$1 bytes=$3 steps wrong share
	echo "$2 $1 of $bytes bytes"
	for share in 10 1; do
		steps=$(($2 / share)) wrong=$(($2 * 3 / 4 / share))
		rm -f ./*.rekern
		measure record 0 --device cpu -o a.rekern -- "$stepper" "$1" -n $steps -s "$bytes"
		measure verify 0 a.rekern
		measure_the_disk
		timed 0 rekern record --device cpu -o b.rekern -- "$stepper" "$1" -n $steps -s "$bytes" -d 1e-6 -w $wrong
		measure diff 1 a.rekern b.rekern
		measure report 0 a.rekern b.rekern -o issue.md -o report.html -o repro.zip
		grep -q "diverged at step $wrong" issue.md
	done
	drop_from_cache
	timed 0 rekern show a.rekern --step $wrong
	echo -n "  show of one step, in a trace of $(stat -c %s a.rekern) bytes, takes $seconds s from the disk"
	timed 0 rekern show a.rekern --step $wrong
	echo ", and then $seconds s"
	require "$seconds < $most_show_seconds"
}

one_megabyte_more() {
	local kind steps sizes=()
	for kind in kernels ops; do
		for steps in 2 3; do
			timed 0 rekern record --device cpu -o a.rekern -- "$stepper" $kind -n $steps -s 1000000000 -c 1000000 -f
			sizes[steps]=$(stat -c %s a.rekern)
		done
		echo "Changing 1 MB of 1 GB adds $((sizes[3] - sizes[2])) bytes to a trace of $kind, of ${sizes[2]}"
		require "${sizes[3]} - ${sizes[2]} <= 1200000"
	done
}

[ $# != 0 ] || set -- change large-ops large-kernels long-ops long-kernels
for name; do
	case $name in
	change) one_megabyte_more ;;
	large-*) run_case "${name#*-}" 40 250000000 ;;
	long-*) run_case "${name#*-}" 1000000 256 ;;
	*) echo "size.sh: there is no case $name" >&2 && exit 2 ;;
	esac
done
exit $missed

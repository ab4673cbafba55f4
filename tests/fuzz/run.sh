#!/bin/bash
# Usage: tests/fuzz/run.sh [SECONDS] [TARGET]...
# Builds with clang in build/fuzz, and fuzzes each target for 600 seconds of CPU time or as many as
# given. It stops at a finding. `./dev build` must have run, since the fixtures are the seeds.
set -euo pipefail

cd "$(dirname "$0")/../.."
root=$PWD
here=$root/tests/fuzz
build=$root/build/fuzz
release=$root/build/release

# Tracing comparisons would take two thirds of the executor's time. The row loops' own flags are GCC's.
build_fuzzer() {
	local coverage="-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp"
	mkdir -p "$build"
	cd "$build"
	[ -e Makefile ] || "$root/configure" -q --enable-sanitizers CC=clang \
		NVCC="$(sed -n 's/^NVCC = //p' "$release/Makefile")" \
		CFLAGS="-O1 -gline-tables-only $coverage -Wno-unknown-pragmas"
	make -s -j"${JOBS:-$(nproc)}" tests/fuzz/fuzzer "libportable_a_CFLAGS=\$(AM_CFLAGS)" >/dev/null
	# The verbs look for the CPU device there.
	ln -sfn "$release/lib" tests/lib
}

fuzz() {
	local target=$1 work=$build/runs/$1 dictionary=$here/dictionaries/${1/executor/ptx} options=()
	mkdir -p "$work"/{found,grown,seeds,files}
	(cd "$work/seeds" && "$here/seeds.sh" "$target" "$release")
	[ ! -e "$dictionary" ] || options=(-dict="$dictionary")
	(
		cd "$work/files"
		export REKERN_FUZZ_TARGET=$target REKERN_FUZZ_SECONDS=$seconds
		TIMEFORMAT='seconds: %U %S'
		time "$build/tests/fuzz/fuzzer" "${options[@]}" -entropic_scale_per_exec_time=1 \
			-max_len=16384 -len_control=0 -timeout=10 -rss_limit_mb=2048 -print_final_stats=1 \
			-artifact_prefix="$work/found/" "$work/grown" "$work/seeds" "$here/corpus/$target"
	) >"$work/log" 2>&1
}

summarize() {
	awk -v name="$1" '
		/ cov: / { for (i = 1; i < NF; i++) if ($i == "cov:") edges = $(i + 1) }
		/^seconds: / { seconds = $2 + $3 }
		/number_of_executed_units/ { runs = $2 }
		END { printf "%s: %d CPU seconds, %d runs, %d edges\n", name, seconds, runs, edges }
	' "$build/runs/$1/log"
}

seconds=600
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
	seconds=$1
	shift
fi
[ $# != 0 ] || set -- "$here"/corpus/*
build_fuzzer
for target in "${@##*/}"; do
	if ! fuzz "$target"; then
		grep -v '^#[0-9]*[[:space:]]*\(NEW\|REDUCE\)' "$build/runs/$target/log" | tail -n 100 >&2
		exit 1
	fi
	summarize "$target"
done

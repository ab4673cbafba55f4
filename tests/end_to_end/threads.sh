#!/bin/bash
# threads.sh BUILD SANITIZED records programs with threads, at each level, under ThreadSanitizer. The
# recorder and librekern.so come from the second build. `./dev test --threads` calls it.
set -euo pipefail

build=$1
sanitized=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cp -a "$build"/{bin,lib} .
cp "$sanitized/lib/rekern/record/libcuda.so.1" lib/rekern/record
nm -D lib/rekern/record/libcuda.so.1 | grep __tsan_write >/dev/null
runtime=$(ldd "$sanitized/tests/programs/stepper" | awk '/libtsan/ { print $3 }')
PATH=$sanitized/tests/programs:$build/fixtures:$build/lib/rekern/selftest:$PATH
# The CPU device is not instrumented, so the sanitizer cannot see how its threads keep order.
printf "%s\n" called_from_lib:librekern-driver.so mutex:__run_exit_handlers >suppressions
export TSAN_OPTIONS="log_path=$scratch/race suppressions=$scratch/suppressions die_after_fork=0"
# Its allocator would read the clock, through a hook of the recorder, while a thread is half gone.
TSAN_OPTIONS+=" allocator_release_to_os_interval_ms=-1"
passed=0

# Old runtimes of the sanitizer cannot cope with the address layouts of new kernels.
run() {
	if ! setarch -R "$@" >log 2>&1 || compgen -G 'race.*' >/dev/null; then
		cat log race.* >&2 || true
		echo "this failed: $*" >&2
		exit 1
	fi
	passed=$((passed + 1))
}

record() {
	run env LD_PRELOAD="$runtime" bin/rekern record --device cpu --patience 1 -o t.rekern "$@"
}

for level in full summary timing; do
	record --level $level -- stepper ops -t 4 -n 200 -e
	record --level $level -- stepper kernels -t 4 -n 50 -s 200000
	record --level $level -- plumbing threads
	record --level $level -- plumbing-per-thread threads
	record --level $level -- waiting host-thread
	record --level $level -- waiting capture-in-thread
done
for kind in ops kernels; do
	record --last 7 -- stepper $kind -t 4 -n 100 -N 50
	record --last 7 --level summary -- stepper $kind -t 4 -n 100 -N 50
	record --max-size 0.1 -- stepper $kind -t 4 -n 200
	record --stop-after 300 -- stepper $kind -t 4 -n 1000000
done
run stepper ops -t 4 -n 200 -o t.rekern
echo "$passed passed, 0 failed, 0 skipped"

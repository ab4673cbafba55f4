/* What libFuzzer calls. $REKERN_FUZZ_TARGET names the target; $REKERN_FUZZ_SECONDS may end it. */
#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/times.h>
#include <unistd.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const struct fuzz_target *target;
static double most_seconds;

/* libFuzzer's own limit counts the wall clock. This counts the workers of the verbs too. */
static double cpu_seconds(void)
{
	struct tms used;

	times(&used);
	return (double)(used.tms_utime + used.tms_stime + used.tms_cutime + used.tms_cstime) /
	       (double)sysconf(_SC_CLK_TCK);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("REKERN_FUZZ_TARGET");
	const char *seconds = getenv("REKERN_FUZZ_SECONDS");

	if (!name || !(target = fuzz_target_named(name))) {
		fputs("Set REKERN_FUZZ_TARGET to a target in tests/fuzz/fuzz.h.\n", stderr);
		exit(2);
	}
	most_seconds = seconds ? strtod(seconds, NULL) : 0;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target->run(data, size);
	/* At SIGUSR1 libFuzzer prints its counts and exits with 0. */
	if (most_seconds > 0 && cpu_seconds() > most_seconds)
		raise(SIGUSR1);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	size_t changed = target->mutate ? target->mutate(data, size, room, seed) : 0;

	return changed ? changed : LLVMFuzzerMutate(data, size, room);
}

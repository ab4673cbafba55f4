/* What libFuzzer calls. $REKERN_FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const struct fuzz_target *target;

/* At SIGUSR1 libFuzzer finishes its input, prints its counts and exits with 0. */
static void end_run(int number)
{
	raise(SIGUSR1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("REKERN_FUZZ_TARGET");

	if (!name || !(target = fuzz_target_named(name))) {
		fputs("Set REKERN_FUZZ_TARGET to a target in tests/fuzz/fuzz.h.\n", stderr);
		exit(2);
	}
	signal(SIGXCPU, end_run);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target->run(data, size);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	size_t changed = target->mutate ? target->mutate(data, size, room, seed) : 0;

	return changed ? changed : LLVMFuzzerMutate(data, size, room);
}

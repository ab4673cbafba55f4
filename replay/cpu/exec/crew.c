#include "cpu/exec/crew.h"

#include "base/io.h"
#include "base/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

/* Jobs follow each other sooner than a sleeping thread wakes. */
#define SPIN_SECONDS 100e-6

/* A number that threads wait on. */
struct signal {
	_Alignas(64) atomic_uint value;
	atomic_uint sleepers;
};

static struct {
	struct signal door; /* odd while members may join the job */
	struct signal inside;
	void (*job)(void *data, unsigned member);
	void *data;
	unsigned size;
	unsigned threads;
} crew;

static void add(struct signal *signal, int change)
{
	signal->value += change;
	if (signal->sleepers)
		syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Returns the new value. */
static unsigned wait_for_change(struct signal *signal, unsigned old)
{
	double start = rk_now();
	unsigned value;

	while ((value = signal->value) == old) {
		if (rk_now() - start < SPIN_SECONDS) {
			_mm_pause();
			continue;
		}
		signal->sleepers++;
		syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, old, NULL);
		signal->sleepers--;
	}
	return value;
}

static void *serve(void *number)
{
	unsigned member = (uintptr_t)number;

	for (unsigned door = 0;;) {
		door = wait_for_change(&crew.door, door);
		if (door % 2 == 0)
			continue;
		add(&crew.inside, 1);
		if (crew.door.value == door && member < crew.size)
			crew.job(crew.data, member);
		add(&crew.inside, -1);
	}
	return NULL;
}

void rk_crew_run(unsigned size, void (*job)(void *data, unsigned member), void *data)
{
	while (crew.threads + 1 < size &&
	       rk_start_thread(serve, (void *)(uintptr_t)(crew.threads + 1)))
		crew.threads++;
	crew.job = job;
	crew.data = data;
	crew.size = size;
	add(&crew.door, 1);
	job(data, 0);
	crew.door.value++;
	for (unsigned inside = crew.inside.value; inside;)
		inside = wait_for_change(&crew.inside, inside);
}

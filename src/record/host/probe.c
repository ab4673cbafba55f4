/*
 * `std::mt19937 rng(now())` is inline code, which calls nothing that could be hooked. So after a
 * reading the thread runs its next few hundred instructions one by one, under the trap flag. If a
 * register then holds what a standard generator makes of that reading, it was a seed.
 *
 * A probe changes no value. It ends before any system call, so that no new thread inherits the flag
 * and the signal cannot get blocked.
 */
#include "record/host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100
#define MAX_STEPS 500
/* For binding the functions that are called for the first time. */
#define MAX_LOADER_STEPS 3000
#define MINSTD_MODULUS 2147483647

/* One at a time, since the handler is the whole process's. */
static struct {
	atomic_bool is_taken;
	struct sigaction before;
	struct rk_reading reading;
	unsigned steps;
	unsigned loader_steps;
} probe;

static _Thread_local volatile enum {
	IDLE,
	RUNNING,
	ENDING
} state;
static _Thread_local volatile enum rk_clock_use ending_use;

/* The second word of both Mersenne Twisters, and the first product of both minstd generators. */
static bool comes_from_seed(uint64_t value, uint64_t seed)
{
	uint32_t low = seed;
	uint64_t whole = seed % MINSTD_MODULUS;
	uint64_t cut = low % MINSTD_MODULUS;

	return (uint32_t)value == 1812433253U * (low ^ low >> 30) + 1 ||
	       value == 6364136223846793005ULL * (seed ^ seed >> 62) + 1 ||
	       value == 6364136223846793005ULL * low + 1 || value == whole * 16807 ||
	       value == whole * 48271 || value == cut * 16807 || value == cut * 48271;
}

static bool seeds_a_generator(const greg_t *registers)
{
	uint64_t forms[RK_READING_FORMS];

	rk_reading_forms(forms, probe.reading.value);
	for (int form = 0; form < RK_READING_FORMS; form++)
		for (int i = REG_R8; forms[form] && i <= REG_RCX; i++)
			if (comes_from_seed(registers[i], forms[form]))
				return true;
	return false;
}

static bool is_over(enum rk_clock_use *use, const greg_t *registers)
{
	const uint8_t *next = (const uint8_t *)registers[REG_RIP];
	bool calls_kernel = next[0] == 0x0f && next[1] == 0x05;
	bool waits = calls_kernel &&
		     (registers[REG_RAX] == SYS_futex || registers[REG_RAX] == SYS_clock_nanosleep);

	if (state == ENDING)
		*use = ending_use;
	else if (seeds_a_generator(registers))
		*use = RK_USE_SEED;
	else if (waits)
		*use = RK_USE_OTHER;
	else if (rk_is_in_loader(registers[REG_RIP]))
		return calls_kernel || ++probe.loader_steps > MAX_LOADER_STEPS;
	else
		return calls_kernel || ++probe.steps > MAX_STEPS;
	return true;
}

static void on_step(int signal_number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	enum rk_clock_use use = RK_USE_UNKNOWN;
	int before = errno;

	if (state != IDLE && is_over(&use, registers)) {
		registers[REG_EFL] &= ~TRAP_FLAG;
		sigaction(SIGTRAP, &probe.before, NULL);
		rk_settle_reading(&probe.reading, use);
		state = IDLE;
		probe.is_taken = false;
	}
	errno = before;
}

/* A debugger would take the traps for its own. */
static bool is_traced(void)
{
	char status[512] = "";
	long fd = rk_system_call(SYS_open, (long)"/proc/self/status", O_CLOEXEC, 0, 0, 0, 0);

	rk_system_call(SYS_read, fd, (long)status, sizeof status - 1, 0, 0, 0);
	rk_system_call(SYS_close, fd, 0, 0, 0, 0, 0);
	return !strstr(status, "TracerPid:\t0\n");
}

bool rk_probe(const struct rk_reading *reading)
{
	struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
	int before = errno;
	sigset_t blocked;
	bool can;

	sigfillset(&action.sa_mask);
	can = sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGTRAP) &&
	      !is_traced() && !atomic_exchange(&probe.is_taken, true) &&
	      sigaction(SIGTRAP, &action, &probe.before) == 0;
	errno = before;
	if (!can)
		return false;
	probe.reading = *reading;
	probe.steps = probe.loader_steps = 0;
	state = RUNNING;
	/* The push must not land on locals below the stack pointer. */
	__asm__ volatile(
		"lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
		:
		: "i"(TRAP_FLAG)
		: "memory", "cc");
	return true;
}

bool rk_is_probing(void)
{
	return state != IDLE;
}

void rk_end_probe(enum rk_clock_use use)
{
	if (state != RUNNING)
		return;
	ending_use = use;
	state = ENDING;
}

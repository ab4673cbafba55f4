/* The cards that the CPU device imitates, by their published properties. */
#ifndef RK_DEVICE_PROFILE_H
#define RK_DEVICE_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The same on every card from Pascal on. */
enum {
	RK_WARP_SIZE = 32,
	RK_MAX_BLOCK_THREADS = 1024,
	RK_MAX_BLOCK_DEPTH = 64,
	RK_MAX_GRID_HEIGHT = 65535,
	RK_DEFAULT_SHARED_BYTES = 48 * 1024,
	RK_REGISTERS_PER_SM = 65536,
	RK_CONSTANT_BYTES = 65536,
};

static inline bool rk_is_possible_shape(const uint32_t grid[3], const uint32_t block[3])
{
	double threads = (double)block[0] * block[1] * block[2];

	return grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX &&
	       grid[1] <= RK_MAX_GRID_HEIGHT && grid[2] <= RK_MAX_GRID_HEIGHT &&
	       block[2] <= RK_MAX_BLOCK_DEPTH && threads >= 1 && threads <= RK_MAX_BLOCK_THREADS;
}

struct rk_profile {
	const char *name;
	const char *card;
	unsigned arch;
	unsigned sms;
	unsigned threads_per_sm;
	unsigned blocks_per_sm;
	unsigned shared_per_block_kib; /* the most that a kernel can opt in to */
	unsigned shared_per_sm_kib;
	unsigned memory_gib;
	unsigned l2_kib;
	unsigned clock_mhz;
	unsigned memory_clock_mhz;
	unsigned memory_bus_bits;
};

/* The first is the default. */
extern const struct rk_profile rk_profiles[];
extern const size_t rk_profile_count;

/* How many warps of a kernel fit into the registers of one SM. */
unsigned rk_warps_by_registers(unsigned registers_per_thread);

const struct rk_profile *rk_profile_named(const char *name);
/* The profile most like a card: the oldest that runs its code, else the newest of all. */
const struct rk_profile *rk_profile_like(unsigned arch, unsigned sms);

#endif

/* Ways to run code on the CPU device from within a test. */
#ifndef TESTS_CPU_H
#define TESTS_CPU_H

#include "cpu/exec/exec.h"
#include "device/driver.h"
#include "selftest/cases.h"
#include "tests/support/support.h"

/* Loads the built driver, and makes its context current. */
struct rk_driver start_driver(const char *device);

#define MEMORY_WORDS 8192
#define TRIAL_BASE ((uint64_t)1 << 40)

/* The executor alone, with one allocation. */
struct trial {
	const char *device;
	unsigned blocks;
	unsigned threads;
	uint64_t memory[MEMORY_WORDS];
	bool is_managed;		  /* the memory has its host address */
	struct rk_inspection *inspection; /* or NULL. The memory is at TRIAL_BASE */
	struct rk_error fault;
	uint64_t progress;
	uint64_t blocks_shared;
};

/* Runs `body`, as rk_add_test_module describes it. */
enum rk_grid_state run_kernel(struct trial *trial, const char *body);

/* Runs `code` with each row in a, b, c, d and their twins. It sets r, R, hr or p. */
void run_rows(uint64_t *results, const char *device, const char *code,
	      const uint64_t (*rows)[RK_OPERANDS], size_t count);

#endif

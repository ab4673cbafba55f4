/* Ways to run code on the CPU device from within a test. */
#ifndef TESTS_CPU_H
#define TESTS_CPU_H

#include "cpu/exec/exec.h"
#include "device/driver.h"
#include "tests/support/support.h"

/* Loads the built driver, and makes its context current. */
struct rk_driver start_driver(const char *device);

#define MEMORY_WORDS 8192

/* The executor alone, with one allocation. */
struct trial {
	const char *device;
	unsigned blocks;
	unsigned threads;
	uint64_t memory[MEMORY_WORDS];
	struct rk_error fault;
};

/*
 * Runs `body` as a kernel. The register `base` points to the memory, `tid` is the thread's index
 * in the grid, and p, q, r, a to d (32 bits), R, A to D (64) and hr, ha to hc (16) are declared.
 */
enum rk_grid_state run_kernel(struct trial *trial, const char *body);

#define OPERANDS 4

/* Runs `code` with each row in a, b, c, d and their twins. It sets r, R, hr or p. */
void run_rows(uint64_t *results, const char *device, const char *code,
	      const uint64_t (*rows)[OPERANDS], size_t count);

#endif

/* The eight kernels' data and launch shapes, and the same work as plain C. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <stdbool.h>
#include <stddef.h>

#define ELEMENT_BYTES 4

/* The output starts as zeros. */
struct workload {
	const char *name;
	int n;
	size_t inputs;
	size_t outputs;
	unsigned grid[2];
	unsigned block[2];
	void (*fill)(void *in, size_t count, int n);
	void (*loop)(const void *in, void *out, int n);
	bool is_exact;
	bool has_atomics;
};

/* The input, and room for two results. */
struct arrays {
	void *in;
	void *expected;
	void *out;
};

/* It ends the program when out of memory. */
struct arrays new_arrays(const struct workload *work);
void free_arrays(struct arrays arrays);

#define WORKLOADS 8
extern const struct workload workloads[WORKLOADS];

/* Whether it is among the names, which end with NULL. No names choose all. */
bool is_chosen(const struct workload *work, char **names);

#endif

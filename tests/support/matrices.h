/* Runs one matrix product on the executor, through mma or through wmma. */
#ifndef TESTS_MATRICES_H
#define TESTS_MATRICES_H

#include "tests/support/cpu.h"

struct product {
	unsigned m, n, k;
	const char *types[4];  /* of A, B, C and D */
	const char *modifiers; /* with their dots */
	bool by_columns[2];    /* A and B. For mma, only m8n8k4 of f16 has a choice */
};

/* The bits of each element, by rows. Where mma has four products, they follow each other. */
struct matrices {
	uint64_t a[4096];
	uint64_t b[2048];
	uint64_t c[256];
	uint64_t d[256];
};

unsigned element_bits(const char *type);
unsigned mma_product_count(const struct product *product);

/* Both fill in D. */
void run_mma(struct matrices *matrices, const struct product *product, const char *device);
void run_wmma(struct matrices *matrices, const struct product *product, const char *device);

#endif

/* The code in a trace, read and parsed once. A catalog starts as {trace}. */
#ifndef RK_COMPARE_CATALOG_H
#define RK_COMPARE_CATALOG_H

#include "image/ptx_usage.h"
#include "trace/reader.h"

struct rk_stored_image {
	struct rk_buf bytes;
	struct rk_image image;
	struct rk_ptx **parsed; /* for each entry; NULL until it is needed */
};

struct rk_known_kernel {
	const struct rk_kernel *record;
	char *name; /* demangled */
	struct rk_stored_image *code;

	/* From the PTX that is closest to the code which ran. */
	const struct rk_image_entry *ptx_entry; /* NULL when the image has none that we can read */
	unsigned traits;
	struct rk_ptx_usage usage;
};

struct rk_catalog {
	struct rk_trace *trace;
	struct rk_map images;
	struct rk_map kernels;
};

int rk_catalog_kernel(const struct rk_known_kernel **out, struct rk_catalog *catalog, uint64_t id,
		      struct rk_error *err);
/* `code` has its bytes. One that does not parse is left with no entries. False when out of memory.
 */
bool rk_parse_stored_image(struct rk_stored_image *code);
void rk_stored_image_free(struct rk_stored_image *code);
/* It points to both. NULL when out of memory. */
struct rk_known_kernel *rk_know_kernel(const struct rk_kernel *record,
				       struct rk_stored_image *code);
void rk_known_kernel_free(struct rk_known_kernel *kernel);
/* The image owns the result. */
int rk_stored_ptx(struct rk_ptx **out, struct rk_stored_image *code,
		  const struct rk_image_entry *entry, struct rk_error *err);
void rk_catalog_free(struct rk_catalog *catalog);

#endif

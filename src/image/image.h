/*
 * A code image is what a program hands to the driver: a fatbin, a bare cubin or PTX text. All three
 * are read as a list of entries, each with the code for one architecture.
 */
#ifndef RK_IMAGE_IMAGE_H
#define RK_IMAGE_IMAGE_H

#include "base/buf.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/vec.h"

enum rk_code_kind {
	RK_CODE_PTX,
	RK_CODE_CUBIN,
};

enum rk_packing {
	RK_PACKED_RAW,
	RK_PACKED_LZ4,
	RK_PACKED_ZSTD,
};

struct rk_image_entry {
	enum rk_code_kind kind;
	unsigned arch;	    /* 61 for sm_61 */
	bool arch_specific; /* sm_90a: runs on that architecture alone */
	enum rk_packing packing;
	size_t header_size; /* of what a fatbin has before `stored`; 0 for bare code */
	const uint8_t *stored;
	size_t stored_size;
	uint64_t size;
};

struct rk_image {
	RK_VEC(struct rk_image_entry) entries;
};

/*
 * The driver's load calls carry no length. Given their argument, this finds the image (behind the
 * runtime's wrapper, if there is one) and its size. It trusts the memory, as the driver must.
 */
const uint8_t *rk_image_locate(const void *loaded, size_t *size);

/*
 * nvcc -rdc leaves no PTX in the image, but its wrapper lists the fatbins that were linked. This
 * gives that list, which ends with NULL and lives as long as the wrapper. NULL for any other image.
 */
const void *const *rk_image_parts(const void *loaded);

/* Takes the next fatbin out of the .nv_fatbin section of a program or library. NULL at its end. */
const uint8_t *rk_image_next_fatbin(struct rk_cursor *section, size_t *size);

/*
 * The entries point into `data`, which must outlive them. An image that passes has no size that
 * leads a driver past its end, and neither has a cubin that rk_image_unpack gives.
 */
int rk_image_parse(struct rk_image *image, const uint8_t *data, size_t size, struct rk_error *err);
void rk_image_free(struct rk_image *image);

/* Appends the entry's code to `out`, decompressed. */
int rk_image_unpack(struct rk_buf *out, const struct rk_image_entry *entry, struct rk_error *err);

/* Changes bytes in place, and says whether it did. */
typedef bool rk_edit_fn(void *data, uint8_t *bytes, size_t size);
/*
 * Appends an image that holds these entries of another. `edit` gets each one's header and code. An
 * entry that it changes is stored without compression.
 */
int rk_image_rebuild(struct rk_buf *out, const struct rk_image *entries, rk_edit_fn *edit,
		     void *data, struct rk_error *err);

/* Appends a fatbin, as nvcc would write it, with an image's machine code and the text of its PTX.
 */
int rk_image_with_ptx(struct rk_buf *out, const struct rk_image *image, const struct rk_buf *text,
		      struct rk_error *err);
/* Whether the target of this PTX is one like sm_90a. */
bool rk_is_arch_specific(const struct rk_buf *ptx);

bool rk_image_loads_on(const struct rk_image_entry *entry, unsigned arch);
/* The newest entry of this kind that a device of architecture `arch` can load, or NULL. */
const struct rk_image_entry *rk_image_best(const struct rk_image *image, enum rk_code_kind kind,
					   unsigned arch);
/* What the driver picks: machine code if some fits, else PTX to compile. Or NULL. */
const struct rk_image_entry *rk_image_choice(const struct rk_image *image, unsigned arch);
/* The best PTX for `arch` or, when all is too new for it, the oldest. NULL with no PTX at all. */
const struct rk_image_entry *rk_image_nearest_ptx(const struct rk_image *image, unsigned arch);

/* Appends a list such as "sm_80, compute_80". */
void rk_image_describe(struct rk_buf *out, const struct rk_image *image);
/* A sentence on how to get PTX for `arch` with an image that has none. */
struct rk_line rk_ptx_advice(const struct rk_image *image, unsigned arch);

#endif

/* A code image: its entries, their unpacking, and the images that rekern makes of them. */
#include "tests/fuzz/fuzz.h"

#include "image/linker.h"

#include <assert.h>

/* What is larger only costs time. */
#define MOST_BYTES RK_MIB
#define ARCH 86

void fuzz_assert_bounded(const uint8_t *image, size_t size)
{
	struct rk_buf copy = {0};
	size_t found;

	rk_buf_add(&copy, image, size);
	assert(rk_image_locate(copy.data, &found) == copy.data && found <= size + 1);
	rk_buf_free(&copy);
}

static void assert_has_entries(const struct rk_buf *bytes, size_t count)
{
	struct rk_image image;

	assert(rk_image_parse(&image, bytes->data, bytes->size, NULL) == 0);
	assert(image.entries.count == count);
	rk_image_free(&image);
}

static bool claim_a_change(void *data, uint8_t *bytes, size_t size)
{
	return size % 3;
}

static void unpack_all(const struct rk_image *image)
{
	RK_EACH(entry, &image->entries) {
		struct rk_buf code = {0};

		if (rk_image_unpack(&code, entry, NULL) == 0 && entry->kind == RK_CODE_CUBIN)
			fuzz_assert_bounded(code.data, code.size);
		rk_buf_free(&code);
	}
}

static void remake(const struct rk_image *image)
{
	struct rk_buf ptx = {0};
	struct rk_buf out = {0};

	if (rk_image_rebuild(&out, image, claim_a_change, NULL, NULL) == 0 && image->entries.count)
		assert_has_entries(&out, image->entries.count);
	rk_buf_clear(&out);
	if (rk_find_ptx(&ptx, image, NULL, ARCH, NULL) == 0 &&
	    rk_image_with_ptx(&out, image, &ptx, NULL) == 0)
		assert_has_entries(&out, image->entries.count + 1);
	rk_buf_free(&ptx);
	rk_buf_free(&out);
}

static void read_image(const uint8_t *data, size_t size)
{
	struct rk_buf held = {0};
	struct rk_image image;
	bool is_small = true;

	if (rk_image_parse(&image, data, size, NULL) < 0)
		return;
	fuzz_assert_bounded(data, size);
	rk_image_describe(&held, &image);
	rk_image_nearest_ptx(&image, ARCH);
	rk_ptx_advice(&image, ARCH);
	RK_EACH(entry, &image.entries)
		is_small &= entry->size <= MOST_BYTES;
	if (is_small) {
		unpack_all(&image);
		remake(&image);
	}
	rk_buf_free(&held);
	rk_image_free(&image);
}

void fuzz_fatbin(const uint8_t *data, size_t size)
{
	struct rk_cursor section = rk_cursor_on(data, size);

	read_image(data, size);
	for (const uint8_t *next; (next = rk_image_next_fatbin(&section, &size));)
		if (next != data)
			read_image(next, size);
}

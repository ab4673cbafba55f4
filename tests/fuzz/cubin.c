/* An ELF file: a cubin's tables and symbols, and the code that a link takes from an object. */
#include "tests/fuzz/fuzz.h"

#include "image/cubin.h"
#include "image/linker.h"

#include <assert.h>

#define MOST_KERNELS 4

struct cubin {
	const uint8_t *data;
	size_t size;
	unsigned kernels;
};

static bool read_kernel(void *context, const char *name)
{
	struct cubin *cubin = context;
	struct rk_kernel_info info;

	fuzz_symbol(name);
	rk_cubin_code_hash(cubin->data, cubin->size, name);
	if (rk_cubin_kernel(&info, cubin->data, cubin->size, name, NULL) == 0) {
		RK_EACH(global, &info.globals)
			assert(strlen(*global) < cubin->size);
		rk_kernel_info_free(&info);
	}
	return ++cubin->kernels < MOST_KERNELS;
}

void fuzz_cubin(const uint8_t *data, size_t size)
{
	struct cubin cubin = {data, size};
	struct rk_link link = {RK_MAX(rk_cubin_arch(data, size), 80)};
	struct rk_buf ptx = {0};

	assert(rk_cubin_size(data, size) <= size);
	if (rk_cubin_is_whole(data, size))
		fuzz_assert_bounded(data, size);
	read_kernel(&cubin, "k");
	rk_cubin_each_kernel(data, size, read_kernel, &cubin);
	if (rk_link_add(&link, data, size, NULL) == 0)
		rk_link_finish(&ptx, &link, NULL);
	rk_link_free(&link);
	rk_buf_free(&ptx);
}

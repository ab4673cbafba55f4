/* Hooks for the driver's linker, which keep the PTX of the cubin that it makes. */
#include "record/hook.h"

#include "base/io.h"
#include "device/link_target.h"
#include "image/kept.h"
#include "image/linker.h"

/* By handle. A link is dropped as soon as one of its inputs has no PTX. */
static struct rk_map links;

static struct rk_link *link_of(CUlinkState handle)
{
	return rk_map_get_pointer(&links, rk_key(0, (uintptr_t)handle));
}

static void drop_link(CUlinkState handle)
{
	struct rk_link *link = link_of(handle);

	if (!link)
		return;
	rk_map_remove(&links, rk_key(0, (uintptr_t)handle));
	rk_link_free(link);
	free(link);
}

static void note_link(CUlinkState handle, unsigned count, const CUjit_option *options,
		      void *const *values)
{
	const struct rk_context *context = rk_current_context();
	unsigned arch = context ? rk_driver_arch(&rk_recorder.driver, context->device) : 0;
	struct rk_link *link = calloc(1, sizeof *link);

	drop_link(handle);
	if (link && rk_map_put_pointer(&links, rk_key(0, (uintptr_t)handle), link))
		link->arch = rk_link_target(count, options, values, arch);
	else
		free(link);
}

/* Programs give the size of PTX with or without its NUL, or not at all. */
static void note_input(CUlinkState handle, CUjitInputType type, const void *data, size_t size)
{
	struct rk_link *link = link_of(handle);

	if (link &&
	    rk_link_add(link, data, type == CU_JIT_INPUT_PTX ? strlen(data) : size, NULL) < 0)
		drop_link(handle);
}

static void note_file(CUlinkState handle, CUjitInputType type, const char *path)
{
	struct rk_buf file = {0};

	if (rk_read_file(&file, path, NULL) == 0)
		note_input(handle, type, rk_buf_text(&file), file.size);
	else
		drop_link(handle);
	rk_buf_free(&file);
}

static void note_result(CUlinkState handle, const void *image)
{
	const struct rk_link *link = link_of(handle);
	struct rk_buf ptx = {0};
	size_t size;
	const uint8_t *cubin = rk_image_locate(image, &size);

	if (link && rk_link_finish(&ptx, link, NULL) == 0)
		rk_keep_ptx(cubin, size, rk_buf_text(&ptx));
	rk_buf_free(&ptx);
}

/* clang-format off */
RK_AFTER(cuLinkCreate_v2, (unsigned count, CUjit_option *options, void **values, CUlinkState *link),
	 (count, options, values, link), note_link(*link, count, options, values))
RK_AFTER(cuLinkAddData_v2,
	 (CUlinkState link, CUjitInputType type, void *data, size_t size, const char *name,
	  unsigned count, CUjit_option *options, void **values),
	 (link, type, data, size, name, count, options, values), note_input(link, type, data, size))
RK_AFTER(cuLinkAddFile_v2,
	 (CUlinkState link, CUjitInputType type, const char *path, unsigned count,
	  CUjit_option *options, void **values),
	 (link, type, path, count, options, values), note_file(link, type, path))
RK_AFTER(cuLinkComplete, (CUlinkState link, void **image, size_t *size), (link, image, size),
	 if (image) note_result(link, *image))
RK_BEFORE(cuLinkDestroy, (CUlinkState link), (link), drop_link(link))
/* clang-format on */

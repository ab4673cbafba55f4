/* The driver's linker. Its result is PTX, where a GPU's is a cubin; the load calls take either. */
#include "cpu/driver/jit.h"

#include "base/io.h"
#include "device/link_target.h"
#include "image/linker.h"

struct link {
	struct rk_object object;
	struct rk_link inputs;
	struct rk_jit_outputs outputs;
	struct rk_buf image; /* once it is complete */
};

static void release(struct rk_object *object)
{
	struct link *link = (struct link *)object;

	rk_link_free(&link->inputs);
	rk_buf_free(&link->image);
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *handle)
{
	struct rk_jit_outputs outputs;
	struct link *link;

	ENTER(NEED_CONTEXT);
	if (!handle || !rk_read_jit_options(&outputs, count, options, values))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(link = rk_object_new(sizeof *link, KIND_LINK, NULL, release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	link->inputs.arch = rk_link_target(count, options, values, rk_cpu.spec.profile->arch);
	link->outputs = outputs;
	*handle = link->object.handle;
	return rk_report_jit(&outputs, CUDA_SUCCESS);
}

static bool suits_an_input(unsigned count, const CUjit_option *options, void *const *values)
{
	if (count && (!options || !values))
		return false;
	for (unsigned i = 0; i < count; i++)
		if (options[i] == CU_JIT_WALL_TIME || options[i] == CU_JIT_INFO_LOG_BUFFER ||
		    options[i] == CU_JIT_ERROR_LOG_BUFFER ||
		    options[i] == CU_JIT_TARGET_FROM_CUCONTEXT || options[i] == CU_JIT_TARGET)
			return false;
	return true;
}

static CUresult refuse_input(int rc, CUjitInputType type, const char *name,
			     const struct rk_error *err)
{
	CUresult result = CUDA_ERROR_INVALID_IMAGE;

	if (rc == RK_ENOMEM)
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (rc == RK_ENOTFOUND) {
		rk_explain(CUDA_ERROR_NOT_SUPPORTED,
			   "%s: %s, which the CPU device needs. Compile it with -lineinfo", name,
			   err->message);
		return CUDA_ERROR_NO_BINARY_FOR_GPU;
	}
	if (type == CU_JIT_INPUT_PTX)
		result = CUDA_ERROR_INVALID_PTX;
	else if (rc == RK_EUNSUPPORTED)
		result = CUDA_ERROR_NO_BINARY_FOR_GPU;
	return rk_explain(result, "%s: %s", name, err->message);
}

static CUresult add_input(struct link *link, CUjitInputType type, const void *data, size_t size,
			  const char *name)
{
	struct rk_link *inputs = &link->inputs;
	size_t first = inputs->modules.count;
	CUresult result = CUDA_SUCCESS;
	struct rk_error err;
	int rc;

	if (type == CU_JIT_INPUT_NVVM)
		return rk_explain(
			CUDA_ERROR_NOT_SUPPORTED,
			"%s: the CPU device cannot compile LTO IR; link it with nvJitLink", name);
	if (type == CU_JIT_INPUT_PTX)
		size = strlen(data);
	if ((rc = rk_link_add(inputs, data, size, &err)) < 0)
		result = refuse_input(rc, type, name, &err);
	else if (type == CU_JIT_INPUT_PTX && inputs->modules.count > first)
		result = rk_check_ptx_version(inputs->modules.items[first]);
	while (result && inputs->modules.count > first)
		rk_ptx_free(inputs->modules.items[--inputs->modules.count]);
	return result;
}

CUresult cuLinkAddData_v2(CUlinkState handle, CUjitInputType type, void *data, size_t size,
			  const char *name, unsigned count, CUjit_option *options, void **values)
{
	struct link *link;

	ENTER(NEED_INIT);
	if (!(link = rk_object_find(handle, KIND_LINK)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!data || type >= CU_JIT_NUM_INPUT_TYPES || link->image.size ||
	    !suits_an_input(count, options, values))
		return CUDA_ERROR_INVALID_VALUE;
	return rk_report_jit(&link->outputs,
			     add_input(link, type, data, size, name ? name : "cuLinkAddData"));
}

CUresult cuLinkAddFile_v2(CUlinkState handle, CUjitInputType type, const char *path, unsigned count,
			  CUjit_option *options, void **values)
{
	struct rk_buf file = {0};
	CUresult result = CUDA_ERROR_FILE_NOT_FOUND;

	if (path && rk_read_file(&file, path, NULL) == 0)
		result = cuLinkAddData_v2(handle, type, (void *)rk_buf_text(&file), file.size, path,
					  count, options, values);
	rk_buf_free(&file);
	return result;
}

/* cuda.h names no code for inputs that do not fit together. */
static CUresult complete(struct link *link)
{
	struct rk_error err;
	int rc = link->image.size ? 0 : rk_link_finish(&link->image, &link->inputs, &err);

	if (rc == RK_ENOMEM)
		return CUDA_ERROR_OUT_OF_MEMORY;
	return rc < 0 ? rk_explain(CUDA_ERROR_UNKNOWN, "cannot link: %s", err.message)
		      : CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState handle, void **image, size_t *size)
{
	struct link *link;
	CUresult result;

	ENTER(NEED_INIT);
	if (!(link = rk_object_find(handle, KIND_LINK)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!image)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = rk_report_jit(&link->outputs, complete(link))))
		return result;
	*image = link->image.data;
	if (size)
		*size = link->image.size + 1;
	return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_LINK);
}

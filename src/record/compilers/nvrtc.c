/* NVRTC has the PTX of each cubin that it makes, and only needs to be asked. */
#include "record/compilers/compilers.h"

#include "base/buf.h"
#include "image/kept.h"

#define INTERNAL_ERROR 11 /* NVRTC_ERROR_INTERNAL_ERROR */

typedef int get_size_fn(void *program, size_t *size);
typedef int get_code_fn(void *program, char *code);

static void keep_ptx(const void *real, void *program, const char *cubin)
{
	get_size_fn *get_cubin_size = rk_function_beside(real, "nvrtcGetCUBINSize");
	get_size_fn *get_ptx_size = rk_function_beside(real, "nvrtcGetPTXSize");
	get_code_fn *get_ptx = rk_function_beside(real, "nvrtcGetPTX");
	struct rk_buf ptx = {0};
	size_t cubin_size;
	size_t ptx_size;

	if (get_cubin_size && get_cubin_size(program, &cubin_size) == RK_COMPILER_SUCCESS &&
	    get_ptx_size && get_ptx_size(program, &ptx_size) == RK_COMPILER_SUCCESS &&
	    ptx_size > 1 && rk_buf_extend(&ptx, ptx_size) && get_ptx &&
	    get_ptx(program, (char *)ptx.data) == RK_COMPILER_SUCCESS)
		rk_keep_ptx((const uint8_t *)cubin, cubin_size, rk_buf_text(&ptx));
	rk_buf_free(&ptx);
}

static int on_nvrtcGetCUBIN(get_code_fn *real, void *program, char *cubin)
{
	int result = real(program, cubin);

	if (result == RK_COMPILER_SUCCESS)
		keep_ptx(real, program, cubin);
	return result;
}

#define EXPORT(c_name, version)                                       \
	RK_EXPORT_AS(c_name, nvrtcGetCUBIN, "nvrtcGetCUBIN", version, \
		     (void *program, char *cubin), (program, cubin))

/* clang-format off */
RK_WATCH(nvrtcGetCUBIN, (void *program, char *cubin), (program, cubin))
EXPORT(rk_get_cubin_11, "libnvrtc.so.11.2")
EXPORT(rk_get_cubin_12, "libnvrtc.so.12")
EXPORT(rk_get_cubin_13, "libnvrtc.so.13")
/* clang-format on */

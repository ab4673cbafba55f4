#include "engine/origin.h"

#include "image/cubin.h"

static const char *const vendor_libraries[] = {
	"libcublas",   "libcudnn",    "libcufft", "libcurand",	"libcusolver",
	"libcusparse", "libcutensor", "libnpp",	  "libnvinfer",
};

/* NULL for any other library. */
static const char *vendor_prefix(const struct rk_known_kernel *kernel)
{
	for (size_t i = 0; i < RK_COUNT(vendor_libraries); i++)
		if (rk_starts_with(kernel->record->library, vendor_libraries[i]))
			return vendor_libraries[i];
	return NULL;
}

bool rk_has_own_ptx(const struct rk_known_kernel *kernel)
{
	const struct rk_kernel *record = kernel->record;

	return kernel->ptx_entry &&
	       (!record->binary_arch || kernel->ptx_entry->arch <= record->binary_arch);
}

bool rk_is_vendor_code(const struct rk_known_kernel *kernel)
{
	return vendor_prefix(kernel) && !rk_has_own_ptx(kernel);
}

const char *rk_origin_name(const struct rk_known_kernel *kernel)
{
	return rk_has_text(kernel->record->library) ? kernel->record->library : kernel->name;
}

/* What compilers that run inside the program hand to the driver, as Triton's and CuPy's do. */
static bool is_bare_cubin(const struct rk_stored_image *code)
{
	return rk_cubin_arch(code->bytes.data, code->bytes.size);
}

struct rk_error rk_immovable_text(const struct rk_known_kernel *kernel,
				  const struct rk_device_info *reference,
				  const struct rk_device_info *device)
{
	struct rk_error text;

	if (vendor_prefix(kernel))
		rk_error_set(&text,
			     "its machine code does not run here; replay on an sm_%u card, or "
			     "leave it out with --ignore '%s*'",
			     reference->arch, vendor_prefix(kernel));
	else if (is_bare_cubin(kernel->code))
		rk_error_set(&text,
			     "it loaded machine code alone, which does not run here; replay on an "
			     "sm_%u card, or make it load PTX",
			     reference->arch);
	else
		rk_error_set(&text,
			     "it has no code that runs here; replay on an sm_%u card, or record a "
			     "build with -gencode arch=compute_%u,code=compute_%u",
			     reference->arch, RK_MIN(device->arch, reference->arch),
			     RK_MIN(device->arch, reference->arch));
	return text;
}

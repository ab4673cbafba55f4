/* Texture and surface objects as plain data, and the driver calls that lead there and back. */
#ifndef RK_DEVICE_TEXTURES_H
#define RK_DEVICE_TEXTURES_H

#include "device/driver.h"
#include "device/texels.h"

/* It goes to disk as it is: doc/trace-format.md lists the words. The codes are those of cuda.h. */
struct rk_texture_record {
	uint64_t texels; /* their address; for an array, that of a copy with packed rows */
	uint64_t resource_type;
	uint64_t is_surface;
	uint64_t format;
	uint64_t channels;
	uint64_t size[3]; /* in texels */
	uint64_t pitch;
	uint64_t array_flags;
	uint64_t address_modes[3];
	uint64_t filter_mode;
	uint64_t flags;
	uint64_t max_anisotropy;
	uint64_t border_bits[4];
};

/* clang-format off */
#define RK_TEXTURE_CALLS(X) \
	X(cuArray3DCreate_v2) X(cuArray3DGetDescriptor_v2) X(cuArrayDestroy) \
	X(cuMemcpy3DAsync_v2) X(cuMemcpyHtoDAsync_v2) \
	X(cuTexObjectCreate) X(cuTexObjectDestroy) \
	X(cuTexObjectGetResourceDesc) X(cuTexObjectGetTextureDesc) \
	X(cuSurfObjectCreate) X(cuSurfObjectDestroy) X(cuSurfObjectGetResourceDesc)
/* clang-format on */

struct rk_texture_calls {
	RK_TEXTURE_CALLS(RK_AS_POINTER)
};

/* False when the driver lacks one. Every driver from CUDA 5 on has them all. */
bool rk_load_texture_calls(struct rk_texture_calls *calls, const struct rk_driver *driver);

/*
 * Also gives the object's array, or NULL. An array leaves `texels` to the caller. Mipmaps and
 * formats that rk_texel_size does not know give CUDA_ERROR_NOT_SUPPORTED.
 */
CUresult rk_describe_texture(struct rk_texture_record *record, CUarray *array,
			     const struct rk_texture_calls *calls, uint64_t handle,
			     bool is_surface);
CUDA_ARRAY3D_DESCRIPTOR rk_array_shape(const struct rk_texture_record *record);
/* `array` is ignored unless the record asks for one. */
CUresult rk_create_texture(uint64_t *handle, const struct rk_texture_calls *calls,
			   const struct rk_texture_record *record, CUarray array);

/* These copy a whole array to or from packed rows in device memory. */
CUresult rk_read_array(const struct rk_texture_calls *calls, uint64_t to, CUarray from,
		       struct rk_extent extent, CUstream stream);
CUresult rk_write_array(const struct rk_texture_calls *calls, CUarray to, uint64_t from,
			struct rk_extent extent, CUstream stream);

#endif

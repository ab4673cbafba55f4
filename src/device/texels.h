/* The formats and shapes of CUDA arrays, as far as rekern knows them. */
#ifndef RK_DEVICE_TEXELS_H
#define RK_DEVICE_TEXELS_H

#include "base/dtype.h"
#include "base/util.h"
#include "device/cuda.h"

/* RK_DTYPE_UNKNOWN for packed, planar and compressed formats. */
static inline enum rk_dtype rk_channel_dtype(CUarray_format format)
{
	static const enum rk_dtype dtypes[] = {
		[CU_AD_FORMAT_UNSIGNED_INT8] = RK_U8,	[CU_AD_FORMAT_SIGNED_INT8] = RK_I8,
		[CU_AD_FORMAT_UNSIGNED_INT16] = RK_U16, [CU_AD_FORMAT_SIGNED_INT16] = RK_I16,
		[CU_AD_FORMAT_UNSIGNED_INT32] = RK_U32, [CU_AD_FORMAT_SIGNED_INT32] = RK_I32,
		[CU_AD_FORMAT_HALF] = RK_F16,		[CU_AD_FORMAT_FLOAT] = RK_F32,
	};

	return (unsigned)format < RK_COUNT(dtypes) ? dtypes[format] : RK_DTYPE_UNKNOWN;
}

/* In bytes; 0 for an unknown format or an impossible number of channels. */
static inline unsigned rk_texel_size(CUarray_format format, unsigned channels)
{
	if (!rk_channel_dtype(format) || (channels != 1 && channels != 2 && channels != 4))
		return 0;
	return rk_dtype_size(rk_channel_dtype(format)) * channels;
}

/* A block of rows. Each size is at least 1, unless the block is empty. */
struct rk_extent {
	uint64_t width; /* in bytes */
	uint64_t height;
	uint64_t depth;
};

static inline struct rk_extent rk_array_extent(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	return (struct rk_extent){shape->Width * rk_texel_size(shape->Format, shape->NumChannels),
				  RK_MAX(shape->Height, 1), RK_MAX(shape->Depth, 1)};
}

static inline uint64_t rk_extent_size(struct rk_extent extent)
{
	return extent.width * extent.height * extent.depth;
}

#endif

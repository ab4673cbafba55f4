/* Where a line of PTX came from, as -lineinfo notes it. */
#ifndef RK_IMAGE_PTX_SOURCE_H
#define RK_IMAGE_PTX_SOURCE_H

#include "base/text.h"
#include "image/ptx.h"

/*
 * "reduce.cu:42", or "sum.cuh:7 (inlined at reduce.cu:42)" with the outermost call. Files have no
 * folders. Empty when the PTX does not say.
 */
struct rk_line rk_ptx_source(const struct rk_ptx *ptx, unsigned line);

#endif

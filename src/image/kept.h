/* PTX that lies on disk, apart from the cubin that was made from it. */
#ifndef RK_IMAGE_KEPT_H
#define RK_IMAGE_KEPT_H

#include "base/buf.h"

/* Names a folder that all processes of a job share, and that is removed when the job ends. */
#define RK_KEPT_PTX_VARIABLE "REKERN_PTX_FOLDER"

/* Puts the PTX into that folder, under the hash of the cubin. A failure only loses the PTX. */
void rk_keep_ptx(const uint8_t *cubin, size_t size, const char *ptx);

/* These fill an empty buffer, and say whether they found anything. */
bool rk_read_kept_ptx(struct rk_buf *out, const struct rk_buf *cubin);
/* From beside the same bytes in Triton's cache. */
bool rk_read_triton_ptx(struct rk_buf *out, const struct rk_buf *cubin);

#endif

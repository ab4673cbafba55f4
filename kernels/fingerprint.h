/* What fingerprint.cu and its host side agree on. */
#ifndef RK_KERNELS_FINGERPRINT_H
#define RK_KERNELS_FINGERPRINT_H

/* The most chunks in one launch. */
#define RK_FINGERPRINT_BATCH 4096

#endif

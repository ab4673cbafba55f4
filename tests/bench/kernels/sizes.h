/* What the kernels, the C loops and the benchmark agree on. It is C, CUDA and OpenCL at once. */
#ifndef BENCH_SIZES_H
#define BENCH_SIZES_H

#define THREADS 256
#define TILE 16
#define BINS 256
#define ITEMS_PER_THREAD 8  /* of the reduction */
#define WORDS_PER_THREAD 16 /* of the histogram */
#define SEGMENT 512	    /* what one block sorts */
#define ROW_LENGTH 1024	    /* of the softmax */
#define TRIANGLES 256
#define TRIANGLE_FLOATS 7 /* three corners and a depth */

#endif

/*
 * Driver calls that have a twin for the per-thread default stream, as lists that the recorder and
 * the CPU driver both expand: X(name, the twin's suffix, parameters, arguments).
 */
#ifndef RK_DEVICE_STREAM_CALLS_H
#define RK_DEVICE_STREAM_CALLS_H

/* clang-format off */
#define RK_COPY_CALLS(X) \
	X(cuMemcpy, ptds, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size)) \
	X(cuMemcpyAsync, ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), \
	  (to, from, size, stream)) \
	X(cuMemcpyHtoD_v2, ptds, (CUdeviceptr to, const void *from, size_t size), (to, from, size)) \
	X(cuMemcpyHtoDAsync_v2, ptsz, (CUdeviceptr to, const void *from, size_t size, CUstream stream), \
	  (to, from, size, stream)) \
	X(cuMemcpyDtoH_v2, ptds, (void *to, CUdeviceptr from, size_t size), (to, from, size)) \
	X(cuMemcpyDtoHAsync_v2, ptsz, (void *to, CUdeviceptr from, size_t size, CUstream stream), \
	  (to, from, size, stream)) \
	X(cuMemcpyDtoD_v2, ptds, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size)) \
	X(cuMemcpyDtoDAsync_v2, ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), \
	  (to, from, size, stream)) \
	X(cuMemcpyPeer, ptds, \
	  (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size), \
	  (to, to_context, from, from_context, size)) \
	X(cuMemcpyPeerAsync, ptsz, \
	  (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size, \
	   CUstream stream), \
	  (to, to_context, from, from_context, size, stream))

#define RK_COPY_2D_CALLS(X) \
	X(cuMemcpy2D_v2, ptds, (const CUDA_MEMCPY2D *copy), (copy)) \
	X(cuMemcpy2DUnaligned_v2, ptds, (const CUDA_MEMCPY2D *copy), (copy)) \
	X(cuMemcpy2DAsync_v2, ptsz, (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream))

#define RK_MEMSETS(X, bits, Value) \
	X(cuMemsetD##bits##_v2, ptds, (CUdeviceptr to, Value value, size_t count), \
	  (to, value, count)) \
	X(cuMemsetD##bits##Async, ptsz, (CUdeviceptr to, Value value, size_t count, CUstream stream), \
	  (to, value, count, stream))
#define RK_MEMSET_CALLS(X) \
	RK_MEMSETS(X, 8, unsigned char) RK_MEMSETS(X, 16, unsigned short) RK_MEMSETS(X, 32, unsigned)

#define RK_MEMSETS_2D(X, bits, Value) \
	X(cuMemsetD2D##bits##_v2, ptds, \
	  (CUdeviceptr to, size_t pitch, Value value, size_t count, size_t height), \
	  (to, pitch, value, count, height)) \
	X(cuMemsetD2D##bits##Async, ptsz, \
	  (CUdeviceptr to, size_t pitch, Value value, size_t count, size_t height, CUstream stream), \
	  (to, pitch, value, count, height, stream))
#define RK_MEMSET_2D_CALLS(X) \
	RK_MEMSETS_2D(X, 8, unsigned char) RK_MEMSETS_2D(X, 16, unsigned short) \
	RK_MEMSETS_2D(X, 32, unsigned)

/* The two versions of one of the cuStreamWaitValue and cuStreamWriteValue calls. */
#define RK_VALUE_CALLS(X, name, Value) \
	X(name, ptsz, (CUstream stream, CUdeviceptr address, Value value, unsigned flags), \
	  (stream, address, value, flags)) \
	X(name##_v2, ptsz, (CUstream stream, CUdeviceptr address, Value value, unsigned flags), \
	  (stream, address, value, flags))

#define RK_HOST_CALLS(X) \
	X(cuLaunchHostFunc, ptsz, (CUstream stream, CUhostFn call, void *data), (stream, call, data)) \
	X(cuStreamAddCallback, ptsz, (CUstream stream, CUstreamCallback call, void *data, unsigned flags), \
	  (stream, call, data, flags))

#define RK_LAUNCH_CALLS(X) \
	X(cuLaunchKernel, ptsz, \
	  (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
	   unsigned bz, unsigned shared, CUstream stream, void **params, void **extra), \
	  (function, gx, gy, gz, bx, by, bz, shared, stream, params, extra)) \
	X(cuLaunchCooperativeKernel, ptsz, \
	  (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
	   unsigned bz, unsigned shared, CUstream stream, void **params), \
	  (function, gx, gy, gz, bx, by, bz, shared, stream, params)) \
	X(cuLaunchKernelEx, ptsz, \
	  (const CUlaunchConfig *config, CUfunction function, void **params, void **extra), \
	  (config, function, params, extra))
/* clang-format on */

#endif

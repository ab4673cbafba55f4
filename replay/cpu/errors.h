/* The errors that the CPU device gives. The driver and the runtime share their numbers. */
#ifndef RK_CPU_ERRORS_H
#define RK_CPU_ERRORS_H

#define RK_CPU_ERRORS(X)                                                                         \
	X(CUDA_SUCCESS, cudaSuccess, "no error")                                                 \
	X(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument")                   \
	X(CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory")                  \
	X(CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error")      \
	X(CUDA_ERROR_NO_DEVICE, cudaErrorNoDevice, "no CUDA device was found")                   \
	X(CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal")           \
	X(CUDA_ERROR_INVALID_IMAGE, cudaErrorInvalidKernelImage, "the code image is invalid")    \
	X(CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context")    \
	X(CUDA_ERROR_NO_BINARY_FOR_GPU, cudaErrorNoKernelImageForDevice,                         \
	  "no kernel image is available for this device")                                        \
	X(CUDA_ERROR_UNSUPPORTED_LIMIT, cudaErrorUnsupportedLimit, "the limit is not supported") \
	X(CUDA_ERROR_INVALID_PTX, cudaErrorInvalidPtx, "the PTX does not compile")               \
	X(CUDA_ERROR_FILE_NOT_FOUND, cudaErrorFileNotFound, "file not found")                    \
	X(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle, "invalid resource handle")  \
	X(CUDA_ERROR_ILLEGAL_STATE, cudaErrorIllegalState, "not allowed in the present state")   \
	X(CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found")               \
	X(CUDA_ERROR_NOT_READY, cudaErrorNotReady, "device not ready")                           \
	X(CUDA_ERROR_ILLEGAL_ADDRESS, cudaErrorIllegalAddress, "illegal memory access")          \
	X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, cudaErrorLaunchOutOfResources,                     \
	  "the launch needs too many resources")                                                 \
	X(CUDA_ERROR_LAUNCH_TIMEOUT, cudaErrorLaunchTimeout, "the launch timed out")             \
	X(CUDA_ERROR_CONTEXT_IS_DESTROYED, cudaErrorContextIsDestroyed,                          \
	  "the context is destroyed")                                                            \
	X(CUDA_ERROR_ASSERT, cudaErrorAssert, "device-side assertion failed")                    \
	X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cudaErrorHostMemoryAlreadyRegistered,       \
	  "the memory is already registered")                                                    \
	X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cudaErrorHostMemoryNotRegistered,               \
	  "the memory is not registered")                                                        \
	X(CUDA_ERROR_MISALIGNED_ADDRESS, cudaErrorMisalignedAddress, "misaligned address")       \
	X(CUDA_ERROR_INVALID_PC, cudaErrorInvalidPc, "invalid program counter")                  \
	X(CUDA_ERROR_LAUNCH_FAILED, cudaErrorLaunchFailure, "unspecified launch failure")        \
	X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, cudaErrorCooperativeLaunchTooLarge,           \
	  "the cooperative grid is too large")                                                   \
	X(CUDA_ERROR_NOT_PERMITTED, cudaErrorNotPermitted, "operation not permitted")            \
	X(CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "operation not supported")            \
	X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cudaErrorStreamCaptureUnsupported,              \
	  "not allowed while the stream is capturing")                                           \
	X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cudaErrorStreamCaptureImplicit,                    \
	  "the legacy stream would depend on a capturing stream")                                \
	X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cudaErrorStreamCaptureInvalidated,              \
	  "an earlier error has spoiled the capture")                                            \
	X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, cudaErrorStreamCaptureWrongThread,             \
	  "another thread began the capture")                                                    \
	X(CUDA_ERROR_STREAM_CAPTURE_MERGE, cudaErrorStreamCaptureMerge,                          \
	  "two captures would be merged")                                                        \
	X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, cudaErrorStreamCaptureUnmatched,                  \
	  "the capture began in another stream")                                                 \
	X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, cudaErrorStreamCaptureUnjoined,                    \
	  "a stream of the capture was not joined back")                                         \
	X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, cudaErrorStreamCaptureIsolation,                  \
	  "the capture would depend on work outside it")                                         \
	X(CUDA_ERROR_CAPTURED_EVENT, cudaErrorCapturedEvent,                                     \
	  "the event was last recorded in a capture")                                            \
	X(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cudaErrorGraphExecUpdateFailure,                 \
	  "the executable graph cannot take this update")                                        \
	X(CUDA_ERROR_DEINITIALIZED, cudaErrorCudartUnloading, "the driver is shutting down")     \
	X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, cudaErrorUnsupportedPtxVersion,                    \
	  "the PTX is newer than the driver")                                                    \
	X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cudaErrorPeerAccessUnsupported,                    \
	  "these devices cannot be peers")                                                       \
	X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cudaErrorPeerAccessAlreadyEnabled,             \
	  "peer access is already enabled")                                                      \
	X(CUDA_ERROR_UNKNOWN, cudaErrorUnknown, "unknown error")

#endif

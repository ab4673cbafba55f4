libdevice_a_SOURCES = \
	src/device/cuda.h \
	src/device/driver.c \
	src/device/driver.h \
	src/device/fingerprint.c \
	src/device/fingerprint.h \
	src/device/graph_calls.h \
	src/device/info.h \
	src/device/inspection.h \
	src/device/link_target.h \
	src/device/nvml.c \
	src/device/nvml.h \
	src/device/processor.c \
	src/device/processor.h \
	src/device/profile.c \
	src/device/profile.h \
	src/device/spec.c \
	src/device/spec.h \
	src/device/stream_calls.h \
	src/device/summarizer.c \
	src/device/summarizer.h \
	src/device/target.c \
	src/device/target.h \
	src/device/texels.h \
	src/device/textures.c \
	src/device/textures.h \
	src/device/tuning.c \
	src/device/tuning.h
nodist_libdevice_a_SOURCES = kernels/fingerprint_ptx.c kernels/summary_ptx.c

tests_run_SOURCES += tests/cpu/graphs.c
tests_run_SOURCES += tests/end_to_end/graph_steps.c
tests_run_SOURCES += tests/end_to_end/textures.c

libdevice_a_SOURCES += src/device/texels.h

lib_rekern_cpu_libcuda_so_1_SOURCES += \
	replay/cpu/driver/array.c \
	replay/cpu/driver/heap.c \
	replay/cpu/driver/texture.c

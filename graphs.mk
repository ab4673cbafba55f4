tests_run_SOURCES += tests/cpu/graphs.c
tests_run_SOURCES += tests/end_to_end/graph_steps.c
tests_run_SOURCES += tests/end_to_end/textures.c

libbase_a_SOURCES += src/base/dag.c src/base/dag.h
libdevice_a_SOURCES += src/device/graph_calls.h src/device/texels.h

lib_rekern_cpu_libcuda_so_1_SOURCES += \
	replay/cpu/driver/array.c \
	replay/cpu/driver/attributes.c \
	replay/cpu/driver/edges.c \
	replay/cpu/driver/graph.h \
	replay/cpu/driver/graph_memory.c \
	replay/cpu/driver/heap.c \
	replay/cpu/driver/instance.c \
	replay/cpu/driver/nodes.c \
	replay/cpu/driver/pool.c \
	replay/cpu/driver/texture.c \
	replay/cpu/driver/update.c

RUNTIME += \
	replay/cpu/runtime/array.c \
	replay/cpu/runtime/edges.c \
	replay/cpu/runtime/graph.c \
	replay/cpu/runtime/nodes.c \
	replay/cpu/runtime/pool.c \
	replay/cpu/runtime/texture.c

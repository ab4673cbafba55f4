tests_run_SOURCES += tests/cpu/graphs.c
tests_run_SOURCES += tests/end_to_end/graph_steps.c
tests_run_SOURCES += tests/end_to_end/textures.c

libbase_a_SOURCES += src/base/dag.c src/base/dag.h
libdevice_a_SOURCES += src/device/graph_calls.h src/device/texels.h \
	src/device/textures.c src/device/textures.h
libimage_a_SOURCES += src/image/ptx_flow.c src/image/ptx_flow.h
libengine_a_SOURCES += replay/engine/textures.c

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

lib_rekern_record_libcuda_so_1_SOURCES += \
	src/record/graph.h \
	src/record/graph_copy.c \
	src/record/graph_launch.c \
	src/record/graph_memory.c \
	src/record/graph_nodes.c \
	src/record/heap.c \
	src/record/hooks_graph.c \
	src/record/textures.c

FIXTURES += fixtures/graphs fixtures/memories fixtures/textures
fixtures/graphs fixtures/textures: CODE = $(FOR_75) -gencode arch=compute_80,code=compute_80
EXTRA_DIST += fixtures/graphs.cu fixtures/memories.cu fixtures/textures.cu tests/cpu/runtime-calls.txt

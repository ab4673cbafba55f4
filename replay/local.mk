noinst_LIBRARIES += libengine.a libexec.a libportable.a libavx2.a

libengine_a_SOURCES = \
	replay/engine/adapt.c \
	replay/engine/adapt.h \
	replay/engine/bench.c \
	replay/engine/bench.h \
	replay/engine/build.c \
	replay/engine/build.h \
	replay/engine/code.c \
	replay/engine/excuse.c \
	replay/engine/hearing.c \
	replay/engine/hearing.h \
	replay/engine/judge.c \
	replay/engine/judge.h \
	replay/engine/limits.c \
	replay/engine/op_judge.c \
	replay/engine/op_referee.c \
	replay/engine/op_trial.c \
	replay/engine/op_trial.h \
	replay/engine/origin.c \
	replay/engine/origin.h \
	replay/engine/probe.c \
	replay/engine/python.c \
	replay/engine/python.h \
	replay/engine/python_wire.c \
	replay/engine/python_wire.h \
	replay/engine/replay.c \
	replay/engine/replay.h \
	replay/engine/save.c \
	replay/engine/save.h \
	replay/engine/space.c \
	replay/engine/stopwatch.c \
	replay/engine/stopwatch.h \
	replay/engine/textures.c \
	replay/engine/transfer.c \
	replay/engine/watch.c \
	replay/engine/worker.c \
	replay/engine/worker.h

libexec_a_SOURCES = \
	replay/cpu/exec/address.c \
	replay/cpu/exec/block.c \
	replay/cpu/exec/crew.c \
	replay/cpu/exec/crew.h \
	replay/cpu/exec/decode.c \
	replay/cpu/exec/decode.h \
	replay/cpu/exec/exec.h \
	replay/cpu/exec/external.c \
	replay/cpu/exec/fold.c \
	replay/cpu/exec/form.c \
	replay/cpu/exec/form.h \
	replay/cpu/exec/fragment.c \
	replay/cpu/exec/fragment.h \
	replay/cpu/exec/fuse.c \
	replay/cpu/exec/grid.c \
	replay/cpu/exec/hoist.c \
	replay/cpu/exec/layout.c \
	replay/cpu/exec/logbook.c \
	replay/cpu/exec/logbook.h \
	replay/cpu/exec/machine.h \
	replay/cpu/exec/mbarrier.h \
	replay/cpu/exec/operand.c \
	replay/cpu/exec/ops_async.c \
	replay/cpu/exec/ops_atomic.c \
	replay/cpu/exec/ops_barrier.c \
	replay/cpu/exec/ops_bits.c \
	replay/cpu/exec/ops_compare.c \
	replay/cpu/exec/ops_control.c \
	replay/cpu/exec/ops_convert.c \
	replay/cpu/exec/ops_float.c \
	replay/cpu/exec/ops_fragment.c \
	replay/cpu/exec/ops_hints.c \
	replay/cpu/exec/ops_integer.c \
	replay/cpu/exec/ops_matrix.c \
	replay/cpu/exec/ops_mbarrier.c \
	replay/cpu/exec/ops_memory.c \
	replay/cpu/exec/ops_move.c \
	replay/cpu/exec/ops_texture.c \
	replay/cpu/exec/ops_video.c \
	replay/cpu/exec/ops_warp.c \
	replay/cpu/exec/optimize.c \
	replay/cpu/exec/program.c \
	replay/cpu/exec/program.h \
	replay/cpu/exec/rounding.c \
	replay/cpu/exec/rounding.h \
	replay/cpu/exec/sampler.c \
	replay/cpu/exec/sampler.h \
	replay/cpu/exec/slots.c \
	replay/cpu/exec/special.c \
	replay/cpu/exec/team.c \
	replay/cpu/exec/team.h \
	replay/cpu/exec/tensor_core.c \
	replay/cpu/exec/tensor_core.h \
	replay/cpu/exec/variation.c \
	replay/cpu/exec/variation.h \
	replay/cpu/exec/versions.c \
	replay/cpu/exec/versions.h \
	replay/cpu/exec/warp.c \
	replay/cpu/inspect/barriers.c \
	replay/cpu/inspect/effects.c \
	replay/cpu/inspect/findings.c \
	replay/cpu/inspect/hooks.h \
	replay/cpu/inspect/inspector.c \
	replay/cpu/inspect/inspector.h \
	replay/cpu/inspect/order.c \
	replay/cpu/inspect/origins.c \
	replay/cpu/inspect/origins.h \
	replay/cpu/inspect/origins_memory.c \
	replay/cpu/inspect/races.c \
	replay/cpu/inspect/shadow.c \
	replay/cpu/inspect/shadow.h \
	replay/cpu/inspect/tags.c \
	replay/cpu/inspect/touch.c

# The loops over whole rows are compiled twice, and both builds go into the executor.
libexec_a_LIBADD = $(libportable_a_OBJECTS) $(libavx2_a_OBJECTS)
libexec_a_DEPENDENCIES = $(libexec_a_LIBADD)
FAST = \
	replay/cpu/exec/fast_approximate.c \
	replay/cpu/exec/fast_compare.c \
	replay/cpu/exec/fast_float.c \
	replay/cpu/exec/fast_integer.c \
	replay/cpu/exec/fast_memory.c \
	replay/cpu/exec/fast_pattern.c \
	replay/cpu/exec/fast_pattern.h \
	replay/cpu/exec/fast_random.c \
	replay/cpu/exec/fast_warp.c \
	replay/cpu/exec/vectors.h \
	replay/cpu/inspect/access.c \
	replay/cpu/inspect/stamps.c
libportable_a_SOURCES = $(FAST)
libportable_a_CFLAGS = $(AM_CFLAGS) -fpeel-loops -fno-trapping-math -fvect-cost-model=unlimited \
	-fno-tree-loop-distribute-patterns
libavx2_a_SOURCES = $(FAST)
libavx2_a_CFLAGS = $(libportable_a_CFLAGS) -DRK_AVX2_BUILD -mavx2 -mfma -mbmi -mbmi2 -mtune=haswell

cpudir = $(pkglibdir)/cpu
cpu_PROGRAMS = \
	lib/rekern/cpu/libcuda.so.1 \
	lib/rekern/cpu/libcudart.so.11.0 \
	lib/rekern/cpu/libcudart.so.12 \
	lib/rekern/cpu/libcudart.so.13

lib_rekern_cpu_libcuda_so_1_SOURCES = \
	replay/cpu/driver/array.c \
	replay/cpu/driver/attributes.c \
	replay/cpu/driver/capture.c \
	replay/cpu/driver/context.c \
	replay/cpu/driver/copy.c \
	replay/cpu/driver/device.c \
	replay/cpu/driver/driver.c \
	replay/cpu/driver/driver.h \
	replay/cpu/driver/edges.c \
	replay/cpu/driver/event.c \
	replay/cpu/driver/function.c \
	replay/cpu/driver/graph.c \
	replay/cpu/driver/graph.h \
	replay/cpu/driver/graph_memory.c \
	replay/cpu/driver/heap.c \
	replay/cpu/driver/instance.c \
	replay/cpu/driver/jit.c \
	replay/cpu/driver/jit.h \
	replay/cpu/driver/lacking.c \
	replay/cpu/driver/launch.c \
	replay/cpu/driver/library.c \
	replay/cpu/driver/link.c \
	replay/cpu/driver/lookup.c \
	replay/cpu/driver/memory.c \
	replay/cpu/driver/memset.c \
	replay/cpu/driver/module.c \
	replay/cpu/driver/nodes.c \
	replay/cpu/driver/object.c \
	replay/cpu/driver/occupancy.c \
	replay/cpu/driver/pointer.c \
	replay/cpu/driver/pool.c \
	replay/cpu/driver/queries.c \
	replay/cpu/driver/queue.c \
	replay/cpu/driver/side.c \
	replay/cpu/driver/side.h \
	replay/cpu/driver/stream.c \
	replay/cpu/driver/texture.c \
	replay/cpu/driver/twins.c \
	replay/cpu/driver/update.c \
	replay/cpu/driver/values.c \
	replay/cpu/driver/vmm.c \
	replay/cpu/errors.h
nodist_lib_rekern_cpu_libcuda_so_1_SOURCES = replay/cpu/driver/stand_ins.c
lib_rekern_cpu_libcuda_so_1_LDADD = libexec.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
lib_rekern_cpu_libcuda_so_1_LDFLAGS = $(AS_LIBRARY) \
	-Wl,-soname,libcuda.so.1,--version-script,$(srcdir)/replay/cpu/driver/exports.map

replay/cpu/driver/stand_ins.c: replay/cpu/driver/stand-ins.sh src/device/cuda.h
	@$(MKDIR_P) replay/cpu/driver
	$(AM_V_GEN)$(CC) -E -idirafter $(CUDA_INCLUDE) $(srcdir)/src/device/cuda.h -o $@.i && \
		$< < $@.i > $@.tmp && rm $@.i && mv $@.tmp $@

RUNTIME = \
	replay/cpu/runtime/array.c \
	replay/cpu/runtime/device.c \
	replay/cpu/runtime/edges.c \
	replay/cpu/runtime/graph.c \
	replay/cpu/runtime/hints.c \
	replay/cpu/runtime/launch.c \
	replay/cpu/runtime/memory.c \
	replay/cpu/runtime/nodes.c \
	replay/cpu/runtime/pool.c \
	replay/cpu/runtime/properties.c \
	replay/cpu/runtime/registry.c \
	replay/cpu/runtime/runtime.c \
	replay/cpu/runtime/runtime.h \
	replay/cpu/runtime/stream.c \
	replay/cpu/runtime/texture.c \
	replay/cpu/runtime/twins.c

lib_rekern_cpu_libcudart_so_11_0_SOURCES = $(RUNTIME) replay/cpu/runtime/major_11.c
nodist_lib_rekern_cpu_libcudart_so_11_0_SOURCES = replay/cpu/runtime/stand_ins.c
lib_rekern_cpu_libcudart_so_11_0_LDADD = libbase.a $(SYSTEM_LIBS)
lib_rekern_cpu_libcudart_so_11_0_LDFLAGS = $(AS_LIBRARY) \
	-Wl,-soname,libcudart.so.11.0,--version-script,$(srcdir)/replay/cpu/runtime/exports-11.map

lib_rekern_cpu_libcudart_so_12_SOURCES = $(RUNTIME) replay/cpu/runtime/major_12.c
nodist_lib_rekern_cpu_libcudart_so_12_SOURCES = replay/cpu/runtime/stand_ins.c
lib_rekern_cpu_libcudart_so_12_LDADD = libbase.a $(SYSTEM_LIBS)
lib_rekern_cpu_libcudart_so_12_LDFLAGS = $(AS_LIBRARY) \
	-Wl,-soname,libcudart.so.12,--version-script,$(srcdir)/replay/cpu/runtime/exports-12.map

lib_rekern_cpu_libcudart_so_13_SOURCES = $(RUNTIME) replay/cpu/runtime/major_13.c
nodist_lib_rekern_cpu_libcudart_so_13_SOURCES = replay/cpu/runtime/stand_ins.c
lib_rekern_cpu_libcudart_so_13_LDADD = libbase.a $(SYSTEM_LIBS)
lib_rekern_cpu_libcudart_so_13_LDFLAGS = $(AS_LIBRARY) \
	-Wl,-soname,libcudart.so.13,--version-script,$(srcdir)/replay/cpu/runtime/exports-13.map

replay/cpu/runtime/stand_ins.c: replay/cpu/runtime/stand-ins.sh
	@$(MKDIR_P) replay/cpu/runtime
	$(AM_V_GEN)$< $(CUDA_INCLUDE)/cuda_runtime_api.h > $@.tmp && mv $@.tmp $@

CLEANFILES += replay/cpu/driver/stand_ins.c replay/cpu/runtime/stand_ins.c
EXTRA_DIST += \
	replay/cpu/driver/exports.map \
	replay/cpu/driver/stand-ins.sh \
	replay/cpu/runtime/exports-11.map \
	replay/cpu/runtime/exports-12.map \
	replay/cpu/runtime/exports-13.map \
	replay/cpu/runtime/stand-ins.sh

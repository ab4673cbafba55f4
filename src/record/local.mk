# The recorder defines only the calls that it wraps. For all others it needs a library that
# `rekern record` links to the real driver. An empty one stands in for that here.
noinst_PROGRAMS += librekern-driver.so
librekern_driver_so_SOURCES = src/record/placeholder.c
librekern_driver_so_LDFLAGS = -shared -Wl,-soname,librekern-driver.so

recorddir = $(pkglibdir)/record
record_PROGRAMS = lib/rekern/record/libcuda.so.1
lib_rekern_record_libcuda_so_1_SOURCES = \
	src/record/allocations.c \
	src/record/contexts.c \
	src/record/fences.c \
	src/record/graph.h \
	src/record/graph_copy.c \
	src/record/graph_launch.c \
	src/record/graph_memory.c \
	src/record/graph_nodes.c \
	src/record/heap.c \
	src/record/hook.h \
	src/record/hooks_code.c \
	src/record/hooks_copy.c \
	src/record/hooks_graph.c \
	src/record/hooks_launch.c \
	src/record/hooks_link.c \
	src/record/hooks_memory.c \
	src/record/hooks_order.c \
	src/record/hooks_stream.c \
	src/record/host/callers.c \
	src/record/host/clocks.c \
	src/record/host/entropy.c \
	src/record/host/files.c \
	src/record/host/host.c \
	src/record/host/host.h \
	src/record/host/probe.c \
	src/record/last_steps.c \
	src/record/lookup.c \
	src/record/member.c \
	src/record/modules.c \
	src/record/ops.c \
	src/record/order.c \
	src/record/order.h \
	src/record/python.c \
	src/record/recorder.c \
	src/record/recorder.h \
	src/record/search.c \
	src/record/session.h \
	src/record/sketch.c \
	src/record/snapshot.c \
	src/record/spans.c \
	src/record/step.c \
	src/record/textures.c \
	src/record/timed_loads.c \
	src/record/timed_waits.c \
	src/record/timed_work.c \
	src/record/timers.c \
	src/record/timing.h \
	src/record/transfer.c \
	src/record/transfer.h
lib_rekern_record_libcuda_so_1_LDADD = libmarks.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
lib_rekern_record_libcuda_so_1_LDFLAGS = -static-libgcc -Wl,--no-as-needed,librekern-driver.so $(AS_LIBRARY) \
	-Wl,-soname,libcuda.so.1,-rpath,'$$ORIGIN',--version-script,$(srcdir)/src/record/exports.map
EXTRA_lib_rekern_record_libcuda_so_1_DEPENDENCIES = librekern-driver.so src/record/exports.map
EXTRA_DIST += src/record/exports.map

# The hooks on NVRTC and nvJitLink.
record_PROGRAMS += lib/rekern/record/librekern-compilers.so
lib_rekern_record_librekern_compilers_so_SOURCES = \
	src/record/compilers/compilers.h \
	src/record/compilers/jitlink.c \
	src/record/compilers/lookup.c \
	src/record/compilers/nvrtc.c
lib_rekern_record_librekern_compilers_so_LDADD = libimage.a libbase.a $(SYSTEM_LIBS)
lib_rekern_record_librekern_compilers_so_LDFLAGS = -static-libgcc $(AS_LIBRARY) \
	-Wl,--exclude-libs,ALL,--version-script,$(srcdir)/src/record/compilers/exports.map
EXTRA_lib_rekern_record_librekern_compilers_so_DEPENDENCIES = src/record/compilers/exports.map
EXTRA_DIST += src/record/compilers/exports.map

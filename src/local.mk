# A library for each layer. A program takes from them only the objects that it needs.

noinst_LIBRARIES += libbase.a libimage.a libdevice.a libtrace.a libcompare.a libreport.a \
	libselftest.a
LOWER_LAYERS = libtrace.a libdevice.a libimage.a libbase.a

libbase_a_SOURCES = \
	src/base/arena.c \
	src/base/arena.h \
	src/base/buf.c \
	src/base/buf.h \
	src/base/child.c \
	src/base/child.h \
	src/base/cursor.h \
	src/base/dtype.c \
	src/base/dtype.h \
	src/base/error.c \
	src/base/error.h \
	src/base/hash.c \
	src/base/hash.h \
	src/base/io.c \
	src/base/io.h \
	src/base/map.c \
	src/base/map.h \
	src/base/minifloat.c \
	src/base/minifloat.h \
	src/base/ranges.c \
	src/base/ranges.h \
	src/base/text.c \
	src/base/text.h \
	src/base/util.h \
	src/base/vec.c \
	src/base/vec.h

libimage_a_SOURCES = \
	src/image/cubin.c \
	src/image/cubin.h \
	src/image/elf.c \
	src/image/elf.h \
	src/image/image.c \
	src/image/image.h \
	src/image/kernel.h \
	src/image/ptx.c \
	src/image/ptx.h \
	src/image/ptx_body.c \
	src/image/ptx_body.h \
	src/image/ptx_decl.c \
	src/image/ptx_decl.h \
	src/image/ptx_lex.c \
	src/image/ptx_lex.h \
	src/image/ptx_reach.c \
	src/image/ptx_reach.h \
	src/image/ptx_usage.c \
	src/image/ptx_usage.h \
	src/image/signature.c \
	src/image/signature.h

libdevice_a_SOURCES = \
	src/device/cuda.h \
	src/device/driver.c \
	src/device/driver.h \
	src/device/fingerprint.c \
	src/device/fingerprint.h \
	src/device/info.h \
	src/device/profile.c \
	src/device/profile.h \
	src/device/spec.c \
	src/device/spec.h \
	src/device/stream_calls.h \
	src/device/target.c \
	src/device/target.h
nodist_libdevice_a_SOURCES = kernels/fingerprint_ptx.c

libtrace_a_SOURCES = \
	src/trace/check.c \
	src/trace/codec.c \
	src/trace/codec.h \
	src/trace/container.c \
	src/trace/container.h \
	src/trace/event.h \
	src/trace/index.c \
	src/trace/index.h \
	src/trace/reader.c \
	src/trace/reader.h \
	src/trace/writer.c \
	src/trace/writer.h

libcompare_a_SOURCES = \
	src/compare/catalog.c \
	src/compare/catalog.h \
	src/compare/compare.c \
	src/compare/compare.h \
	src/compare/dispute.h \
	src/compare/elements.c \
	src/compare/outputs.c \
	src/compare/outputs.h \
	src/compare/referee.c \
	src/compare/region.c \
	src/compare/region.h \
	src/compare/verdict.c \
	src/compare/verdict.h

libreport_a_SOURCES = \
	src/report/json.c \
	src/report/names.c \
	src/report/report.h \
	src/report/text.c

libselftest_a_SOURCES = \
	src/selftest/cases.c \
	src/selftest/cases.h \
	src/selftest/command.c \
	src/selftest/errors.c \
	src/selftest/instructions.c \
	src/selftest/probe.c \
	src/selftest/programs.c \
	src/selftest/selftest.c \
	src/selftest/selftest.h

bin_PROGRAMS = bin/rekern
bin_rekern_SOURCES = \
	src/cli/args.c \
	src/cli/bypass.c \
	src/cli/bypass.h \
	src/cli/cli.h \
	src/cli/devices.c \
	src/cli/export.c \
	src/cli/files.c \
	src/cli/main.c \
	src/cli/program.c \
	src/cli/program.h \
	src/cli/record.c \
	src/cli/replay.c \
	src/cli/run.c \
	src/cli/selftest.c \
	src/cli/show.c \
	src/cli/show.h \
	src/cli/show_step.c \
	src/cli/stage.c \
	src/cli/stage.h \
	src/cli/step.c \
	src/cli/step.h \
	src/cli/terminal.c \
	src/cli/verify.c
bin_rekern_LDADD = libselftest.a libreport.a libengine.a libcompare.a $(LOWER_LAYERS) \
	$(JANSSON_LIBS) $(SYSTEM_LIBS)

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
	src/record/hook.h \
	src/record/hooks_code.c \
	src/record/hooks_copy.c \
	src/record/hooks_launch.c \
	src/record/hooks_memory.c \
	src/record/hooks_stream.c \
	src/record/lookup.c \
	src/record/modules.c \
	src/record/recorder.c \
	src/record/recorder.h \
	src/record/search.c \
	src/record/session.h \
	src/record/snapshot.c \
	src/record/step.c \
	src/record/transfer.c \
	src/record/transfer.h
lib_rekern_record_libcuda_so_1_LDADD = $(LOWER_LAYERS) $(SYSTEM_LIBS)
lib_rekern_record_libcuda_so_1_LDFLAGS = -Wl,--no-as-needed,librekern-driver.so $(AS_LIBRARY) \
	-Wl,-soname,libcuda.so.1,-rpath,'$$ORIGIN',--version-script,$(srcdir)/src/record/exports.map
EXTRA_lib_rekern_record_libcuda_so_1_DEPENDENCIES = librekern-driver.so src/record/exports.map
EXTRA_DIST += src/record/exports.map

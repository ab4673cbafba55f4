libimage_a_SOURCES += \
	src/image/kept.c \
	src/image/kept.h \
	src/image/link_inputs.c \
	src/image/linker.c \
	src/image/linker.h

libdevice_a_SOURCES += src/device/link_target.h

lib_rekern_record_libcuda_so_1_SOURCES += src/record/hooks_link.c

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

lib_rekern_cpu_libcuda_so_1_SOURCES += \
	replay/cpu/driver/jit.c \
	replay/cpu/driver/jit.h \
	replay/cpu/driver/lacking.c \
	replay/cpu/driver/link.c \
	replay/cpu/driver/occupancy.c \
	replay/cpu/driver/queries.c
nodist_lib_rekern_cpu_libcuda_so_1_SOURCES = replay/cpu/driver/stand_ins.c
CLEANFILES += replay/cpu/driver/stand_ins.c
EXTRA_DIST += replay/cpu/driver/stand-ins.sh

replay/cpu/driver/stand_ins.c: replay/cpu/driver/stand-ins.sh src/device/cuda.h
	@$(MKDIR_P) replay/cpu/driver
	$(AM_V_GEN)$(CC) -E -idirafter $(CUDA_INCLUDE) $(srcdir)/src/device/cuda.h -o $@.i && \
		$< < $@.i > $@.tmp && rm $@.i && mv $@.tmp $@

FIXTURES += fixtures/separate
EXTRA_DIST += fixtures/clients

fixtures/separate: fixtures/clients/separate.cu fixtures/clients/separate-part.cu
	$(AM_V_GEN)$(CUDA_PROGRAM) $(FOR_80) -rdc=true -o $@ $(filter %.cu,$^)

tests_run_SOURCES += tests/cpu/linking.c
tests_run_SOURCES += tests/end_to_end/clients.c

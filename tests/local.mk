# One program runs every suite. `make check` builds the fixtures for it too.

if HAVE_TEST_LIBRARIES
check_PROGRAMS = tests/run

check-local: tests/run fixtures
	tests/run
else
check-local:
	@echo 'The tests need Check and MPFR; install them, and configure again.' >&2; false
endif

tests_run_SOURCES = \
	tests/base/containers.c \
	tests/base/numbers.c \
	tests/bisect/searching.c \
	tests/compare/alignment.c \
	tests/compare/rules.c \
	tests/cpu/async_copies.c \
	tests/cpu/census.c \
	tests/cpu/cores.c \
	tests/cpu/driver.c \
	tests/cpu/execution.c \
	tests/cpu/float_results.c \
	tests/cpu/graphs.c \
	tests/cpu/hazards.c \
	tests/cpu/instructions.c \
	tests/cpu/linking.c \
	tests/cpu/sampling.c \
	tests/cpu/tensor_cores.c \
	tests/cpu/versions.c \
	tests/device/fingerprints.c \
	tests/device/names.c \
	tests/end_to_end/bisecting.c \
	tests/end_to_end/builds.c \
	tests/end_to_end/checking.c \
	tests/end_to_end/clients.c \
	tests/end_to_end/comparing.c \
	tests/end_to_end/crashes.c \
	tests/end_to_end/damage.c \
	tests/end_to_end/explaining.c \
	tests/end_to_end/faults.c \
	tests/end_to_end/graph_steps.c \
	tests/end_to_end/keeping.c \
	tests/end_to_end/library.c \
	tests/end_to_end/page.c \
	tests/end_to_end/portability.c \
	tests/end_to_end/processes.c \
	tests/end_to_end/project.c \
	tests/end_to_end/pytorch.c \
	tests/end_to_end/recording.c \
	tests/end_to_end/replaying.c \
	tests/end_to_end/reporting.c \
	tests/end_to_end/reproducing.c \
	tests/end_to_end/running.c \
	tests/end_to_end/seeds.c \
	tests/end_to_end/selftest.c \
	tests/end_to_end/serializing.c \
	tests/end_to_end/slowdowns.c \
	tests/end_to_end/stream_races.c \
	tests/end_to_end/surroundings.c \
	tests/end_to_end/textures.c \
	tests/end_to_end/timing.c \
	tests/end_to_end/two_ways.c \
	tests/end_to_end/verbs.c \
	tests/end_to_end/windows.c \
	tests/image/images.c \
	tests/nvidia/driver.c \
	tests/nvidia/tools.c \
	tests/report/charts.c \
	tests/run.c \
	tests/speed/conditions.c \
	tests/speed/conditions.h \
	tests/speed/drift.c \
	tests/speed/gpu_readings.c \
	tests/speed/host_readings.c \
	tests/speed/logs.c \
	tests/speed/profiles.c \
	tests/support/cpu.c \
	tests/support/cpu.h \
	tests/support/hostile.c \
	tests/support/hostile.h \
	tests/support/matrices.c \
	tests/support/matrices.h \
	tests/support/steps.c \
	tests/support/steps.h \
	tests/support/support.c \
	tests/support/support.h \
	tests/support/verbs.c \
	tests/support/verbs.h \
	tests/trace/limits.c \
	tests/trace/properties.c \
	tests/trace/traces.c
tests_run_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DCUDA_MAJOR=$(CUDA_MAJOR) \
	-DCC='"$(CC)"' -DNVCC='"$(NVCC) $(NVCCFLAGS)"' -DCUDA_INCLUDE='"$(CUDA_INCLUDE)"' \
	-DSOURCE_FOLDER='"$(abs_srcdir)"' -DBUILD_FOLDER='"$(abs_builddir)"' \
	-DSANITIZER_RUNTIME='"$(SANITIZER_RUNTIME)"'
tests_run_LDADD = libexec.a $(ALL_LAYERS) $(CHECK_LIBS) -lmpfr

# Programs that the tests run.
RUN_BY_TESTS = tests/programs/faults.so tests/programs/stepper
tests_programs_faults_so_SOURCES = tests/programs/faults.c tests/programs/faults.h
tests_programs_faults_so_CFLAGS = -std=gnu11 -fPIC -Wall -Wextra -Wno-unused-parameter
tests_programs_faults_so_LDFLAGS = -shared
tests_programs_faults_so_LDADD = -ldl
tests_programs_stepper_SOURCES = tests/programs/stepper.c tests/programs/stepper.h
tests_programs_stepper_LDADD = lib/librekern.so.0 $(LOWER_LAYERS) $(SYSTEM_LIBS)
tests_programs_stepper_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../../lib'
EXTRA_tests_programs_stepper_DEPENDENCIES = lib/librekern.so.0
EXTRA_tests_run_DEPENDENCIES = $(RUN_BY_TESTS)

EXTRA_PROGRAMS = $(RUN_BY_TESTS) tests/bench/align tests/bench/checked tests/bench/speed \
	tests/bench/throughput
tests_bench_align_SOURCES = tests/bench/align.c
tests_bench_align_LDADD = libcompare.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
tests_bench_throughput_SOURCES = tests/bench/throughput.c
tests_bench_throughput_LDADD = lib/librekern.so.0 libcompare.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
tests_bench_throughput_LDFLAGS = $(tests_programs_stepper_LDFLAGS)
EXTRA_tests_bench_throughput_DEPENDENCIES = lib/librekern.so.0
tests_bench_checked_SOURCES = \
	tests/bench/kernels/checked.c \
	tests/bench/kernels/on_cpu_device.c \
	tests/bench/kernels/workloads.c
tests_bench_checked_LDADD = $(LOWER_LAYERS) $(SYSTEM_LIBS)
tests_bench_speed_SOURCES = \
	tests/bench/kernels/main.c \
	tests/bench/kernels/on_cpu_device.c \
	tests/bench/kernels/on_opencl.c \
	tests/bench/kernels/runners.h \
	tests/bench/kernels/sizes.h \
	tests/bench/kernels/workloads.c \
	tests/bench/kernels/workloads.h
tests_bench_speed_CFLAGS = -O2
tests_bench_speed_LDADD = $(LOWER_LAYERS) -lOpenCL $(SYSTEM_LIBS)

tests/bench/kernels.ptx: tests/bench/kernels/kernels.cu tests/bench/kernels/sizes.h
	$(AM_V_GEN)$(NVCC) $(NVCCFLAGS) -arch=compute_80 -ptx -o $@ $<

CLEANFILES += $(EXTRA_PROGRAMS) tests/bench/kernels.ptx

EXTRA_DIST += tests/bench/bisect.sh tests/bench/report.sh tests/bench/size.sh tests/bench/slurm.sh \
	tests/bench/kernels/kernels.cu tests/bench/pytorch_accuracy.py tests/bench/pytorch_speed.py \
	tests/end_to_end/page_probe.js tests/end_to_end/threads.sh tests/nvidia/requests.txt tests/support/bin/rekern \
	tests/bench/slowdown.sh tests/bench/timing.sh tests/cpu/runtime-calls.txt tests/pytorch \
	tests/speed/nvml

include tests/fuzz/local.mk

# Sources that are yet to go into the lists of their folders.
libdevice_a_SOURCES += \
	src/device/nvml.c \
	src/device/nvml.h
libjob_a_SOURCES += \
	src/job/gpu_probe.c \
	src/job/gpu_probe.h \
	src/job/host_probe.c \
	src/job/host_probe.h \
	src/job/sample.c \
	src/job/sample.h \
	src/job/sampler.c \
	src/job/sampler.h \
	src/job/trace_samples.c \
	src/job/trace_samples.h
libspeed_a_SOURCES += \
	src/speed/conditions.c \
	src/speed/machine_state.c \
	src/speed/readings.c \
	src/speed/readings.h \
	src/speed/watcher.c
tests_run_SOURCES += \
	tests/speed/conditions.h \
	tests/speed/gpu_readings.c \
	tests/speed/host_readings.c
EXTRA_DIST += tests/speed/nvml

# Sources that are yet to go into the lists of their folders.
libexec_a_SOURCES += \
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

# These belong in FAST.
libportable_a_SOURCES += replay/cpu/inspect/access.c replay/cpu/inspect/stamps.c
libavx2_a_SOURCES += replay/cpu/inspect/access.c replay/cpu/inspect/stamps.c

EXTRA_PROGRAMS += tests/bench/checked
tests_bench_checked_SOURCES = \
	tests/bench/kernels/checked.c \
	tests/bench/kernels/on_cpu_device.c \
	tests/bench/kernels/workloads.c
tests_bench_checked_LDADD = $(LOWER_LAYERS) $(SYSTEM_LIBS)

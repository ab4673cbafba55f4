# Sources that are yet to go into the lists of their folders.
libtrace_a_SOURCES += src/trace/span.h
libspeed_a_SOURCES += src/speed/timeline.c
lib_rekern_record_libcuda_so_1_SOURCES += \
	src/record/spans.c \
	src/record/timed_loads.c \
	src/record/timed_waits.c \
	src/record/timed_work.c \
	src/record/timers.c \
	src/record/timing.h
bin_rekern_SOURCES += src/cli/export_timing.c src/cli/export_timing.h src/cli/show_timing.c

FIXTURES += fixtures/timed
selftest_SCRIPTS += $(KIT)/launch-cost
EXTRA_DIST += fixtures/launch-cost.c fixtures/timed.c tests/bench/timing.sh

# This belongs into the rule of $(KIT)/driver-api.
$(KIT)/launch-cost: fixtures/launch-cost.c | lib/rekern/cpu/libcuda.so.1
	$(AM_V_GEN)$(MKDIR_P) $(KIT) && $(DRIVER_PROGRAM) \
		-Wl,-rpath,'$$ORIGIN$(KIT_RPATH)',--enable-new-dtags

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

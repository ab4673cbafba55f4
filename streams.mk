# Sources that are yet to go into the lists of their folders.

libtrace_a_SOURCES += \
	src/trace/clock.c \
	src/trace/clock.h
lib_rekern_record_libcuda_so_1_SOURCES += \
	src/record/hooks_order.c \
	src/record/order.c \
	src/record/order.h

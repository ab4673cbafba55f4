# Sources that are yet to go into the lists of their folders.

libtrace_a_SOURCES += \
	src/trace/clock.c \
	src/trace/clock.h
lib_rekern_record_libcuda_so_1_SOURCES += \
	src/record/hooks_order.c \
	src/record/order.c \
	src/record/order.h
libexplain_a_SOURCES += \
	src/explain/stream_access.c \
	src/explain/stream_access.h \
	src/explain/stream_evidence.c \
	src/explain/stream_history.c \
	src/explain/stream_history.h

tests_run_LDADD += libexplain.a libcompare.a $(LOWER_LAYERS) $(SYSTEM_LIBS)

FIXTURES += fixtures/streams fixtures/streams-per-thread
EXTRA_DIST += fixtures/streams.cu
fixtures: fixtures/streams fixtures/streams-per-thread
fixtures/streams-per-thread: CODE = $(FOR_75) --default-stream per-thread
fixtures/streams fixtures/streams-per-thread: fixtures/streams.cu fixtures/common.h | fixtures/.folder
	$(AM_V_GEN)$(CUDA_PROGRAM) $(CODE) -o $@ $< -ldl

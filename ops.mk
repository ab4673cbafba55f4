# Sources that are yet to go into the lists of their folders.
libexplain_a_SOURCES += \
	src/explain/op_audit.c \
	src/explain/op_dispute.c \
	src/explain/op_dispute.h \
	src/explain/op_finite.c \
	src/explain/op_finite.h \
	src/explain/op_lab.c \
	src/explain/op_lab.h \
	src/explain/op_repeats.c \
	src/explain/op_repeats.h \
	src/explain/op_results.c \
	src/explain/op_results.h \
	src/explain/op_switches.c \
	src/explain/op_versions.c

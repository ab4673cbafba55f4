libbisect_a_SOURCES = \
	src/bisect/attempt.c \
	src/bisect/attempt.h \
	src/bisect/bisect.c \
	src/bisect/bisect.h \
	src/bisect/culprit.c \
	src/bisect/ends.c \
	src/bisect/evidence.c \
	src/bisect/hunt.h \
	src/bisect/judge.c \
	src/bisect/measure.c \
	src/bisect/range.c \
	src/bisect/range.h \
	src/bisect/search.c \
	src/bisect/search.h \
	src/bisect/slots.c \
	src/bisect/sources.c \
	src/bisect/timed_attempt.c \
	src/bisect/timing.c \
	src/bisect/timing.h \
	src/bisect/tree.c \
	src/bisect/tree.h \
	src/bisect/work.c

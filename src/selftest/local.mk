libselftest_a_SOURCES = \
	src/selftest/cases.c \
	src/selftest/cases.h \
	src/selftest/command.c \
	src/selftest/errors.c \
	src/selftest/instructions.c \
	src/selftest/kit.c \
	src/selftest/kit.h \
	src/selftest/overhead.c \
	src/selftest/probe.c \
	src/selftest/programs.c \
	src/selftest/selftest.c \
	src/selftest/selftest.h

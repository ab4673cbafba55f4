# The targets for libFuzzer, the suite that replays their corpus, and those on hostile code.

FUZZ_TARGETS = \
	tests/fuzz/cubin.c \
	tests/fuzz/executor.c \
	tests/fuzz/fatbin.c \
	tests/fuzz/fuzz.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/logs.c \
	tests/fuzz/ptx.c \
	tests/fuzz/ptx_mutator.c \
	tests/fuzz/rules.c \
	tests/fuzz/trace.c

tests_run_SOURCES += $(FUZZ_TARGETS) \
	tests/fuzz/code_limits.c \
	tests/fuzz/containment.c \
	tests/fuzz/corpus.c

# Only clang links it. run.sh builds it.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = $(FUZZ_TARGETS) tests/fuzz/main.c tests/support/verbs.c
tests_fuzz_fuzzer_LDADD = libexec.a $(ALL_LAYERS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/seeder
tests_fuzz_seeder_SOURCES = tests/fuzz/seeder.c
tests_fuzz_seeder_LDADD = libselftest.a $(LOWER_LAYERS) $(SYSTEM_LIBS)

EXTRA_DIST += tests/fuzz/corpus tests/fuzz/dictionaries tests/fuzz/run.sh tests/fuzz/seeds.sh

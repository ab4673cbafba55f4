libcli_a_SOURCES = \
	src/cli/args.c \
	src/cli/bisect.c \
	src/cli/check.c \
	src/cli/cli.h \
	src/cli/comparison.c \
	src/cli/comparison.h \
	src/cli/devices.c \
	src/cli/diff.c \
	src/cli/env.c \
	src/cli/explain.c \
	src/cli/export.c \
	src/cli/export_timing.c \
	src/cli/export_timing.h \
	src/cli/files.c \
	src/cli/judging.c \
	src/cli/record.c \
	src/cli/recording.c \
	src/cli/recording.h \
	src/cli/recover.c \
	src/cli/recover.h \
	src/cli/replay.c \
	src/cli/report.c \
	src/cli/report.h \
	src/cli/report_contents.c \
	src/cli/report_speed.c \
	src/cli/run.c \
	src/cli/running.c \
	src/cli/running.h \
	src/cli/runs.c \
	src/cli/runs.h \
	src/cli/selftest.c \
	src/cli/show.c \
	src/cli/show.h \
	src/cli/show_journal.c \
	src/cli/show_op.c \
	src/cli/show_step.c \
	src/cli/show_timing.c \
	src/cli/speed.c \
	src/cli/speed.h \
	src/cli/speed_log.c \
	src/cli/terminal.c \
	src/cli/verbs.c \
	src/cli/verify.c

bin_PROGRAMS = bin/rekern
bin_rekern_SOURCES = src/cli/main.c src/cli/memory.c
bin_rekern_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=strdup
bin_rekern_LDADD = $(ALL_LAYERS)
ALL_LAYERS = libcli.a libselftest.a libreport.a libbisect.a librepro.a libspeed.a libjob.a \
	libexplain.a libdiff.a libengine.a libcompare.a $(LOWER_LAYERS) \
	$(GIT2_LIBS) $(ZIP_LIBS) $(INIH_LIBS) $(JANSSON_LIBS) $(SYSTEM_LIBS)

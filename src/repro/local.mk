librepro_a_SOURCES = \
	src/repro/contrast.c \
	src/repro/contrast.h \
	src/repro/cut.c \
	src/repro/cut.h \
	src/repro/cut_context.c \
	src/repro/excerpt.c \
	src/repro/manifest.c \
	src/repro/mask.c \
	src/repro/privacy.c \
	src/repro/privacy.h \
	src/repro/probe.c \
	src/repro/repro.h \
	src/repro/reproduce.c \
	src/repro/shrink.c \
	src/repro/zip.c \
	src/repro/zip.h

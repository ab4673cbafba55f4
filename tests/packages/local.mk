# The checks behind `./dev packages`, and the tests of the manual.

tests_run_SOURCES += \
	tests/packages/commands.c \
	tests/packages/links.c \
	tests/packages/pages.c \
	tests/packages/pages.h

EXTRA_DIST += \
	tests/packages/common.sh \
	tests/packages/debian.sh \
	tests/packages/installs.sh \
	tests/packages/job.sh \
	tests/packages/scenes.sh

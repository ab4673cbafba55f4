# The build tree is laid out like an installation (bin/, lib/rekern/), so it runs where it is.
# Shared libraries are declared as programs, because their names are NVIDIA's and not libtool's.

AM_CPPFLAGS = -D_GNU_SOURCE -DPKGLIBDIR='"$(pkglibdir)"' \
	-I$(srcdir)/src -I$(srcdir)/replay -I$(srcdir) -idirafter $(CUDA_INCLUDE) \
	$(CODECS_CFLAGS) $(GIT2_CFLAGS) $(INIH_CFLAGS) $(JANSSON_CFLAGS) $(ZIP_CFLAGS)
# The executor reads rows of registers as several types, and must round exactly as written.
AM_CFLAGS = -std=gnu11 -fPIC -fno-semantic-interposition \
	-fno-strict-aliasing -ffp-contract=off -fno-math-errno -ftree-vectorize \
	-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter $(SANITIZE)
ARFLAGS = cr

SYSTEM_LIBS = $(CODECS_LIBS) -liberty -lm -ldl -lpthread
AS_LIBRARY = -shared -Wl,-Bsymbolic,-z,nodelete,-z,defs,--as-needed

noinst_LIBRARIES =
noinst_PROGRAMS =
EXTRA_DIST = .ci/run .clang-format .clang-tidy .gitignore README.md dev doc packaging pyproject.toml setup.py
CLEANFILES =

include kernels/local.mk
include src/local.mk
include replay/local.mk
include fixtures/local.mk
include tests/local.mk
include tests/packages/local.mk

dist_man_MANS = doc/rekern.1

AM_DISTCHECK_CONFIGURE_FLAGS = NVCC='$(NVCC)' NVCCFLAGS='$(NVCCFLAGS)'

# Whole folders go into the tarball, with whatever a build or Python has left in them.
dist-hook:
	find $(distdir) \( -name __pycache__ -o -name '*.o' \) -prune -exec rm -rf {} +

.PHONY: lint-flags
lint-flags:
	$(info $(DEFS) $(tests_run_CPPFLAGS) -std=gnu11)

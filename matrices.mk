tests_run_SOURCES += tests/cpu/tensor_cores.c
tests_run_SOURCES += tests/cpu/census.c
tests_run_SOURCES += tests/cpu/sampling.c
tests_run_SOURCES += tests/cpu/async_copies.c

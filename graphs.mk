tests_run_SOURCES += tests/cpu/graphs.c
tests_run_SOURCES += tests/end_to_end/graph_steps.c
tests_run_SOURCES += tests/end_to_end/textures.c

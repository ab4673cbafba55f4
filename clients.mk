tests_run_SOURCES += tests/end_to_end/clients.c

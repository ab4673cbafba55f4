# Sources that are yet to go into the lists of their folders.
libengine_a_SOURCES += replay/engine/stopwatch.c replay/engine/stopwatch.h
libspeed_a_SOURCES += src/speed/median.c src/speed/median.h
libreport_a_SOURCES += src/report/times.c src/report/times.h
libbisect_a_SOURCES += src/bisect/attempt.h src/bisect/measure.c src/bisect/timed_attempt.c \
	src/bisect/timing.c src/bisect/timing.h

FIXTURES += fixtures/laps
EXTRA_DIST += fixtures/laps.c fixtures/slowing tests/bench/slowdown.sh

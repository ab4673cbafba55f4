# Sources that are yet to go into the lists of their folders.
libspeed_a_SOURCES += \
	src/speed/drift.c \
	src/speed/pace.c \
	src/speed/pieces.c \
	src/speed/pieces.h \
	src/speed/series.c \
	src/speed/series.h \
	src/speed/spells.c \
	src/speed/spells.h
libreport_a_SOURCES += \
	src/report/pace.c \
	src/report/pace_chart.c \
	src/report/pace_chart.h

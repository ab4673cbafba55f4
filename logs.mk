# Sources that are yet to go into the lists of their folders.
libspeed_a_SOURCES += \
	src/speed/drift.c \
	src/speed/log.c \
	src/speed/log.h \
	src/speed/log_choice.c \
	src/speed/log_file.c \
	src/speed/log_file.h \
	src/speed/log_line.c \
	src/speed/log_names.c \
	src/speed/log_names.h \
	src/speed/log_numbers.c \
	src/speed/log_numbers.h \
	src/speed/log_pace.c \
	src/speed/log_table.c \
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

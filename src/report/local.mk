libreport_a_SOURCES = \
	src/report/bisection.c \
	src/report/bundle.c \
	src/report/causes.c \
	src/report/document.c \
	src/report/document.h \
	src/report/dossier.h \
	src/report/html.c \
	src/report/json.c \
	src/report/junit.c \
	src/report/losses.c \
	src/report/markdown.c \
	src/report/names.c \
	src/report/pace.c \
	src/report/pace.h \
	src/report/pace_chart.c \
	src/report/pace_chart.h \
	src/report/page.c \
	src/report/picture.c \
	src/report/report.h \
	src/report/sections.c \
	src/report/speed.h \
	src/report/speed_json.c \
	src/report/speed_report.c \
	src/report/speed_text.c \
	src/report/steps.c \
	src/report/text.c \
	src/report/text_runs.c \
	src/report/times.c \
	src/report/times.h

PAGE_PARTS = src/report/page_css.c src/report/page_js.c
nodist_libreport_a_SOURCES = $(PAGE_PARTS)
EXTRA_DIST += src/report/page.css src/report/page.js
CLEANFILES += $(PAGE_PARTS)

$(PAGE_PARTS): src/report/page_%.c: src/report/page.% kernels/embed.sh
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(srcdir)/kernels/embed.sh rk_page_$* < $< > $@.tmp && mv $@.tmp $@

libmarks_a_SOURCES = \
	src/api/draws.c \
	src/api/draws.h \
	src/api/marks.c \
	src/api/marks.h \
	src/api/memory.c \
	src/api/memory.h \
	src/api/sink.h \
	src/api/steps.c \
	src/api/steps.h

# The library of rekern.h.
include_HEADERS = src/rekern.h
publicdir = $(libdir)
public_PROGRAMS = lib/librekern.so.0
lib_librekern_so_0_SOURCES = src/api/library.c src/api/solo.c src/api/solo.h
lib_librekern_so_0_LDADD = libmarks.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
lib_librekern_so_0_LDFLAGS = -static-libgcc $(AS_LIBRARY) \
	-Wl,-soname,librekern.so.0,--version-script,$(srcdir)/src/api/exports.map
EXTRA_lib_librekern_so_0_DEPENDENCIES = src/api/exports.map
EXTRA_DIST += src/api/exports.map src/api/rekern.pc.in

# Its paths are relative, so that an installation can be moved.
WRITE_PC = sed -e 's|@VERSION[@]|$(VERSION)|' $(srcdir)/src/api/rekern.pc.in -e
AS_INSTALLED = lib/librekern.so lib/pkgconfig/rekern.pc include/rekern.h
noinst_DATA = $(AS_INSTALLED)
CLEANFILES += $(AS_INSTALLED)

lib/librekern.so: lib/librekern.so.0
	$(AM_V_GEN)ln -sf librekern.so.0 $@

lib/pkgconfig/rekern.pc: src/api/rekern.pc.in
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(WRITE_PC) 's|@INCLUDEDIR[@]|../../include|' > $@

include/rekern.h: src/rekern.h
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)cp $< $@

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(libdir)/pkgconfig'
	ln -sf librekern.so.0 '$(DESTDIR)$(libdir)/librekern.so'
	$(WRITE_PC) "s|@INCLUDEDIR[@]|$$(realpath -sm --relative-to='$(libdir)/pkgconfig' '$(includedir)')|" \
		> '$(DESTDIR)$(libdir)/pkgconfig/rekern.pc'

uninstall-local:
	rm -f '$(DESTDIR)$(libdir)/librekern.so' '$(DESTDIR)$(libdir)/pkgconfig/rekern.pc'

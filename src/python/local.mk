# The Python layer. The build tree gets a copy, so that it runs where it is.

PYTHON_LAYER = \
	rekern/__init__.py \
	rekern/_capture/__init__.py \
	rekern/_capture/compiled.py \
	rekern/_capture/draws.py \
	rekern/_capture/extensions.py \
	rekern/_capture/iterations.py \
	rekern/_capture/methods.py \
	rekern/_capture/mode.py \
	rekern/_capture/places.py \
	rekern/_capture/session.py \
	rekern/_capture/stack.py \
	rekern/_capture/steps.py \
	rekern/_capture/tensors.py \
	rekern/_imports.py \
	rekern/_library.py \
	rekern/_operators.py \
	rekern/_reading.py \
	rekern/_replay/__init__.py \
	rekern/_replay/attempt.py \
	rekern/_replay/guard.py \
	rekern/_replay/portable.py \
	rekern/_replay/settings.py \
	rekern/_replay/values.py \
	rekern/_replay/variants.py \
	rekern/_replay/worker.py \
	rekern/_settings.py \
	rekern/_startup.py \
	rekern/py.typed \
	sitecustomize.py

PYTHON_COPIES = $(PYTHON_LAYER:%=lib/rekern/python/%)
noinst_DATA += $(PYTHON_COPIES)
EXTRA_DIST += src/python
CLEANFILES += $(PYTHON_COPIES)

$(PYTHON_COPIES): lib/rekern/python/%: src/python/%
	@$(MKDIR_P) $(@D)
	$(AM_V_at)cp $< $@

install-data-hook:
	for file in $(PYTHON_LAYER); do \
		$(INSTALL_DATA) -D lib/rekern/python/$$file '$(DESTDIR)$(pkglibdir)'/python/$$file || exit; \
	done

uninstall-hook:
	rm -rf '$(DESTDIR)$(pkglibdir)/python'

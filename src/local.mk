# A library for each layer. A program takes from them only the objects that it needs.

noinst_LIBRARIES += libbase.a libimage.a libdevice.a libtrace.a libcompare.a libreport.a \
	libselftest.a libjob.a libdiff.a libbisect.a librepro.a libmarks.a libexplain.a \
	libspeed.a
LOWER_LAYERS = libtrace.a libdevice.a libimage.a libbase.a

libbase_a_SOURCES = \
	src/base/arena.c \
	src/base/arena.h \
	src/base/buf.c \
	src/base/buf.h \
	src/base/child.c \
	src/base/child.h \
	src/base/cursor.h \
	src/base/dag.c \
	src/base/dag.h \
	src/base/dtype.c \
	src/base/dtype.h \
	src/base/environment.c \
	src/base/environment.h \
	src/base/error.c \
	src/base/error.h \
	src/base/hash.c \
	src/base/hash.h \
	src/base/hash_avx2.c \
	src/base/identity.c \
	src/base/identity.h \
	src/base/io.c \
	src/base/io.h \
	src/base/map.c \
	src/base/map.h \
	src/base/minifloat.c \
	src/base/minifloat.h \
	src/base/ranges.c \
	src/base/ranges.h \
	src/base/spans.c \
	src/base/spans.h \
	src/base/text.c \
	src/base/text.h \
	src/base/thread.c \
	src/base/thread.h \
	src/base/util.h \
	src/base/vec.c \
	src/base/vec.h

libimage_a_SOURCES = \
	src/image/cubin.c \
	src/image/cubin.h \
	src/image/elf.c \
	src/image/elf.h \
	src/image/image.c \
	src/image/image.h \
	src/image/kept.c \
	src/image/kept.h \
	src/image/kernel.h \
	src/image/link_inputs.c \
	src/image/linker.c \
	src/image/linker.h \
	src/image/ptx.c \
	src/image/ptx.h \
	src/image/ptx_blocks.c \
	src/image/ptx_body.c \
	src/image/ptx_body.h \
	src/image/ptx_decl.c \
	src/image/ptx_decl.h \
	src/image/ptx_flow.c \
	src/image/ptx_flow.h \
	src/image/ptx_handles.c \
	src/image/ptx_lex.c \
	src/image/ptx_lex.h \
	src/image/ptx_reach.c \
	src/image/ptx_reach.h \
	src/image/ptx_source.c \
	src/image/ptx_source.h \
	src/image/ptx_usage.c \
	src/image/ptx_usage.h \
	src/image/signature.c \
	src/image/signature.h

libdevice_a_SOURCES = \
	src/device/cuda.h \
	src/device/driver.c \
	src/device/driver.h \
	src/device/fingerprint.c \
	src/device/fingerprint.h \
	src/device/graph_calls.h \
	src/device/info.h \
	src/device/inspection.h \
	src/device/link_target.h \
	src/device/nvml.c \
	src/device/nvml.h \
	src/device/processor.c \
	src/device/processor.h \
	src/device/profile.c \
	src/device/profile.h \
	src/device/spec.c \
	src/device/spec.h \
	src/device/stream_calls.h \
	src/device/summarizer.c \
	src/device/summarizer.h \
	src/device/target.c \
	src/device/target.h \
	src/device/texels.h \
	src/device/textures.c \
	src/device/textures.h \
	src/device/tuning.c \
	src/device/tuning.h
nodist_libdevice_a_SOURCES = kernels/fingerprint_ptx.c kernels/summary_ptx.c

libtrace_a_SOURCES = \
	src/trace/blob.h \
	src/trace/check.c \
	src/trace/clock.c \
	src/trace/clock.h \
	src/trace/codec.c \
	src/trace/codec.h \
	src/trace/container.c \
	src/trace/container.h \
	src/trace/event.h \
	src/trace/index.c \
	src/trace/index.h \
	src/trace/journal.c \
	src/trace/journal.h \
	src/trace/op.h \
	src/trace/packer.c \
	src/trace/packer.h \
	src/trace/reader.c \
	src/trace/reader.h \
	src/trace/region.c \
	src/trace/region.h \
	src/trace/set.c \
	src/trace/set.h \
	src/trace/span.h \
	src/trace/summary.c \
	src/trace/summary.h \
	src/trace/tensor.c \
	src/trace/tensor.h \
	src/trace/tensor_summary.c \
	src/trace/window.c \
	src/trace/window.h \
	src/trace/writer.c \
	src/trace/writer.h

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

libcompare_a_SOURCES = \
	src/compare/align.c \
	src/compare/align.h \
	src/compare/arrays.c \
	src/compare/arrays.h \
	src/compare/catalog.c \
	src/compare/catalog.h \
	src/compare/compare.c \
	src/compare/compare.h \
	src/compare/context.c \
	src/compare/context.h \
	src/compare/dispute.h \
	src/compare/elements.c \
	src/compare/environment.c \
	src/compare/inputs.c \
	src/compare/outputs.c \
	src/compare/outputs.h \
	src/compare/pairs.c \
	src/compare/pairs.h \
	src/compare/referee.c \
	src/compare/rules.c \
	src/compare/rules.h \
	src/compare/rules_file.c \
	src/compare/sequence.c \
	src/compare/sequence.h \
	src/compare/step.c \
	src/compare/step.h \
	src/compare/tally.c \
	src/compare/tally.h \
	src/compare/ties.c \
	src/compare/verdict.c \
	src/compare/verdict.h

libjob_a_SOURCES = \
	src/job/bypass.c \
	src/job/bypass.h \
	src/job/family.c \
	src/job/family.h \
	src/job/gpu_probe.c \
	src/job/gpu_probe.h \
	src/job/harvest.c \
	src/job/harvest.h \
	src/job/host_probe.c \
	src/job/host_probe.h \
	src/job/job.c \
	src/job/job.h \
	src/job/machine.c \
	src/job/machine.h \
	src/job/orders.c \
	src/job/orders.h \
	src/job/program.c \
	src/job/program.h \
	src/job/relay.c \
	src/job/relay.h \
	src/job/sample.c \
	src/job/sample.h \
	src/job/sampler.c \
	src/job/sampler.h \
	src/job/secrets.c \
	src/job/secrets.h \
	src/job/stage.c \
	src/job/stage.h \
	src/job/trace_samples.c \
	src/job/trace_samples.h \
	src/job/traces.c

libdiff_a_SOURCES = \
	src/diff/blame.c \
	src/diff/decide.c \
	src/diff/diff.c \
	src/diff/diff.h \
	src/diff/downloads.c \
	src/diff/ending.c \
	src/diff/feedback.c \
	src/diff/history.c \
	src/diff/inputs.c \
	src/diff/leads.c \
	src/diff/ledger.c \
	src/diff/ledger.h \
	src/diff/match.c \
	src/diff/noise.c \
	src/diff/op_arguments.c \
	src/diff/op_blame.c \
	src/diff/op_data.c \
	src/diff/op_decide.c \
	src/diff/op_sources.c \
	src/diff/ops.c \
	src/diff/ops.h \
	src/diff/rerun.c \
	src/diff/scan.c \
	src/diff/sketches.c \
	src/diff/transfers.c \
	src/diff/walk.c \
	src/diff/walk.h \
	src/diff/writes.c

libexplain_a_SOURCES = \
	src/explain/audit.c \
	src/explain/audit.h \
	src/explain/cards.c \
	src/explain/change.c \
	src/explain/change.h \
	src/explain/exhibit.c \
	src/explain/exhibit.h \
	src/explain/explain.c \
	src/explain/explain.h \
	src/explain/findings.h \
	src/explain/floats.c \
	src/explain/footprints.c \
	src/explain/footprints.h \
	src/explain/freshness.c \
	src/explain/freshness.h \
	src/explain/hazard_text.c \
	src/explain/hazards.c \
	src/explain/inquiry.c \
	src/explain/inquiry.h \
	src/explain/op_audit.c \
	src/explain/op_dispute.c \
	src/explain/op_dispute.h \
	src/explain/op_finite.c \
	src/explain/op_finite.h \
	src/explain/op_lab.c \
	src/explain/op_lab.h \
	src/explain/op_repeats.c \
	src/explain/op_repeats.h \
	src/explain/op_results.c \
	src/explain/op_results.h \
	src/explain/op_switches.c \
	src/explain/op_versions.c \
	src/explain/ops.c \
	src/explain/ops.h \
	src/explain/pair.h \
	src/explain/races.c \
	src/explain/reading.c \
	src/explain/stream_access.c \
	src/explain/stream_access.h \
	src/explain/stream_evidence.c \
	src/explain/stream_history.c \
	src/explain/stream_history.h \
	src/explain/streams.c \
	src/explain/streams.h \
	src/explain/switches.c \
	src/explain/unwritten.c \
	src/explain/variations.c

libspeed_a_SOURCES = \
	src/speed/budget.c \
	src/speed/budget.h \
	src/speed/conditions.c \
	src/speed/conditions.h \
	src/speed/drift.c \
	src/speed/drift.h \
	src/speed/iterations.c \
	src/speed/iterations.h \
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
	src/speed/machine_state.c \
	src/speed/median.c \
	src/speed/median.h \
	src/speed/pace.c \
	src/speed/pace.h \
	src/speed/pieces.c \
	src/speed/pieces.h \
	src/speed/readings.c \
	src/speed/readings.h \
	src/speed/remarks.c \
	src/speed/series.c \
	src/speed/series.h \
	src/speed/shares.c \
	src/speed/shares.h \
	src/speed/spells.c \
	src/speed/spells.h \
	src/speed/split.c \
	src/speed/split.h \
	src/speed/study.c \
	src/speed/study.h \
	src/speed/timeline.c \
	src/speed/timeline.h \
	src/speed/watcher.c

libbisect_a_SOURCES = \
	src/bisect/attempt.c \
	src/bisect/attempt.h \
	src/bisect/bisect.c \
	src/bisect/bisect.h \
	src/bisect/culprit.c \
	src/bisect/ends.c \
	src/bisect/evidence.c \
	src/bisect/hunt.h \
	src/bisect/judge.c \
	src/bisect/measure.c \
	src/bisect/range.c \
	src/bisect/range.h \
	src/bisect/search.c \
	src/bisect/search.h \
	src/bisect/slots.c \
	src/bisect/sources.c \
	src/bisect/timed_attempt.c \
	src/bisect/timing.c \
	src/bisect/timing.h \
	src/bisect/tree.c \
	src/bisect/tree.h \
	src/bisect/work.c

librepro_a_SOURCES = \
	src/repro/contrast.c \
	src/repro/contrast.h \
	src/repro/cut.c \
	src/repro/cut.h \
	src/repro/cut_context.c \
	src/repro/excerpt.c \
	src/repro/manifest.c \
	src/repro/mask.c \
	src/repro/privacy.c \
	src/repro/privacy.h \
	src/repro/probe.c \
	src/repro/repro.h \
	src/repro/reproduce.c \
	src/repro/shrink.c \
	src/repro/zip.c \
	src/repro/zip.h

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

libselftest_a_SOURCES = \
	src/selftest/cases.c \
	src/selftest/cases.h \
	src/selftest/command.c \
	src/selftest/errors.c \
	src/selftest/instructions.c \
	src/selftest/probe.c \
	src/selftest/programs.c \
	src/selftest/selftest.c \
	src/selftest/selftest.h

bin_PROGRAMS = bin/rekern
bin_rekern_SOURCES = \
	src/cli/args.c \
	src/cli/bisect.c \
	src/cli/check.c \
	src/cli/cli.h \
	src/cli/comparison.c \
	src/cli/comparison.h \
	src/cli/devices.c \
	src/cli/diff.c \
	src/cli/env.c \
	src/cli/explain.c \
	src/cli/export.c \
	src/cli/export_timing.c \
	src/cli/export_timing.h \
	src/cli/files.c \
	src/cli/judging.c \
	src/cli/main.c \
	src/cli/record.c \
	src/cli/recording.c \
	src/cli/recording.h \
	src/cli/replay.c \
	src/cli/report.c \
	src/cli/report.h \
	src/cli/report_contents.c \
	src/cli/report_speed.c \
	src/cli/run.c \
	src/cli/runs.c \
	src/cli/runs.h \
	src/cli/selftest.c \
	src/cli/show.c \
	src/cli/show.h \
	src/cli/show_journal.c \
	src/cli/show_op.c \
	src/cli/show_step.c \
	src/cli/show_timing.c \
	src/cli/speed.c \
	src/cli/speed.h \
	src/cli/speed_log.c \
	src/cli/terminal.c \
	src/cli/verify.c
bin_rekern_LDADD = libselftest.a libreport.a libbisect.a librepro.a libspeed.a libjob.a \
	libexplain.a libdiff.a libengine.a libcompare.a $(LOWER_LAYERS) \
	$(GIT2_LIBS) $(ZIP_LIBS) $(INIH_LIBS) $(JANSSON_LIBS) $(SYSTEM_LIBS)

# The recorder defines only the calls that it wraps. For all others it needs a library that
# `rekern record` links to the real driver. An empty one stands in for that here.
noinst_PROGRAMS += librekern-driver.so
librekern_driver_so_SOURCES = src/record/placeholder.c
librekern_driver_so_LDFLAGS = -shared -Wl,-soname,librekern-driver.so

recorddir = $(pkglibdir)/record
record_PROGRAMS = lib/rekern/record/libcuda.so.1
lib_rekern_record_libcuda_so_1_SOURCES = \
	src/record/allocations.c \
	src/record/contexts.c \
	src/record/fences.c \
	src/record/graph.h \
	src/record/graph_copy.c \
	src/record/graph_launch.c \
	src/record/graph_memory.c \
	src/record/graph_nodes.c \
	src/record/heap.c \
	src/record/hook.h \
	src/record/hooks_code.c \
	src/record/hooks_copy.c \
	src/record/hooks_graph.c \
	src/record/hooks_launch.c \
	src/record/hooks_link.c \
	src/record/hooks_memory.c \
	src/record/hooks_order.c \
	src/record/hooks_stream.c \
	src/record/host/callers.c \
	src/record/host/clocks.c \
	src/record/host/entropy.c \
	src/record/host/files.c \
	src/record/host/host.c \
	src/record/host/host.h \
	src/record/host/probe.c \
	src/record/lookup.c \
	src/record/member.c \
	src/record/modules.c \
	src/record/ops.c \
	src/record/order.c \
	src/record/order.h \
	src/record/python.c \
	src/record/recorder.c \
	src/record/recorder.h \
	src/record/search.c \
	src/record/session.h \
	src/record/sketch.c \
	src/record/snapshot.c \
	src/record/spans.c \
	src/record/step.c \
	src/record/textures.c \
	src/record/timed_loads.c \
	src/record/timed_waits.c \
	src/record/timed_work.c \
	src/record/timers.c \
	src/record/timing.h \
	src/record/transfer.c \
	src/record/transfer.h
lib_rekern_record_libcuda_so_1_LDADD = libmarks.a $(LOWER_LAYERS) $(SYSTEM_LIBS)
lib_rekern_record_libcuda_so_1_LDFLAGS = -static-libgcc -Wl,--no-as-needed,librekern-driver.so $(AS_LIBRARY) \
	-Wl,-soname,libcuda.so.1,-rpath,'$$ORIGIN',--version-script,$(srcdir)/src/record/exports.map
EXTRA_lib_rekern_record_libcuda_so_1_DEPENDENCIES = librekern-driver.so src/record/exports.map
EXTRA_DIST += src/record/exports.map

# The hooks on NVRTC and nvJitLink.
record_PROGRAMS += lib/rekern/record/librekern-compilers.so
lib_rekern_record_librekern_compilers_so_SOURCES = \
	src/record/compilers/compilers.h \
	src/record/compilers/jitlink.c \
	src/record/compilers/lookup.c \
	src/record/compilers/nvrtc.c
lib_rekern_record_librekern_compilers_so_LDADD = libimage.a libbase.a $(SYSTEM_LIBS)
lib_rekern_record_librekern_compilers_so_LDFLAGS = -static-libgcc $(AS_LIBRARY) \
	-Wl,--exclude-libs,ALL,--version-script,$(srcdir)/src/record/compilers/exports.map
EXTRA_lib_rekern_record_librekern_compilers_so_DEPENDENCIES = src/record/compilers/exports.map
EXTRA_DIST += src/record/compilers/exports.map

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

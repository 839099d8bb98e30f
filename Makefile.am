eventsdir = $(pkgdatadir)/events
completiondir = $(datadir)/bash-completion/completions

AM_CPPFLAGS = -include config.h -DOP_EVENTS_DIR='"$(eventsdir)"'
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed

# Each library may use only those above it.
noinst_LIBRARIES = libop/libop.a libdb/libdb.a daemon/libdaemon.a
libop_libop_a_SOURCES = \
	libop/arch.c libop/arch.h libop/arch/aarch64.c libop/arch/arc.c libop/arch/arc_decode.c \
	libop/arch/arc_decode.h libop/arch/arc_walk.c libop/arch/arc_walk.h libop/arch/powerpc.c \
	libop/arch/x86.c libop/arch/x86_flow.c libop/arch/x86_flow.h libop/bytes.c libop/bytes.h \
	libop/cgroup.c libop/cgroup.h libop/control.c libop/control.h libop/cpu_type.c libop/cpu_type.h \
	libop/debug_file.c libop/debug_file.h libop/elf_bounds.c libop/elf_file.c libop/elf_file.h \
	libop/error.c libop/error.h libop/event_catalog.c libop/event_catalog.h libop/event_listing.c \
	libop/event_listing.h libop/event_places.c libop/event_places.h libop/event_spec.c \
	libop/event_spec.h libop/event_table.c libop/event_table.h libop/file.c libop/file.h libop/intern.c \
	libop/intern.h libop/machine.c libop/machine.h libop/memory.c libop/memory.h libop/naming.c \
	libop/naming.h libop/pfm.c libop/pfm.h libop/pmu.c libop/pmu.h libop/portable_table.h libop/sort.c \
	libop/text.c libop/text.h libop/tool.c libop/tool.h libop/tree.c libop/tree.h libop/when.c \
	libop/when.h
nodist_libop_libop_a_SOURCES = libop/portable_table.c
libdb_libdb_a_SOURCES = \
	libdb/container.c libdb/container.h libdb/counts.c libdb/counts.h libdb/head.c libdb/head.h \
	libdb/history.c libdb/history.h libdb/image.c libdb/image.h libdb/kept.c libdb/kept.h libdb/merge.c \
	libdb/names.c libdb/names.h libdb/oprofile.c libdb/oprofile.h libdb/oprofile_events.c \
	libdb/oprofile_events.h libdb/oprofile_file.c libdb/oprofile_file.h libdb/oprofile_images.c \
	libdb/oprofile_images.h libdb/oprofile_path.c libdb/oprofile_path.h libdb/oprofile_symbols.c \
	libdb/oprofile_symbols.h libdb/oprofile_walk.c libdb/oprofile_walk.h libdb/retention.c \
	libdb/retention.h libdb/session.c libdb/session.h libdb/sharing.c libdb/sharing.h libdb/stacks.c \
	libdb/stacks.h libdb/stock.c libdb/stock.h libdb/store.c libdb/store.h libdb/timings.c \
	libdb/timings.h libdb/window.c libdb/window.h libdb/window_file.h libdb/window_read.c \
	libdb/window_write.c
daemon_libdaemon_a_SOURCES = \
	daemon/check.h daemon/check_binary.c daemon/check_kernel.c daemon/claim.c daemon/claim.h \
	daemon/collector.c daemon/collector.h daemon/command.c daemon/command.h daemon/config.c \
	daemon/config.h daemon/count/counters.c daemon/count/counters.h daemon/count/results.c \
	daemon/count/results.h daemon/counter.c daemon/counter.h daemon/habits.c daemon/habits.h \
	daemon/image.c daemon/image.h daemon/import/past_host.c daemon/import/past_host.h \
	daemon/import/perf_file.c daemon/import/perf_file.h daemon/import/perf_import.c \
	daemon/import/perf_import.h daemon/import/replay.c daemon/import/replay.h daemon/keeper.c \
	daemon/keeper.h daemon/launch.c daemon/launch.h daemon/listener.c daemon/listener.h daemon/log.c \
	daemon/log.h daemon/obsolete.c daemon/obsolete.h daemon/pending.c daemon/pending.h \
	daemon/privilege/bpf_sizes.c daemon/privilege/bpf_sizes.h daemon/privilege/broker.c \
	daemon/privilege/broker.h daemon/privilege/broker_client.c daemon/privilege/sandbox.c \
	daemon/privilege/sandbox.h daemon/probe/attach.c daemon/probe/attach.h daemon/probe/choose.c \
	daemon/probe/choose.h daemon/probe/exits.c daemon/probe/exits.h daemon/probe/probes.c \
	daemon/probe/probes.h daemon/probe/scope.c daemon/probe/scope.h daemon/probe/target.c \
	daemon/probe/target.h daemon/recorder.c daemon/recorder.h daemon/settings.c daemon/settings.h \
	daemon/shelf.c daemon/shelf.h daemon/shortcut.c daemon/shortcut.h daemon/source/channels.c \
	daemon/source/channels.h daemon/source/hotplug.c daemon/source/hotplug.h daemon/source/live.c \
	daemon/source/live.h daemon/source/perf_event.c daemon/source/perf_event.h \
	daemon/source/perf_record.c daemon/source/perf_record.h daemon/source/plan.c daemon/source/plan.h \
	daemon/source/ptrace.c daemon/source/ptrace.h daemon/source/record.h daemon/source/ring.c \
	daemon/source/ring.h daemon/source/source.c daemon/source/source.h daemon/source/tracee.c \
	daemon/source/tracee.h daemon/source/tracer.c daemon/source/tracer.h daemon/source/tracer_message.c \
	daemon/source/tracer_message.h daemon/status.c daemon/status.h daemon/track/cgroups.c \
	daemon/track/cgroups.h daemon/track/code_log.c daemon/track/code_log.h daemon/track/copied_text.c \
	daemon/track/copied_text.h daemon/track/files.c daemon/track/files.h daemon/track/host.c \
	daemon/track/host.h daemon/track/jit.c daemon/track/jit.h daemon/track/kallsyms.c \
	daemon/track/kallsyms.h daemon/track/kernel.c daemon/track/kernel.h daemon/track/procfs.c \
	daemon/track/procfs.h daemon/track/space.c daemon/track/space.h daemon/track/tasks.c \
	daemon/track/tasks.h daemon/unwind/chain.c daemon/unwind/chain.h daemon/unwind/epilogue.c \
	daemon/unwind/epilogue.h daemon/unwind/frames.c daemon/unwind/frames.h daemon/unwind/prologue.c \
	daemon/unwind/prologue.h daemon/unwind/rules.c daemon/unwind/rules.h daemon/unwind/step.c \
	daemon/unwind/step.h daemon/unwind/unwinder.c daemon/unwind/unwinder.h daemon/wait/by_thread.c \
	daemon/wait/by_thread.h daemon/wait/calls.c daemon/wait/calls.h daemon/wait/hits.c \
	daemon/wait/hits.h daemon/wait/locks.c daemon/wait/locks.h daemon/wait/off_cpu.c \
	daemon/wait/off_cpu.h
collector_libs = daemon/libdaemon.a libdb/libdb.a libop/libop.a
report_libs = libpp/libpp.a libdb/libdb.a libop/libop.a

bin_PROGRAMS = daemon/opscoped daemon/opctl daemon/operf pp/ophelp
daemon_operf_LDADD = $(collector_libs) $(BASE_LIBS)
daemon_opscoped_LDADD = $(collector_libs) $(BASE_LIBS)
daemon_opctl_LDADD = $(collector_libs) $(BASE_LIBS)
pp_ophelp_LDADD = libop/libop.a $(JSON_LIBS) $(BASE_LIBS)
dist_man_MANS = doc/man/opctl.1 doc/man/operf.1 doc/man/ophelp.1 doc/man/opscoped.8
completed = opscoped opctl operf ophelp

if REPORTS
noinst_LIBRARIES += libpp/libpp.a
libpp_libpp_a_SOURCES = \
	libpp/annotate/annotate.h libpp/annotate/annotate_json.c libpp/annotate/assembly_text.c \
	libpp/annotate/heat.c libpp/annotate/heat.h libpp/annotate/instruction_set.c \
	libpp/annotate/instruction_set.h libpp/annotate/listing.c libpp/annotate/listing.h \
	libpp/annotate/margin.c libpp/annotate/source_text.c libpp/annotate/sources.c \
	libpp/annotate/sources.h libpp/archive/archive.c libpp/archive/archive.h libpp/archive/bundle.c \
	libpp/archive/bundle.h libpp/archive/describe.c libpp/archive/describe.h libpp/arcs.c libpp/arcs.h \
	libpp/bfd_file.c libpp/bfd_file.h libpp/binary.c libpp/binary.h libpp/calls.c libpp/calls.h \
	libpp/columns.c libpp/columns.h libpp/debug_sections.c libpp/debug_sections.h libpp/debuginfod.c \
	libpp/debuginfod.h libpp/demangle.c libpp/demangle.h libpp/difference.c libpp/difference.h \
	libpp/format/callgraph.c libpp/format/csv.c libpp/format/databases.c libpp/format/databases.h \
	libpp/format/folded.c libpp/format/format.h libpp/format/gmon.c libpp/format/gmon.h \
	libpp/format/graph.h libpp/format/header.c libpp/format/html.c libpp/format/html.h \
	libpp/format/html_code.c libpp/format/html_data.c libpp/format/html_timeline.c libpp/format/json.c \
	libpp/format/json.h libpp/format/pprof.c libpp/format/summary.c libpp/format/svg.c \
	libpp/format/table.c libpp/format/table.h libpp/format/timed.c libpp/format/timed.h \
	libpp/format/timed_json.c libpp/format/why.c libpp/format/xml.c libpp/format/xml.h libpp/hosts.c \
	libpp/hosts.h libpp/inherited.c libpp/inherited.h libpp/input.c libpp/input.h libpp/lines.c \
	libpp/lines.h libpp/locate.c libpp/locate.h libpp/parallel.c libpp/parallel.h \
	libpp/profile.c libpp/profile.h libpp/serve/live.c \
	libpp/serve/live.h libpp/serve/metrics.c libpp/serve/metrics.h libpp/sort.c libpp/sort.h \
	libpp/spec.c libpp/spec.h libpp/symbols.c libpp/symbols.h libpp/tar_tree.c libpp/tar_tree.h \
	libpp/tickets.c libpp/tickets.h libpp/timed.c libpp/timed.h libpp/timeline.c libpp/timeline.h \
	libpp/variables.c libpp/variables.h
include libpp/page/page.am

bin_PROGRAMS += daemon/opimport pp/opreport pp/opannotate pp/oparchive
daemon_opimport_LDADD = $(collector_libs) $(BASE_LIBS)
pp_opreport_SOURCES = pp/opreport.c pp/reader.c pp/reader.h
pp_opreport_LDADD = $(report_libs) $(REPORT_LIBS) $(JSON_LIBS) $(BASE_LIBS)
pp_opannotate_SOURCES = pp/opannotate.c pp/reader.c
pp_opannotate_LDADD = $(pp_opreport_LDADD)
pp_oparchive_SOURCES = pp/oparchive.c pp/reader.c
pp_oparchive_LDADD = $(pp_opreport_LDADD)
dist_man_MANS += doc/man/opannotate.1 doc/man/oparchive.1 doc/man/opimport.1 doc/man/opreport.1
completed += opimport opreport opannotate oparchive
endif

nobase_dist_pkgdata_DATA = \
	events/arc/arc700/events events/arc/common/events events/arc/hs/events events/arm/armv8-ca53/events \
	events/arm/armv8-ca55/events events/arm/armv8-ca57/events events/arm/armv8-ca72/events \
	events/arm/armv8-ca76/events events/arm/armv8-pmuv3-common/events \
	events/arm/armv8-recommended/events events/arm/armv8-thunderx2/events events/arm/neoverse-n1/events \
	events/arm/neoverse-n2/events events/arm/neoverse-v1/events events/generic/portable/events \
	events/generic/portable/unit_masks events/ppc/e500/events events/ppc/e500/unit_masks \
	events/ppc/e500mc/events events/ppc/e500mc/unit_masks events/ppc/e500v2/events \
	events/ppc/e500v2/unit_masks events/ppc/e6500/events events/ppc/e6500/unit_masks \
	events/ppc64/architected_events_v1/events events/ppc64/power10/events events/ppc64/power7/events \
	events/ppc64/power8/events events/ppc64/power8/unit_masks events/ppc64/power9/events
dist_doc_DATA = \
	README.md doc/archives.md doc/boards.md doc/events.md doc/format.md doc/internals.md doc/limits.md \
	doc/migrating.md doc/names.md doc/output.md doc/page.md doc/page.png doc/recording.md doc/service.md \
	doc/serving.md doc/speed.md doc/stacks.md doc/testing.md doc/waiting.md

portable = $(srcdir)/events/generic/portable
libop/portable_table.c: $(portable)/events $(portable)/unit_masks
	$(AM_V_GEN)$(MKDIR_P) libop && { \
		echo '#include "libop/portable_table.h"'; \
		for name in events unit_masks; do \
			echo "const char op_portable_$$name[] ="; \
			$(SED) 's/[\\"]/\\&/g; s/.*/"&\\n"/' $(portable)/$$name; \
			echo ';'; \
		done; } >$@
CLEANFILES = libop/portable_table.c
DISTCLEANFILES = share/opscope/events

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	for name in $(completed); do $(INSTALL_DATA) $(srcdir)/scripts/completion.bash '$(DESTDIR)$(completiondir)'/$$name; done

uninstall-local:
	for name in $(completed); do rm -f '$(DESTDIR)$(completiondir)'/$$name; done

EXTRA_DIST = \
	scripts/build scripts/check-packages scripts/completion.bash scripts/cross-build \
	scripts/cross-libraries scripts/debian-fetch scripts/demo scripts/install-packages scripts/lint \
	scripts/lint-page scripts/test

include tests/tests.am
include daemon/ocount.am
include daemon/opcontrol.am
include pp/opgprof.am
include pp/opserve.am
include service/service.am
include tests/bench/bench.am
include tests/fuzz/fuzz.am

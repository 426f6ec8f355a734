# The build tree is laid out as an installed one (bin/, lib/, lib/ringside/), so everything runs in place.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include
AM_CFLAGS = -std=gnu11 $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -pthread
AM_CXXFLAGS = -std=gnu++17 $(WARNINGS) -pthread

ARFLAGS = cr
noinst_LIBRARIES =
check_PROGRAMS =
CLEANFILES =
EXTRA_DIST = CONTRIBUTING.md LICENSE README.md SECURITY.md docs

# ---- The agent ----

# Without LTO, since the static library is made by a partial link.
AGENT_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden -fno-plt -fno-lto

noinst_LIBRARIES += libproto.a
libproto_a_CFLAGS = $(AGENT_CFLAGS)
libproto_a_SOURCES = \
	proto/atomics.h \
	proto/basics.h \
	proto/bytes.h \
	proto/code_change.c proto/code_change.h \
	proto/compilation.c proto/compilation.h \
	proto/code_events.c proto/code_events.h \
	proto/control.h \
	proto/crc32.h \
	proto/mappings.c proto/mappings.h \
	proto/packet.c proto/packet.h \
	proto/payload.h \
	proto/perf_files.c proto/perf_files.h \
	proto/pgo/file.c proto/pgo/file.h \
	proto/pgo/format.c proto/pgo/format.h \
	proto/pgo/memory.h \
	proto/pgo/method.c proto/pgo/method.h \
	proto/pgo/profile.c proto/pgo/profile.h \
	proto/pgo/schema.c proto/pgo/schema.h \
	proto/processor.h \
	proto/record_parts.h \
	proto/rule.c proto/rule.h \
	proto/sampling/perf_events.c proto/sampling/perf_events.h \
	proto/sampling/thread_watch.c proto/sampling/thread_watch.h \
	proto/sampling/wire.h \
	proto/schema.c proto/schema.h \
	proto/shared_annex.h \
	proto/shared_memory.c proto/shared_memory.h \
	proto/agent_variables.c proto/agent_variables.h \
	proto/socket_path.c proto/socket_path.h \
	proto/span_tree.c proto/span_tree.h \
	proto/spool.h \
	proto/units.c proto/units.h \
	proto/unwind/aarch64.c \
	proto/unwind/eh_frame.c proto/unwind/eh_frame.h \
	proto/unwind/elf_file.c proto/unwind/elf_file.h \
	proto/unwind/expression.c \
	proto/unwind/machine.h \
	proto/unwind/memory.c proto/unwind/memory.h \
	proto/unwind/stack.h \
	proto/unwind/unwind.c proto/unwind/unwind.h \
	proto/unwind/x86_64.c \
	proto/utf8.h

noinst_LIBRARIES += libagent.a
libagent_a_CFLAGS = $(AGENT_CFLAGS)
libagent_a_SOURCES = \
	agent/apart.c agent/apart.h \
	agent/bitmap.h \
	agent/clock.c agent/clock.h \
	agent/code/copy.c agent/code/copy.h \
	agent/code/enumeration.c agent/code/enumeration.h \
	agent/code/heaps.c agent/code/heaps.h \
	agent/code/live_file.c agent/code/live_file.h \
	agent/code/live_jitdump.c agent/code/live_jitdump.h \
	agent/code/live_perf_map.c agent/code/live_perf_map.h \
	agent/code/lock.c agent/code/lock.h \
	agent/code/notices.c agent/code/notices.h \
	agent/code/report.c agent/code/report.h \
	agent/code/rundown.c agent/code/rundown.h \
	agent/code/table.c agent/code/table.h \
	agent/connection.c agent/connection.h \
	agent/context.c agent/context.h \
	agent/control.c agent/control.h \
	agent/counters.c agent/counters.h \
	agent/emit.c agent/emit.h \
	agent/enable_word.h \
	agent/fork_gate.c agent/fork_gate.h \
	agent/host.c agent/host.h \
	agent/introduction.c agent/introduction.h \
	agent/lane.c agent/lane.h \
	agent/lifecycle.c agent/lifecycle.h \
	agent/listeners/delivery.c agent/listeners/delivery.h \
	agent/listeners/scratch.c agent/listeners/scratch.h \
	agent/listeners/table.c agent/listeners/table.h \
	agent/losses.c agent/losses.h \
	agent/memory.c agent/memory.h \
	agent/modules.c agent/modules.h \
	agent/modules_loader.c agent/modules_loader.h \
	agent/pgo/counters.c \
	agent/pgo/memory.c agent/pgo/memory.h \
	agent/pgo/methods.c agent/pgo/methods.h \
	agent/pgo/names.c agent/pgo/names.h \
	agent/pgo/results.c \
	agent/providers.c \
	agent/recorder/membership.c agent/recorder/membership.h \
	agent/recorder/recorder.c \
	agent/registry.c agent/registry.h \
	agent/room_queue.c agent/room_queue.h \
	agent/sampling/own_memory.c agent/sampling/own_memory.h \
	agent/sampling/own_modules.c agent/sampling/own_modules.h \
	agent/sampling/ring.c agent/sampling/ring.h \
	agent/sampling/signal_chain.c agent/sampling/signal_chain.h \
	agent/sampling/signals.c agent/sampling/signals.h \
	agent/sampling/stacks.c agent/sampling/stacks.h \
	agent/sampling/streams.c agent/sampling/streams.h \
	agent/schema_store.c agent/schema_store.h \
	agent/settings.c agent/settings.h \
	agent/spans.c \
	agent/thread_names.c agent/thread_names.h \
	agent/write.c \
	agent/writers.c agent/writers.h

dist_man3_MANS = docs/ringside.3
include_HEADERS = \
	include/ringside.h \
	include/ringside_counters.h \
	include/ringside_listeners.h \
	include/ringside_macros.h \
	include/ringside_pgo.h \
	include/ringside_replay.h \
	include/ringside_spans.h \
	include/ringside_stacks.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = agent/ringside.pc
EXTRA_DIST += agent/libringside.map

# Automake installs programs only in folders with "exec" in their name. A shared object is linked as a program.
execlibdir = $(libdir)
execlib_PROGRAMS = lib/libringside.so.0
lib_libringside_so_0_SOURCES =
lib_libringside_so_0_LDADD = libproto.a
lib_libringside_so_0_LDFLAGS = -shared -Wl,-soname,libringside.so.0 -Wl,-z,nodelete,-z,now \
	-Wl,--version-script=$(srcdir)/agent/libringside.map -Wl,--whole-archive,libagent.a,--no-whole-archive
EXTRA_lib_libringside_so_0_DEPENDENCIES = libagent.a agent/libringside.map

lib/libringside.so: lib/libringside.so.0
	$(AM_V_GEN)rm -f $@ && $(LN_S) libringside.so.0 $@

# One object whose inner names are local, so that they cannot clash with a host's.
execlib_DATA = lib/libringside.a
lib/libringside.a: libagent.a libproto.a
	$(AM_V_GEN)$(MKDIR_P) lib && $(CC) -r -nostdlib -o lib/ringside.o \
		-Wl,--whole-archive libagent.a -Wl,--no-whole-archive libproto.a
	$(AM_V_at)$(OBJCOPY) --localize-hidden lib/ringside.o
	$(AM_V_at)rm -f $@ && $(AR) crs $@ lib/ringside.o && rm lib/ringside.o

noinst_DATA = lib/libringside.so
CLEANFILES += lib/libringside.so lib/libringside.a

install-exec-hook:
	cd "$(DESTDIR)$(libdir)" && rm -f libringside.so && $(LN_S) libringside.so.0 libringside.so

uninstall-hook:
	rm -f "$(DESTDIR)$(libdir)/libringside.so"

# ---- lib/ringside: examples and adapters, on the public API alone ----

execcompaniondir = $(pkglibdir)
execcompanion_PROGRAMS =
LIBRINGSIDE = lib/libringside.so.0
COMPANION_RPATH = -Wl,-rpath,'$$ORIGIN/..'

execcompanion_PROGRAMS += lib/ringside/example-pool
lib_ringside_example_pool_SOURCES = contrib/pool/main.c contrib/pool/pool.c contrib/pool/pool.h \
	contrib/pool/tally.c contrib/pool/tally.h
lib_ringside_example_pool_LDADD = $(LIBRINGSIDE)
lib_ringside_example_pool_LDFLAGS = $(COMPANION_RPATH)

execcompanion_PROGRAMS += lib/ringside/example-shop
lib_ringside_example_shop_SOURCES = contrib/shop/shop.c
lib_ringside_example_shop_LDADD = $(LIBRINGSIDE)
lib_ringside_example_shop_LDFLAGS = $(COMPANION_RPATH)

# What the example JIT shares with its plug-in for replay.
EXAMPLE_JIT_COMPILER = \
	contrib/jit/compiler/assembler.c contrib/jit/compiler/assembler.h \
	contrib/jit/compiler/compiler.c contrib/jit/compiler/compiler.h \
	contrib/jit/compiler/facts.c \
	contrib/jit/compiler/generate.c \
	contrib/jit/compiler/generate_objects.c \
	contrib/jit/compiler/generate_operators.c \
	contrib/jit/compiler/generate_probes.c \
	contrib/jit/compiler/generator.h \
	contrib/jit/compiler/inline.c \
	contrib/jit/compiler/liveness.c \
	contrib/jit/compiler/options.c \
	contrib/jit/compiler/plan.h \
	contrib/jit/compiler/schema.c \
	contrib/jit/compiler/registers.c \
	contrib/jit/language/bytecode.h \
	contrib/jit/language/operators.c contrib/jit/language/operators.h \
	contrib/jit/language/value.h \
	contrib/jit/replay/encoding.c contrib/jit/replay/encoding.h \
	contrib/jit/support.c contrib/jit/support.h

execcompanion_PROGRAMS += lib/ringside/example-jit
lib_ringside_example_jit_CPPFLAGS = $(AM_CPPFLAGS) -iquote $(srcdir)/contrib/jit
lib_ringside_example_jit_CFLAGS = $(AM_CFLAGS) -std=c11 -fno-omit-frame-pointer
lib_ringside_example_jit_CCASFLAGS = -I$(srcdir)/contrib/jit
lib_ringside_example_jit_LDADD = $(LIBRINGSIDE)
lib_ringside_example_jit_LDFLAGS = $(COMPANION_RPATH)
lib_ringside_example_jit_SOURCES = \
	$(EXAMPLE_JIT_COMPILER) \
	contrib/jit/code/barrier.c contrib/jit/code/barrier.h \
	contrib/jit/code/dispatch.c contrib/jit/code/dispatch.h \
	contrib/jit/code/glue.S contrib/jit/code/glue.h \
	contrib/jit/code/heap.c contrib/jit/code/heap.h \
	contrib/jit/code/jump_stub.c contrib/jit/code/jump_stub.h \
	contrib/jit/code/loader.c contrib/jit/code/loader.h \
	contrib/jit/demo.S \
	contrib/jit/diagnostics.c contrib/jit/diagnostics.h \
	contrib/jit/language/builder.c contrib/jit/language/builder.h \
	contrib/jit/language/lexer.c contrib/jit/language/lexer.h \
	contrib/jit/language/parse_declaration.c \
	contrib/jit/language/parse_expression.c \
	contrib/jit/language/parse_statement.c \
	contrib/jit/language/parser.h \
	contrib/jit/language/program.c contrib/jit/language/program.h \
	contrib/jit/main.c \
	contrib/jit/replay/record.c contrib/jit/replay/record.h \
	contrib/jit/runtime/answers.c contrib/jit/runtime/answers.h \
	contrib/jit/runtime/builtins.c \
	contrib/jit/runtime/collector.c contrib/jit/runtime/collector.h \
	contrib/jit/runtime/interpreter.c contrib/jit/runtime/interpreter.h \
	contrib/jit/runtime/method.c contrib/jit/runtime/method.h \
	contrib/jit/runtime/profile.c contrib/jit/runtime/profile.h \
	contrib/jit/runtime/runtime.c contrib/jit/runtime/runtime.h \
	contrib/jit/settings.h
contrib/jit/lib_ringside_example_jit-demo.$(OBJEXT): contrib/jit/demo.spar
EXTRA_DIST += contrib/jit/README.md contrib/jit/collatz.spar contrib/jit/demo.spar contrib/jit/shapes.spar

# A runtime may unload a library whose callbacks it still holds, so adapters stay loaded.
ADAPTER_COMPILE = $(AM_CFLAGS) -fPIC -fvisibility=hidden
ADAPTER_LINK = -shared -Wl,-z,nodelete $(COMPANION_RPATH)

execcompanion_PROGRAMS += lib/ringside/libringside-preload.so
lib_ringside_libringside_preload_so_SOURCES = contrib/preload/preload.c
lib_ringside_libringside_preload_so_CFLAGS = $(ADAPTER_COMPILE)
lib_ringside_libringside_preload_so_LDADD = $(LIBRINGSIDE)
lib_ringside_libringside_preload_so_LDFLAGS = $(ADAPTER_LINK)

execcompanion_PROGRAMS += lib/ringside/libringside-dotnet.so
lib_ringside_libringside_dotnet_so_SOURCES = contrib/dotnet/adapter.c
lib_ringside_libringside_dotnet_so_CFLAGS = $(ADAPTER_COMPILE)
lib_ringside_libringside_dotnet_so_LDADD = $(LIBRINGSIDE)
lib_ringside_libringside_dotnet_so_LDFLAGS = $(ADAPTER_LINK)

if JVM
execcompanion_PROGRAMS += lib/ringside/libringside-jvm.so
lib_ringside_libringside_jvm_so_SOURCES = \
	contrib/jvm/adapter.c \
	contrib/jvm/code.c contrib/jvm/code.h \
	contrib/jvm/events.c contrib/jvm/events.h \
	contrib/jvm/hotspot.c contrib/jvm/hotspot.h \
	contrib/jvm/interpreted.c contrib/jvm/interpreted.h \
	contrib/jvm/lines.c contrib/jvm/lines.h \
	contrib/jvm/methods.c contrib/jvm/methods.h \
	contrib/jvm/ranges.c contrib/jvm/ranges.h \
	contrib/jvm/text.c contrib/jvm/text.h \
	contrib/jvm/walker.c contrib/jvm/walker.h
lib_ringside_libringside_jvm_so_CFLAGS = $(ADAPTER_COMPILE) $(JVM_CFLAGS)
lib_ringside_libringside_jvm_so_LDADD = $(LIBRINGSIDE) -ldl
lib_ringside_libringside_jvm_so_LDFLAGS = $(ADAPTER_LINK)
endif

execcompanion_PROGRAMS += lib/ringside/libringside-node.so
lib_ringside_libringside_node_so_SOURCES = \
	contrib/node/adapter.c \
	contrib/node/builtins.c contrib/node/builtins.h \
	contrib/node/code.c contrib/node/code.h \
	contrib/node/events.c contrib/node/events.h \
	contrib/node/lines.c contrib/node/lines.h \
	contrib/node/names.c contrib/node/names.h \
	contrib/node/v8.c contrib/node/v8.h
lib_ringside_libringside_node_so_CFLAGS = $(ADAPTER_COMPILE)
lib_ringside_libringside_node_so_LDADD = $(LIBRINGSIDE) -ldl
lib_ringside_libringside_node_so_LDFLAGS = $(ADAPTER_LINK)

execnodeloaderdir = $(execcompaniondir)
execnodeloader_DATA = lib/ringside/ringside-node.cjs
lib/ringside/ringside-node.cjs: contrib/node/ringside-node.cjs
	$(AM_V_GEN)$(MKDIR_P) lib/ringside && cp -f $(srcdir)/contrib/node/ringside-node.cjs $@
EXTRA_DIST += contrib/node/ringside-node.cjs
CLEANFILES += lib/ringside/ringside-node.cjs

if LUAJIT
execcompanion_PROGRAMS += lib/ringside/libringside-luajit.so
lib_ringside_libringside_luajit_so_SOURCES = \
	contrib/luajit/adapter.c \
	contrib/luajit/exit_stubs.c contrib/luajit/exit_stubs.h \
	contrib/luajit/reflect.c contrib/luajit/reflect.h \
	contrib/luajit/traces.c contrib/luajit/traces.h \
	contrib/luajit/walker.c contrib/luajit/walker.h
lib_ringside_libringside_luajit_so_CFLAGS = $(ADAPTER_COMPILE) $(LUAJIT_CFLAGS)
lib_ringside_libringside_luajit_so_LDADD = $(LIBRINGSIDE)
lib_ringside_libringside_luajit_so_LDFLAGS = $(ADAPTER_LINK)
endif

# Plug-ins for `ringside replay`, which finds each by its compiler's name.
execcompanion_PROGRAMS += lib/ringside/libringside-replay-example-jit.so
lib_ringside_libringside_replay_example_jit_so_CPPFLAGS = $(lib_ringside_example_jit_CPPFLAGS)
lib_ringside_libringside_replay_example_jit_so_CFLAGS = $(ADAPTER_COMPILE) -std=c11
lib_ringside_libringside_replay_example_jit_so_LDFLAGS = -shared
lib_ringside_libringside_replay_example_jit_so_SOURCES = $(EXAMPLE_JIT_COMPILER) contrib/jit/replay/plugin.c

if TCC
TCC_ADAPTER = \
	contrib/tcc/arguments.c contrib/tcc/arguments.h \
	contrib/tcc/compile.c contrib/tcc/compile.h \
	contrib/tcc/object.c contrib/tcc/object.h \
	contrib/tcc/world.c contrib/tcc/world.h
TCC_LIBS = -l:libtcc.a -ldl -lm
TCC_WRAP = -Wl,--wrap=open,--wrap=unlink,--wrap=getcwd,--wrap=localtime,--wrap=exit \
	-Wl,--wrap=stdout,--wrap=stderr,--wrap=environ,--exclude-libs,libtcc.a

execcompanion_PROGRAMS += lib/ringside/ringside-tcc
lib_ringside_ringside_tcc_SOURCES = $(TCC_ADAPTER) contrib/tcc/driver.c
lib_ringside_ringside_tcc_CFLAGS = $(AM_CFLAGS) -fno-lto
lib_ringside_ringside_tcc_LDADD = $(LIBRINGSIDE) $(TCC_LIBS)
lib_ringside_ringside_tcc_LDFLAGS = $(TCC_WRAP) $(COMPANION_RPATH)

execcompanion_PROGRAMS += lib/ringside/libringside-replay-tcc.so
lib_ringside_libringside_replay_tcc_so_SOURCES = $(TCC_ADAPTER) contrib/tcc/plugin.c
lib_ringside_libringside_replay_tcc_so_CFLAGS = $(ADAPTER_COMPILE) -fno-lto
lib_ringside_libringside_replay_tcc_so_LDADD = $(TCC_LIBS)
lib_ringside_libringside_replay_tcc_so_LDFLAGS = -shared $(TCC_WRAP)
endif

EXTRA_DIST += contrib/deploy/compose.yaml contrib/deploy/ringside.service contrib/deploy/ringside.sysusers \
	contrib/deploy/kubernetes/kustomization.yaml contrib/deploy/kubernetes/per-node.yaml \
	contrib/deploy/kubernetes/sidecar.yaml contrib/deploy/kubernetes/unmodified-image.yaml
EXTRA_DIST += contrib/ci/README.md contrib/ci/replay.sh contrib/ci/workflow.yml contrib/tcc/README.md

# ---- The server ----

if SERVER
noinst_LIBRARIES += libserver.a
libserver_a_CPPFLAGS = $(AM_CPPFLAGS) $(SERVER_CFLAGS) $(CAPSTONE_CFLAGS) -DPKGLIBDIR='"$(pkglibdir)"'
libserver_a_SOURCES = \
	server/agents/annex_reader.c server/agents/annex_reader.h \
	server/agents/begun_spans.c server/agents/begun_spans.h \
	server/agents/chunk_reader.c server/agents/chunk_reader.h \
	server/agents/delivery.c server/agents/delivery.h \
	server/agents/drain.c server/agents/drain.h \
	server/agents/event_batch.c server/agents/event_batch.h \
	server/agents/link.c server/agents/link.h \
	server/agents/listener.c server/agents/listener.h \
	server/agents/requests.c server/agents/requests.h \
	server/agents/room.c server/agents/room.h \
	server/agents/too_new.c server/agents/too_new.h \
	server/agents/users.c server/agents/users.h \
	server/attach/attachment.c server/attach/attachment.h \
	server/attach/dotnet/code.c server/attach/dotnet/code.h \
	server/attach/dotnet/code_streams.c server/attach/dotnet/code_streams.h \
	server/attach/dotnet/commands.c server/attach/dotnet/commands.h \
	server/attach/dotnet/discovery.c server/attach/dotnet/discovery.h \
	server/attach/dotnet/layout.c server/attach/dotnet/layout.h \
	server/attach/dotnet/nettrace.c server/attach/dotnet/nettrace.h \
	server/attach/dotnet/pauses.c server/attach/dotnet/pauses.h \
	server/attach/dotnet/relay.h \
	server/attach/dotnet/relay_main.c \
	server/attach/dotnet/relay_start.c \
	server/attach/dotnet/runtime_events.c server/attach/dotnet/runtime_events.h \
	server/attach/dotnet/stream.c server/attach/dotnet/stream.h \
	server/attach/dotnet/tracing.c server/attach/dotnet/tracing.h \
	server/attach/file_watch.c server/attach/file_watch.h \
	server/attach/perf_map_follower.c server/attach/perf_map_follower.h \
	server/attach/perf_map_parser.c server/attach/perf_map_parser.h \
	server/attach/ranges.c server/attach/ranges.h \
	server/audit/audit.c server/audit/audit.h \
	server/base/acceptor.c server/base/acceptor.h \
	server/base/allocate.c server/base/allocate.h \
	server/base/buffer.c server/base/buffer.h \
	server/base/clock.c server/base/clock.h \
	server/base/error.c server/base/error.h \
	server/base/files.c server/base/files.h \
	server/base/gzip.c server/base/gzip.h \
	server/base/hash.h \
	server/base/ids.c server/base/ids.h \
	server/base/intern_set.c server/base/intern_set.h \
	server/base/limit_table.c server/base/limit_table.h \
	server/base/limits.h \
	server/base/lines.h \
	server/base/linger.c server/base/linger.h \
	server/base/log.c server/base/log.h \
	server/base/log_queue.c server/base/log_queue.h \
	server/base/loop.c server/base/loop.h \
	server/base/memory.c server/base/memory.h \
	server/base/memory_default.c server/base/memory_default.h \
	server/base/mutex.h \
	server/base/parse.c server/base/parse.h \
	server/base/paths.c server/base/paths.h \
	server/base/protobuf.c server/base/protobuf.h \
	server/base/state_lock.c server/base/state_lock.h \
	server/base/vectors.c server/base/vectors.h server/base/vectors_x86_64.c \
	server/base/watched_files.c server/base/watched_files.h \
	server/collections/block.c server/collections/block.h \
	server/collections/collector.c server/collections/collector.h \
	server/collections/context.c server/collections/context.h \
	server/collections/digest_set.c server/collections/digest_set.h \
	server/collections/index.c server/collections/index.h \
	server/collections/live.c server/collections/live.h \
	server/collections/numbers.c server/collections/numbers.h \
	server/collections/reader.c server/collections/reader.h \
	server/collections/unpack.c server/collections/unpack.h \
	server/collections/writer.c server/collections/writer.h \
	server/config/file.c server/config/file.h \
	server/config/options.c server/config/options.h \
	server/config/orders.c server/config/orders.h \
	server/config/report.c server/config/report.h \
	server/config/sections.c server/config/sections.h \
	server/config/settings.c server/config/settings.h \
	server/exports/attributes.c server/exports/attributes.h \
	server/exports/chrome.c \
	server/exports/csv.c \
	server/exports/escape.c server/exports/escape.h \
	server/exports/exporter.c server/exports/exporter.h \
	server/exports/formats.c server/exports/formats.h \
	server/exports/ndjson.c \
	server/exports/nesting.c server/exports/nesting.h \
	server/exports/open_spans.c server/exports/open_spans.h \
	server/exports/otlp/batch.c server/exports/otlp/batch.h \
	server/exports/otlp/export.c server/exports/otlp/export.h \
	server/exports/otlp/settings.c server/exports/otlp/settings.h \
	server/exports/perfetto.c \
	server/exports/scene.c server/exports/scene.h \
	server/exports/scene_labels.c \
	server/exports/text.c server/exports/text.h \
	server/exports/timeline.c server/exports/timeline.h \
	server/exports/timeline_row.c server/exports/timeline_row.h \
	server/exports/values.c server/exports/values.h \
	server/filters/advice.c server/filters/advice.h \
	server/filters/bind.c \
	server/filters/filter.h \
	server/filters/lexer.c server/filters/lexer.h \
	server/filters/parser.c \
	server/filters/program.h \
	server/filters/run.c \
	server/filters/syntax.h \
	server/http/access.c server/http/access.h \
	server/http/admission.c server/http/admission.h \
	server/http/connection.c server/http/connection.h \
	server/http/cors.c server/http/cors.h \
	server/http/embedded.h \
	server/http/handlers/attach.c \
	server/http/handlers/change_session.c \
	server/http/handlers/code.c \
	server/http/handlers/collections.c \
	server/http/handlers/common.c server/http/handlers/common.h \
	server/http/handlers/counters.c \
	server/http/handlers/dashboard.c \
	server/http/handlers/downloads.c \
	server/http/handlers/exports.c \
	server/http/handlers/openapi.c \
	server/http/handlers/operations.c \
	server/http/handlers/pgo.c \
	server/http/handlers/processes.c \
	server/http/handlers/profiles.c \
	server/http/handlers/pushes.c \
	server/http/handlers/queries.c \
	server/http/handlers/recordings.c \
	server/http/handlers/resolve.c \
	server/http/handlers/sessions.c \
	server/http/handlers/site.c \
	server/http/handlers/stacks.c \
	server/http/handlers/streams.c \
	server/http/handlers/symbol_json.c server/http/handlers/symbol_json.h \
	server/http/handlers/symbols.c \
	server/http/handlers/threads.c \
	server/http/handlers/triggers.c \
	server/http/listen.c server/http/listen.h \
	server/http/reply.c server/http/reply.h \
	server/http/request.c server/http/request.h \
	server/http/request_audit.c server/http/request_audit.h \
	server/http/roles.c server/http/roles.h \
	server/http/router.c server/http/router.h \
	server/http/routes.c server/http/routes.h \
	server/http/server.c server/http/server.h \
	server/http/tokens.c server/http/tokens.h \
	server/http/websocket.c server/http/websocket.h \
	server/http/work.c server/http/work.h \
	server/json/floats.c \
	server/json/members.c server/json/members.h \
	server/json/reader.c server/json/reader.h \
	server/json/values.c server/json/values.h \
	server/json/writer.c server/json/writer.h \
	server/metrics/exposition.c server/metrics/exposition.h \
	server/metrics/host_metrics.c server/metrics/host_metrics.h \
	server/metrics/server_metrics.c server/metrics/server_metrics.h \
	server/naming/batch.c server/naming/batch.h \
	server/naming/event_stacks.c server/naming/event_stacks.h \
	server/naming/locations.c server/naming/locations.h \
	server/naming/namer.c server/naming/namer.h \
	server/native/file.c server/native/file.h \
	server/native/job.c server/native/job.h \
	server/native/map.c server/native/map.h \
	server/native/module.c server/native/module.h \
	server/native/symbol.c server/native/symbol.h \
	server/native/symbolizer_process.c server/native/symbolizer_process.h \
	server/native/wire.h \
	server/outbound/address.c server/outbound/address.h \
	server/outbound/outbound.c server/outbound/outbound.h \
	server/pgo/region.c server/pgo/region.h \
	server/pgo/report.c server/pgo/report.h \
	server/processes/code_refresh.c server/processes/code_refresh.h \
	server/processes/event_type.c server/processes/event_type.h \
	server/processes/native_proc.c server/processes/native_proc.h \
	server/processes/native_refresh.c server/processes/native_refresh.h \
	server/processes/origin.c server/processes/origin.h \
	server/processes/process.c server/processes/process.h \
	server/processes/record.h \
	server/processes/target.c server/processes/target.h \
	server/processes/type_table.c server/processes/type_table.h \
	server/profiles/formats/folded.c \
	server/profiles/formats/format.c server/profiles/formats/format.h \
	server/profiles/formats/json.c \
	server/profiles/formats/pprof.c \
	server/profiles/formats/speedscope.c \
	server/profiles/formats/summary.c server/profiles/formats/summary.h \
	server/profiles/formats/view.c server/profiles/formats/view.h \
	server/profiles/profile.c server/profiles/profile.h \
	server/profiles/profiler.c server/profiles/profiler.h \
	server/profiles/push.c server/profiles/push.h \
	server/profiles/pyroscope.c server/profiles/pyroscope.h \
	server/profiles/session_profile.c server/profiles/session_profile.h \
	server/queries/distribution.c server/queries/distribution.h \
	server/queries/question.c \
	server/queries/ranked.h \
	server/queries/summary.c server/queries/summary.h \
	server/queries/summary_json.c \
	server/queries/tally.h \
	server/queries/top_values.c server/queries/top_values.h \
	server/recordings/code_capture.c server/recordings/code_capture.h \
	server/recordings/code_tracks.c server/recordings/code_tracks.h \
	server/recordings/code_walk.c server/recordings/code_walk.h \
	server/recordings/copy.c server/recordings/copy.h \
	server/recordings/cursor.c server/recordings/cursor.h \
	server/recordings/disk_file.c server/recordings/disk_file.h \
	server/recordings/file_series.c server/recordings/file_series.h \
	server/recordings/format/block.c server/recordings/format/block.h \
	server/recordings/format/code.h \
	server/recordings/format/code_fields.h \
	server/recordings/format/code_journal.c \
	server/recordings/format/code_rebuild.c \
	server/recordings/format/column.c server/recordings/format/column.h \
	server/recordings/format/definitions.c server/recordings/format/definitions.h \
	server/recordings/format/file_writer.c server/recordings/format/file_writer.h \
	server/recordings/format/message.h \
	server/recordings/format/records.h \
	server/recordings/format/records_decode.c \
	server/recordings/format/records_encode.c \
	server/recordings/job.c server/recordings/job.h \
	server/recordings/load.c server/recordings/load.h \
	server/recordings/recorded_process.c server/recordings/recorded_process.h \
	server/recordings/recorder.c server/recordings/recorder.h \
	server/recordings/recorder_thread.c server/recordings/recorder_thread.h \
	server/recordings/recording.c server/recordings/recording.h \
	server/recordings/session_files.c server/recordings/session_files.h \
	server/recordings/snapshot.c server/recordings/snapshot.h \
	server/recordings/store.c server/recordings/store.h \
	server/recordings/stored.c server/recordings/stored.h \
	server/recordings/summary.c server/recordings/summary.h \
	server/recordings/survey.c server/recordings/survey.h \
	server/recordings/upload.c server/recordings/upload.h \
	server/replay/compare.c server/replay/compare.h \
	server/replay/job.h \
	server/replay/listing.c server/replay/listing.h \
	server/replay/player.c server/replay/player.h \
	server/replay/pool.c server/replay/pool.h \
	server/replay/report.c server/replay/report.h \
	server/replay/worker.c server/replay/worker.h \
	server/sampling/agent_stream.c server/sampling/agent_stream.h \
	server/sampling/ledger.c server/sampling/ledger.h \
	server/sampling/options.c server/sampling/options.h \
	server/sampling/outside.c server/sampling/outside.h \
	server/sampling/perf_rings.c server/sampling/perf_rings.h \
	server/sampling/raw_stack.c server/sampling/raw_stack.h \
	server/sampling/remote.c server/sampling/remote.h \
	server/sampling/sample_events.c server/sampling/sample_events.h \
	server/sampling/sampler.c server/sampling/sampler.h \
	server/sampling/sources.c server/sampling/sources.h \
	server/sessions/code_events.c server/sessions/code_events.h \
	server/sessions/contents.c server/sessions/contents.h \
	server/sessions/direct_intake.c server/sessions/direct_intake.h \
	server/sessions/encoder.c server/sessions/encoder.h \
	server/sessions/entries.c server/sessions/entries.h \
	server/sessions/expiry.c server/sessions/expiry.h \
	server/sessions/files.h \
	server/sessions/followers.c server/sessions/followers.h \
	server/sessions/gate.c server/sessions/gate.h \
	server/sessions/intake.c server/sessions/intake.h \
	server/sessions/lease.c server/sessions/lease.h \
	server/sessions/log.c server/sessions/log.h \
	server/sessions/log_budget.c server/sessions/log_budget.h \
	server/sessions/member.c server/sessions/member.h \
	server/sessions/passage.c server/sessions/passage.h \
	server/sessions/phases.c server/sessions/phases.h \
	server/sessions/reader.c server/sessions/reader.h \
	server/sessions/selection.c server/sessions/selection.h \
	server/sessions/session.c server/sessions/session.h \
	server/sessions/session_sampler.c server/sessions/session_sampler.h \
	server/sessions/spec.c server/sessions/spec.h \
	server/sessions/stream.c server/sessions/stream.h \
	server/sessions/tail_search.c server/sessions/tail_search.h \
	server/sessions/text_block.c server/sessions/text_block.h \
	server/sessions/warnings.c server/sessions/warnings.h \
	server/stacks/json.c server/stacks/json.h \
	server/stacks/piece.c server/stacks/piece.h \
	server/stacks/store.c server/stacks/store.h \
	server/stacks/table.c server/stacks/table.h \
	server/symbols/code_edits.c \
	server/symbols/code_history.c server/symbols/code_history.h \
	server/symbols/code_map.c server/symbols/code_map.h \
	server/symbols/code_range.h \
	server/symbols/code_snapshot.c server/symbols/code_snapshot.h \
	server/symbols/perf_export.c server/symbols/perf_export.h \
	server/tls/credentials.c server/tls/credentials.h \
	server/tls/front.c server/tls/front.h \
	server/triggers/conditions.c server/triggers/conditions.h \
	server/triggers/firing.c server/triggers/firing.h \
	server/triggers/rate_window.h \
	server/triggers/spec.c server/triggers/spec.h \
	server/triggers/trigger.c server/triggers/trigger.h

bin_PROGRAMS = bin/ringside
bin_ringside_CPPFLAGS = $(libserver_a_CPPFLAGS)
bin_ringside_LDADD = libserver.a libproto.a $(SERVER_LIBS) -ldl
bin_ringside_SOURCES = \
	server/cli/attach.c \
	server/cli/client.c server/cli/client.h \
	server/cli/collect.c \
	server/cli/collection.c server/cli/collection.h \
	server/cli/collection_copy.c \
	server/cli/collection_show.c \
	server/cli/diff.c \
	server/cli/replay.c \
	server/cli/replaying.c server/cli/replaying.h \
	server/cli/commands.h \
	server/cli/completion.c \
	server/cli/context_view.c server/cli/context_view.h \
	server/cli/demo.c \
	server/cli/doctor.c \
	server/doctor/examination.c server/doctor/examination.h \
	server/doctor/presence.c \
	server/doctor/profiling.c \
	server/doctor/socket.c \
	server/cli/download.c \
	server/cli/main.c \
	server/cli/manual.c \
	server/cli/options.c server/cli/options.h \
	server/cli/hangup.h \
	server/cli/init.c server/cli/init.h \
	server/cli/output.c server/cli/output.h \
	server/cli/progress.c server/cli/progress.h \
	server/cli/pgo.c \
	server/cli/profile.c \
	server/cli/profile_recording.c server/cli/profile_recording.h \
	server/cli/profile_table.c server/cli/profile_table.h \
	server/cli/print.c \
	server/cli/ps.c \
	server/cli/event_choice.h server/cli/record.c \
	server/cli/run.c \
	server/cli/run_program.c server/cli/run_program.h \
	server/cli/run_runtimes.c server/cli/run_runtimes.h \
	server/cli/serve.c \
	server/cli/serve_access.c server/cli/serve_access.h \
	server/cli/serve_options.c server/cli/serve_options.h \
	server/cli/serve_settings.c server/cli/serve_settings.h \
	server/cli/sessions.c \
	server/cli/table.c server/cli/table.h \
	server/cli/serve_push.c server/cli/serve_push.h \
	server/cli/tail.c \
	server/cli/token.c \
	server/cli/token_file.c server/cli/token_file.h

execcompanion_PROGRAMS += lib/ringside/symbolizer
lib_ringside_symbolizer_CPPFLAGS = $(AM_CPPFLAGS) $(SYMBOLIZER_CFLAGS)
lib_ringside_symbolizer_LDADD = libserver.a libproto.a $(SYMBOLIZER_LIBS) -liberty -ldl
lib_ringside_symbolizer_SOURCES = \
	server/native/symbolizer/debug_files.c server/native/symbolizer/debug_files.h \
	server/native/symbolizer/describe.c server/native/symbolizer/describe.h \
	server/native/symbolizer/functions.c server/native/symbolizer/functions.h \
	server/native/symbolizer/image.c server/native/symbolizer/image.h \
	server/native/symbolizer/intervals.c server/native/symbolizer/intervals.h \
	server/native/symbolizer/plt.c server/native/symbolizer/plt.h \
	server/native/symbolizer/sources.c server/native/symbolizer/sources.h \
	server/native/symbolizer/main.c

# Each shell has its own idea of what the file is called.
COMPLETION_FILES = contrib/completion/ringside.bash contrib/completion/ringside.fish contrib/completion/ringside.zsh
EXTRA_DIST += $(COMPLETION_FILES)
server/cli/bin_ringside-completion.$(OBJEXT): $(COMPLETION_FILES)
bashcompletiondir = $(datadir)/bash-completion/completions
fishcompletiondir = $(datadir)/fish/vendor_completions.d
zshcompletiondir = $(datadir)/zsh/site-functions
bashcompletion_DATA = completion/ringside
fishcompletion_DATA = contrib/completion/ringside.fish
zshcompletion_DATA = completion/_ringside
completion/ringside: contrib/completion/ringside.bash
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/contrib/completion/ringside.bash $@
completion/_ringside: contrib/completion/ringside.zsh
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/contrib/completion/ringside.zsh $@
CLEANFILES += completion/ringside completion/_ringside

# The program writes its own man pages, one for each command, so a build for another machine has none.
if NATIVE
noinst_DATA += man/ringside.1
man/ringside.1: bin/ringside$(EXEEXT)
	$(AM_V_GEN)rm -f man/*.1 && $(MKDIR_P) man && bin/ringside$(EXEEXT) --write-manual man
CLEANFILES += man/*.1

install-data-local: man/ringside.1
	$(MKDIR_P) "$(DESTDIR)$(mandir)/man1" && $(INSTALL_DATA) man/*.1 "$(DESTDIR)$(mandir)/man1"

uninstall-local:
	rm -f "$(DESTDIR)$(mandir)/man1/ringside.1" "$(DESTDIR)$(mandir)"/man1/ringside-*.1
endif

# These two build files into the program.
if WEB
server/http/handlers/libserver_a-dashboard.$(OBJEXT): web/index.html $(WEB_BUNDLE)
endif
server/http/handlers/libserver_a-openapi.$(OBJEXT): server/http/schemas.json
server/base/libserver_a-limit_table.$(OBJEXT): server/base/limit_rows.inc
endif

server/base/limit_rows.inc: server/base/limits.h server/base/limits.awk
	$(AM_V_GEN)$(MKDIR_P) server/base && $(AWK) -f $(srcdir)/server/base/limits.awk $(srcdir)/server/base/limits.h >$@
EXTRA_DIST += server/base/limits.awk
CLEANFILES += server/base/limit_rows.inc

API_SCHEMAS = \
	server/http/schemas/code.json \
	server/http/schemas/collections.json \
	server/http/schemas/common.json \
	server/http/schemas/exports.json \
	server/http/schemas/filters.json \
	server/http/schemas/pgo.json \
	server/http/schemas/processes.json \
	server/http/schemas/queries.json \
	server/http/schemas/profiles.json \
	server/http/schemas/recordings.json \
	server/http/schemas/records.json \
	server/http/schemas/sampling.json \
	server/http/schemas/spans.json \
	server/http/schemas/sessions.json \
	server/http/schemas/triggers.json

# Each file is one object whose braces have lines of their own, so a comma in their place joins them.
server/http/schemas.json: $(API_SCHEMAS)
	$(AM_V_GEN)$(MKDIR_P) server/http && (cd $(srcdir) && cat $(API_SCHEMAS)) | \
		sed -e '1b' -e '$$b' -e '/^}$$/d' -e 's/^{$$/,/' >$@
EXTRA_DIST += $(API_SCHEMAS)
CLEANFILES += server/http/schemas.json

# ---- The dashboard. Its bundle goes into the tarball, so that builds with no Node.js. ----

WEB_FILES = \
	web/app.tsx web/main.tsx web/style.css web/tsconfig.json \
	web/api/client.ts web/api/code.ts web/api/curl.ts web/api/live.ts web/api/polling.ts web/api/processes.ts \
	web/api/profiles.ts web/api/sessions.ts \
	web/base/format.ts web/base/place.ts web/base/search.ts web/base/store.ts web/base/theme.ts web/base/time.ts \
	web/base/work.ts \
	web/parts/action.tsx web/parts/completion.ts web/parts/fields.tsx web/parts/filter-input.tsx \
	web/parts/icon.tsx web/parts/process-choice.tsx web/parts/session-doubts.tsx web/parts/states.tsx \
	web/parts/surface.tsx \
	web/styles/content.css web/styles/controls.css web/styles/events.css web/styles/frame.css web/styles/lists.css \
	web/styles/narrow.css web/styles/reference.css web/styles/theme.css \
	web/views/pgo.tsx web/views/processes.tsx web/views/sign-in.tsx \
	web/views/code/loading.ts web/views/code/map.ts web/views/code/resolver.tsx web/views/code/rows.ts \
	web/views/code/scene.ts web/views/code/view.tsx \
	web/views/events/chart.tsx web/views/events/feed.ts web/views/events/overview.tsx web/views/events/summary.ts \
	web/views/events/table.tsx web/views/events/view.tsx \
	web/views/profile/functions.tsx web/views/profile/result.tsx web/views/profile/scene.ts \
	web/views/profile/tree.ts web/views/profile/view.tsx \
	web/views/records/detail.tsx web/views/records/selection.tsx web/views/records/text.ts \
	web/views/reference/schema.tsx web/views/reference/view.tsx \
	web/views/sessions/builder.tsx web/views/sessions/offer.ts web/views/sessions/trigger-builder.tsx \
	web/views/sessions/triggers.tsx web/views/sessions/upload.tsx web/views/sessions/view.tsx \
	web/views/timeline/drawing.ts web/views/timeline/lanes.ts web/views/timeline/scene.ts \
	web/views/timeline/view.tsx
WEB_BUNDLE = web/dist/app.js web/dist/style.css
ESBUILD = $(srcdir)/node_modules/.bin/esbuild
BUNDLE = $(ESBUILD) --bundle --minify --target=chrome111,firefox115,safari16.4 --log-level=warning

web/dist/app.js: $(WEB_FILES) package-lock.json
	$(AM_V_at)test -x $(ESBUILD) && test -d $(srcdir)/node_modules/preact || \
		(cd $(srcdir) && $(NPM) ci --omit=dev --no-audit --no-fund)
	$(AM_V_GEN)$(BUNDLE) $(srcdir)/web/main.tsx --format=esm --outfile=$@

web/dist/style.css: web/dist/app.js
	$(AM_V_GEN)$(BUNDLE) $(srcdir)/web/style.css --outfile=$@

EXTRA_DIST += $(WEB_FILES) $(WEB_BUNDLE) web/index.html package.json package-lock.json
MAINTAINERCLEANFILES = $(WEB_BUNDLE)

# ---- Packages. Each file is named, since building the packages leaves more in debian/. ----

EXTRA_DIST += .dockerignore contrib/deploy/Containerfile \
	debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	debian/libringside-dev.install debian/libringside-dev.lintian-overrides \
	debian/libringside0.install debian/libringside0.symbols \
	debian/ringside.docs debian/ringside.install debian/ringside.lintian-overrides \
	debian/ringside.service debian/ringside.sysusers

EXTRA_DIST += tests/installed tests/programs/shop_example.c
if SERVER
if !WEB
MAIN_JOB_OPTIONS = --no-dashboard
endif
installcheck-local:
	PATH="$(bindir):$$PATH" PKG_CONFIG_PATH="$(pkgconfigdir)" $(srcdir)/tests/installed/main-job.sh $(MAIN_JOB_OPTIONS)
endif

# ---- Tests. `make check` runs the unit tests, and builds the programs that the scenario tests drive. ----

TEST_PROGRAM_RPATH = -Wl,-rpath,'$$ORIGIN/../lib'

if SERVER
TESTS = tests/unit-tests
check_PROGRAMS += tests/unit-tests
tests_unit_tests_CPPFLAGS = $(libserver_a_CPPFLAGS) $(CHECK_CFLAGS)
tests_unit_tests_LDADD = libserver.a libproto.a $(SERVER_LIBS) $(CHECK_LIBS)
# The tests of the unwinder take its executable segment for code, and on AArch64 that has data too by default.
tests_unit_tests_LDFLAGS = -Wl,-z,separate-code
tests_unit_tests_SOURCES = \
	tests/unit/code_map.c \
	tests/unit/distribution.c \
	tests/unit/filters.c \
	tests/unit/json_values.c \
	tests/unit/log.c \
	tests/unit/limits.c \
	tests/unit/main.c \
	tests/unit/native_map.c \
	tests/unit/nesting.c \
	tests/unit/nettrace.c tests/unit/nettrace_writer.h \
	tests/unit/parsing.c \
	tests/unit/perf_map_parser.c \
	tests/unit/pgo.c \
	tests/unit/proto.c \
	tests/unit/sampling.c \
	tests/unit/unwind.c \
	tests/unit/vectors.c \
	tests/unit/session_log.c \
	tests/unit/span_tree.c \
	tests/unit/stacks.c \
	 \
	tests/unit/suites.h
endif

check_PROGRAMS += tests/impostor
tests_impostor_SOURCES = tests/programs/impostor.c
tests_impostor_LDADD = libproto.a

# Written against the first release, and never changed; see tests/scenario/compatibility.test.js.
check_PROGRAMS += tests/agent-1 tests/events-1 tests/runtime-1 tests/compiler-1 tests/compiler-1.so
tests_agent_1_SOURCES = tests/compatibility/agent_1.c tests/compatibility/expect.h
tests_events_1_SOURCES = tests/compatibility/events_1.c
tests_events_1_LDADD = $(LIBRINGSIDE)
tests_events_1_LDFLAGS = $(TEST_PROGRAM_RPATH)
tests_runtime_1_SOURCES = tests/compatibility/runtime_1.c
tests_runtime_1_LDADD = $(LIBRINGSIDE)
tests_runtime_1_LDFLAGS = $(TEST_PROGRAM_RPATH)
tests_compiler_1_SOURCES = tests/compatibility/compiler_1.c
tests_compiler_1_LDADD = $(LIBRINGSIDE)
tests_compiler_1_LDFLAGS = $(TEST_PROGRAM_RPATH)
tests_compiler_1_so_SOURCES = tests/compatibility/plugin_1.c
tests_compiler_1_so_CFLAGS = $(ADAPTER_COMPILE)
tests_compiler_1_so_LDFLAGS = -shared
check_PROGRAMS += tests/container
tests_container_SOURCES = tests/programs/container.c tests/programs/seccomp.h

check_PROGRAMS += tests/privileged-host
tests_privileged_host_SOURCES = tests/programs/privileged_host.c
tests_privileged_host_LDADD = lib/libringside.a

check_PROGRAMS += tests/actor
tests_actor_SOURCES = tests/programs/actor.c tests/programs/actor.h tests/programs/actor_code.c \
	tests/programs/actor_events.c tests/programs/actor_host.c
tests_actor_SOURCES += tests/programs/actor_pgo.c
tests_actor_LDADD = $(LIBRINGSIDE)
tests_actor_LDFLAGS = $(TEST_PROGRAM_RPATH)

# Tests and benchmarks build these themselves. Here they are kept compiling, and the linter learns their flags.
check_LIBRARIES = libharnesses.a
libharnesses_a_CPPFLAGS = $(lib_ringside_example_jit_CPPFLAGS)
libharnesses_a_SOURCES = tests/bench/jit_timer.c

# Every build compiles the fuzz targets. `./dev fuzz` configures one in which they can be linked too.
libharnesses_a_SOURCES += tests/programs/handler_host.c
if SERVER
check_LIBRARIES += libfuzz.a
libfuzz_a_CPPFLAGS = $(libserver_a_CPPFLAGS)
libfuzz_a_SOURCES = \
	tests/fuzz/agent.c \
	tests/fuzz/collection.c \
	tests/fuzz/config.c \
	tests/fuzz/filter.c \
	tests/fuzz/link.c \
	tests/fuzz/nettrace.c \
	tests/fuzz/payload.c \
	tests/fuzz/pgo.c \
	tests/fuzz/recording.c \
	tests/fuzz/request.c \
	tests/fuzz/samples.c \
	tests/fuzz/spool.c \
	tests/fuzz/text.c \
	tests/fuzz/unwind.c \
	tests/fuzz/support/fuzz.c tests/fuzz/support/fuzz.h \
	tests/fuzz/support/link_seeds.c tests/fuzz/support/link_steps.h \
	tests/fuzz/support/script.h \
	tests/fuzz/support/seeds.c \
	tests/fuzz/support/sessions.c tests/fuzz/support/sessions.h \
	tests/fuzz/support/unwind_subject.c
FUZZ_SUPPORT = tests/fuzz/support/libfuzz_a-fuzz.o tests/fuzz/support/libfuzz_a-seeds.o

fuzzers/%: tests/fuzz/libfuzz_a-%.o $(FUZZ_SUPPORT) libserver.a libproto.a
	$(AM_V_CCLD)$(MKDIR_P) fuzzers && $(CC) $(CFLAGS) -fsanitize=fuzzer -fuse-ld=lld $(filter %.o libagent.a,$^) \
		libserver.a libproto.a $(SERVER_LIBS) -lm -o $@

fuzzers/link fuzzers/nettrace fuzzers/payload fuzzers/recording: tests/fuzz/support/libfuzz_a-sessions.o
fuzzers/link: tests/fuzz/support/libfuzz_a-link_seeds.o
fuzzers/agent: libagent.a
fuzzers/unwind: fuzzers/unwind-subject.so
fuzzers/unwind-subject.so: tests/fuzz/support/unwind_subject.c
	$(AM_V_CCLD)$(MKDIR_P) fuzzers && gcc -O2 -shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=64,--entry=realigned \
		$(srcdir)/tests/fuzz/support/unwind_subject.c -o $@
endif

TOY_COMPILER = tests/programs/toy_compiler.c tests/programs/toy_compiler.h
check_PROGRAMS += tests/toy-host tests/toy-plugin.so
tests_toy_host_SOURCES = $(TOY_COMPILER) tests/programs/toy_host.c
tests_toy_host_LDADD = $(LIBRINGSIDE)
tests_toy_host_LDFLAGS = $(TEST_PROGRAM_RPATH)
tests_toy_plugin_so_SOURCES = $(TOY_COMPILER) tests/programs/toy_plugin.c
tests_toy_plugin_so_CFLAGS = $(ADAPTER_COMPILE)
tests_toy_plugin_so_LDFLAGS = -shared
check_PROGRAMS += tests/sampled-host
tests_sampled_host_SOURCES = tests/programs/sampled_host.c tests/programs/sampled_host.h \
	tests/programs/sampled_shapes.c tests/programs/sampled_hazards.c tests/programs/sampled_handlers.c
tests_sampled_host_CFLAGS = $(AM_CFLAGS) -fomit-frame-pointer
tests_sampled_host_LDADD = $(LIBRINGSIDE) -ldl
tests_sampled_host_LDFLAGS = $(TEST_PROGRAM_RPATH)

EXTRA_DIST += tests/programs/sampled_library.c

check_PROGRAMS += tests/service
tests_service_SOURCES = tests/programs/service.c
tests_service_LDADD = $(LIBRINGSIDE)
tests_service_LDFLAGS = $(TEST_PROGRAM_RPATH)
check_PROGRAMS += tests/coarse-actor
tests_coarse_actor_SOURCES = $(tests_actor_SOURCES) tests/programs/actor_coarse.c
tests_coarse_actor_LDADD = $(LIBRINGSIDE)
tests_coarse_actor_LDFLAGS = $(TEST_PROGRAM_RPATH)

check_PROGRAMS += tests/span-actor
tests_span_actor_SOURCES = $(tests_actor_SOURCES) tests/programs/actor_listeners.c tests/programs/actor_spans.c \
	tests/programs/record_json.h
tests_span_actor_LDADD = $(LIBRINGSIDE)
tests_span_actor_LDFLAGS = $(TEST_PROGRAM_RPATH)

check_PROGRAMS += tests/fault-actor
tests_fault_actor_SOURCES = $(tests_actor_SOURCES) tests/programs/fault_vandal.c tests/programs/fault_work.c \
	tests/programs/fault_start.c
tests_fault_actor_LDADD = $(LIBRINGSIDE) libproto.a -ldl
tests_fault_actor_LDFLAGS = $(TEST_PROGRAM_RPATH)

check_PROGRAMS += tests/native-host
tests_native_host_SOURCES = tests/programs/native_host.c
tests_native_host_LDADD = $(LIBRINGSIDE) -ldl
tests_native_host_LDFLAGS = $(TEST_PROGRAM_RPATH)

check_PROGRAMS += tests/profiled-host
tests_profiled_host_SOURCES = tests/programs/profiled_host.c
tests_profiled_host_CFLAGS = $(AM_CFLAGS) -fno-optimize-sibling-calls -fno-omit-frame-pointer
tests_profiled_host_LDADD = $(LIBRINGSIDE) -ldl
tests_profiled_host_LDFLAGS = $(TEST_PROGRAM_RPATH) -Wl,--build-id

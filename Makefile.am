# The build tree is laid out as an installed one (bin/, lib/, lib/ringside/), so everything runs in place.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/agent
AM_CFLAGS = -std=gnu11 $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -pthread
AM_CXXFLAGS = -std=gnu++17 $(WARNINGS) -pthread

ARFLAGS = cr
noinst_LIBRARIES =
check_PROGRAMS =
CLEANFILES =
EXTRA_DIST = CONTRIBUTING.md LICENSE README.md docs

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
	proto/control.h \
	proto/mappings.c proto/mappings.h \
	proto/packet.c proto/packet.h \
	proto/perf_files.c proto/perf_files.h \
	proto/processor.h \
	proto/rule.c proto/rule.h \
	proto/schema.c proto/schema.h \
	proto/shared_memory.c proto/shared_memory.h \
	proto/socket_path.c proto/socket_path.h \
	proto/span_tree.c proto/span_tree.h \
	proto/units.c proto/units.h \
	proto/utf8.h

noinst_LIBRARIES += libagent.a
libagent_a_CFLAGS = $(AGENT_CFLAGS)
libagent_a_SOURCES = \
	agent/bitmap.h \
	agent/clock.c agent/clock.h \
	agent/code/copy.c agent/code/copy.h \
	agent/code/enumeration.c agent/code/enumeration.h \
	agent/code/heaps.c agent/code/heaps.h \
	agent/code/live_file.c agent/code/live_file.h \
	agent/code/live_jitdump.c agent/code/live_jitdump.h \
	agent/code/live_perf_map.c agent/code/live_perf_map.h \
	agent/code/lock.c agent/code/lock.h \
	agent/code/report.c agent/code/report.h \
	agent/code/rundown.c agent/code/rundown.h \
	agent/code/table.c agent/code/table.h \
	agent/connection.c agent/connection.h \
	agent/control.c agent/control.h \
	agent/enable_word.h \
	agent/host.c agent/host.h \
	agent/lane.c agent/lane.h \
	agent/lifecycle.c agent/lifecycle.h \
	agent/losses.c agent/losses.h \
	agent/memory.c agent/memory.h \
	agent/modules.c agent/modules.h \
	agent/modules_loader.c agent/modules_loader.h \
	agent/providers.c \
	agent/registry.c agent/registry.h \
	agent/ringside.h \
	agent/ringside_macros.h \
	agent/schema_store.c agent/schema_store.h \
	agent/settings.c agent/settings.h \
	agent/write.c \
	agent/writers.c agent/writers.h

dist_man3_MANS = docs/ringside.3
include_HEADERS = agent/ringside.h agent/ringside_macros.h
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

execcompanion_PROGRAMS += lib/ringside/example-shop
lib_ringside_example_shop_SOURCES = contrib/shop/shop.c
lib_ringside_example_shop_LDADD = $(LIBRINGSIDE)
lib_ringside_example_shop_LDFLAGS = $(COMPANION_RPATH)

execcompanion_PROGRAMS += lib/ringside/example-jit
lib_ringside_example_jit_CPPFLAGS = $(AM_CPPFLAGS) -iquote $(srcdir)/contrib/jit
lib_ringside_example_jit_CFLAGS = $(AM_CFLAGS) -std=c11 -fno-omit-frame-pointer
lib_ringside_example_jit_CCASFLAGS = -I$(srcdir)/contrib/jit
lib_ringside_example_jit_LDADD = $(LIBRINGSIDE)
lib_ringside_example_jit_LDFLAGS = $(COMPANION_RPATH)
lib_ringside_example_jit_SOURCES = \
	contrib/jit/code/barrier.c contrib/jit/code/barrier.h \
	contrib/jit/code/dispatch.c contrib/jit/code/dispatch.h \
	contrib/jit/code/glue.S contrib/jit/code/glue.h \
	contrib/jit/code/heap.c contrib/jit/code/heap.h \
	contrib/jit/code/jump_stub.c contrib/jit/code/jump_stub.h \
	contrib/jit/code/loader.c contrib/jit/code/loader.h \
	contrib/jit/compiler/assembler.c contrib/jit/compiler/assembler.h \
	contrib/jit/compiler/compiler.c contrib/jit/compiler/compiler.h \
	contrib/jit/compiler/facts.c \
	contrib/jit/compiler/generate.c \
	contrib/jit/compiler/generate_objects.c \
	contrib/jit/compiler/generate_operators.c \
	contrib/jit/compiler/generator.h \
	contrib/jit/compiler/liveness.c \
	contrib/jit/compiler/plan.h \
	contrib/jit/compiler/registers.c \
	contrib/jit/demo.S \
	contrib/jit/diagnostics.c contrib/jit/diagnostics.h \
	contrib/jit/language/builder.c contrib/jit/language/builder.h \
	contrib/jit/language/bytecode.h \
	contrib/jit/language/lexer.c contrib/jit/language/lexer.h \
	contrib/jit/language/operators.c contrib/jit/language/operators.h \
	contrib/jit/language/parse_declaration.c \
	contrib/jit/language/parse_expression.c \
	contrib/jit/language/parse_statement.c \
	contrib/jit/language/parser.h \
	contrib/jit/language/program.c contrib/jit/language/program.h \
	contrib/jit/language/value.h \
	contrib/jit/main.c \
	contrib/jit/runtime/builtins.c \
	contrib/jit/runtime/collector.c contrib/jit/runtime/collector.h \
	contrib/jit/runtime/interpreter.c contrib/jit/runtime/interpreter.h \
	contrib/jit/runtime/method.c contrib/jit/runtime/method.h \
	contrib/jit/runtime/runtime.c contrib/jit/runtime/runtime.h \
	contrib/jit/settings.h \
	contrib/jit/support.c contrib/jit/support.h
contrib/jit/lib_ringside_example_jit-demo.$(OBJEXT): contrib/jit/demo.spar
EXTRA_DIST += contrib/jit/README.md contrib/jit/collatz.spar contrib/jit/demo.spar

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
	contrib/jvm/lines.c contrib/jvm/lines.h \
	contrib/jvm/methods.c contrib/jvm/methods.h \
	contrib/jvm/ranges.c contrib/jvm/ranges.h \
	contrib/jvm/text.c contrib/jvm/text.h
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
	contrib/luajit/traces.c contrib/luajit/traces.h
lib_ringside_libringside_luajit_so_CFLAGS = $(ADAPTER_COMPILE) $(LUAJIT_CFLAGS)
lib_ringside_libringside_luajit_so_LDADD = $(LIBRINGSIDE)
lib_ringside_libringside_luajit_so_LDFLAGS = $(ADAPTER_LINK)
endif

# ---- The server ----

if SERVER
noinst_LIBRARIES += libserver.a
libserver_a_CPPFLAGS = $(AM_CPPFLAGS) $(SERVER_CFLAGS) -DPKGLIBDIR='"$(pkglibdir)"'
libserver_a_SOURCES = \
	server/agents/chunk_reader.c server/agents/chunk_reader.h \
	server/agents/delivery.c server/agents/delivery.h \
	server/agents/drain.c server/agents/drain.h \
	server/agents/link.c server/agents/link.h \
	server/agents/listener.c server/agents/listener.h \
	server/attach/attachment.c server/attach/attachment.h \
	server/attach/dotnet/code.c server/attach/dotnet/code.h \
	server/attach/dotnet/code_streams.c server/attach/dotnet/code_streams.h \
	server/attach/dotnet/commands.c server/attach/dotnet/commands.h \
	server/attach/dotnet/discovery.c server/attach/dotnet/discovery.h \
	server/attach/dotnet/layout.c server/attach/dotnet/layout.h \
	server/attach/dotnet/nettrace.c server/attach/dotnet/nettrace.h \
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
	server/attach/target.c server/attach/target.h \
	server/base/allocate.c server/base/allocate.h \
	server/base/buffer.c server/base/buffer.h \
	server/base/clock.c server/base/clock.h \
	server/base/error.c server/base/error.h \
	server/base/files.c server/base/files.h \
	server/base/ids.c server/base/ids.h \
	server/base/limits.h \
	server/base/loop.c server/base/loop.h \
	server/base/parse.c server/base/parse.h \
	server/base/paths.c server/base/paths.h \
	server/base/state_lock.c server/base/state_lock.h \
	server/http/access.c server/http/access.h \
	server/http/embedded.h \
	server/http/handlers/attach.c \
	server/http/handlers/code.c \
	server/http/handlers/common.c server/http/handlers/common.h \
	server/http/handlers/openapi.c \
	server/http/handlers/processes.c \
	server/http/handlers/resolve.c \
	server/http/handlers/sessions.c \
	server/http/handlers/site.c \
	server/http/handlers/streams.c \
	server/http/handlers/symbol_json.c server/http/handlers/symbol_json.h \
	server/http/handlers/symbols.c \
	server/http/linger.c server/http/linger.h \
	server/http/listen.c server/http/listen.h \
	server/http/reply.c server/http/reply.h \
	server/http/request.c server/http/request.h \
	server/http/router.c server/http/router.h \
	server/http/routes.c server/http/routes.h \
	server/http/server.c server/http/server.h \
	server/http/websocket.c server/http/websocket.h \
	server/json/floats.c \
	server/json/reader.c server/json/reader.h \
	server/json/values.c server/json/values.h \
	server/json/writer.c server/json/writer.h \
	server/native/file.c server/native/file.h \
	server/native/job.c server/native/job.h \
	server/native/map.c server/native/map.h \
	server/native/module.c server/native/module.h \
	server/native/proc.c server/native/proc.h \
	server/native/refresh.c server/native/refresh.h \
	server/native/symbol.c server/native/symbol.h \
	server/native/symbolizer_process.c server/native/symbolizer_process.h \
	server/native/wire.h \
	server/processes/code_refresh.c server/processes/code_refresh.h \
	server/processes/event_type.c server/processes/event_type.h \
	server/processes/process.c server/processes/process.h \
	server/sessions/code_events.c server/sessions/code_events.h \
	server/sessions/direct_intake.c server/sessions/direct_intake.h \
	server/sessions/encoder.c server/sessions/encoder.h \
	server/sessions/intake.c server/sessions/intake.h \
	server/sessions/log.c server/sessions/log.h \
	server/sessions/member.c server/sessions/member.h \
	server/sessions/session.c server/sessions/session.h \
	server/sessions/spec.c server/sessions/spec.h \
	server/sessions/stream.c server/sessions/stream.h \
	server/symbols/code_history.c server/symbols/code_history.h \
	server/symbols/code_map.c server/symbols/code_map.h \
	server/symbols/code_range.h \
	server/symbols/code_snapshot.c server/symbols/code_snapshot.h \
	server/symbols/perf_export.c server/symbols/perf_export.h

bin_PROGRAMS = bin/ringside
bin_ringside_CPPFLAGS = $(libserver_a_CPPFLAGS)
bin_ringside_LDADD = libserver.a libproto.a $(SERVER_LIBS)
bin_ringside_SOURCES = \
	server/cli/attach.c \
	server/cli/client.c server/cli/client.h \
	server/cli/commands.h \
	server/cli/demo.c \
	server/cli/main.c \
	server/cli/options.c server/cli/options.h \
	server/cli/ps.c \
	server/cli/run.c \
	server/cli/run_program.c server/cli/run_program.h \
	server/cli/run_runtimes.c server/cli/run_runtimes.h \
	server/cli/serve.c \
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

dist_man_MANS = docs/ringside.1

# These two build files into the program.
server/http/handlers/libserver_a-site.$(OBJEXT): web/index.html web/style.css web/dist/app.js
server/http/handlers/libserver_a-openapi.$(OBJEXT): server/http/schemas.json
endif

WEB_FILES = web/api.ts web/app.ts web/views.ts
web/dist/app.js: $(WEB_FILES)
	$(AM_V_at)test -x $(srcdir)/node_modules/.bin/esbuild || (cd $(srcdir) && $(NPM) ci --omit=dev --no-audit --no-fund)
	$(AM_V_GEN)$(srcdir)/node_modules/.bin/esbuild $(srcdir)/web/app.ts --bundle --minify --format=esm \
		--log-level=warning --outfile=$@

EXTRA_DIST += $(WEB_FILES) web/dist/app.js web/index.html web/style.css web/tsconfig.json package.json \
	package-lock.json server/http/schemas.json
MAINTAINERCLEANFILES = web/dist/app.js

# ---- Tests. `make check` runs the unit tests, and builds the programs that the scenario tests drive. ----

TEST_PROGRAM_RPATH = -Wl,-rpath,'$$ORIGIN/../lib'

if SERVER
TESTS = tests/unit-tests
check_PROGRAMS += tests/unit-tests
tests_unit_tests_CPPFLAGS = $(libserver_a_CPPFLAGS) $(CHECK_CFLAGS)
tests_unit_tests_LDADD = libserver.a libproto.a $(SERVER_LIBS) $(CHECK_LIBS)
tests_unit_tests_SOURCES = \
	tests/unit/code_map.c \
	tests/unit/json_values.c \
	tests/unit/main.c \
	tests/unit/native_map.c \
	tests/unit/nettrace.c \
	tests/unit/parsing.c \
	tests/unit/perf_map_parser.c \
	tests/unit/proto.c \
	tests/unit/session_log.c \
	tests/unit/span_tree.c \
	tests/unit/suites.h
endif

check_PROGRAMS += tests/impostor
tests_impostor_SOURCES = tests/programs/impostor.c
tests_impostor_LDADD = libproto.a

check_PROGRAMS += tests/actor
tests_actor_SOURCES = tests/programs/actor.c tests/programs/actor.h tests/programs/actor_code.c \
	tests/programs/actor_events.c tests/programs/actor_host.c
tests_actor_LDADD = $(LIBRINGSIDE)
tests_actor_LDFLAGS = $(TEST_PROGRAM_RPATH)

check_PROGRAMS += tests/native-host
tests_native_host_SOURCES = tests/programs/native_host.c
tests_native_host_LDADD = $(LIBRINGSIDE) -ldl
tests_native_host_LDFLAGS = $(TEST_PROGRAM_RPATH)

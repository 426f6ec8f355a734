#include "traces.h"

#include <lauxlib.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>

#include "exit_stubs.h"
#include "reflect.h"

#define KEYWORD_JIT 0x10

RINGSIDE_PROVIDER(luajit, "Ringside-LuaJIT");
RINGSIDE_EVENT(luajit, trace_compiled, 1, INFO, KEYWORD_JIT, (u32, trace), (str, file), (u32, line), (u32, parent),
               (str, link), (u32, size));
RINGSIDE_EVENT(luajit, trace_aborted, 2, INFO, KEYWORD_JIT, (u32, trace), (str, file), (u32, line), (str, reason));
RINGSIDE_EVENT(luajit, flush, 3, INFO, KEYWORD_JIT, (u32, traces));

/* Where a handler's arguments stand on the stack. */
enum {
    WHAT = 1,
    NUMBER,
    FUNCTION,
    POSITION,
    PARENT,
    PARENT_EXIT,
    ERROR_CODE = PARENT,
    ERROR_DETAIL = PARENT_EXIT
};

struct traces {
    struct reflect reflect;
    struct ringside_code_heap *heap; /* NULL while there is no code */
    unsigned exit_groups;
    uint32_t count;

    /* The trace being recorded: LuaJIT says where one starts only when it starts. */
    struct {
        int number, parent;
        const char *tier;
        struct place place;
    } current;
};

struct traces *traces_create(lua_State *lua)
{
    struct reflect reflect = reflect_open(lua);
    struct traces *traces = calloc(1, sizeof *traces);
    if (traces)
        traces->reflect = reflect;
    return traces;
}

static void unload_all(struct traces *traces)
{
    if (traces->heap)
        ringside_code_heap_destroy(traces->heap);
    traces->heap = NULL;
    traces->exit_groups = 0;
    traces->count = 0;
}

void traces_destroy(struct traces *traces)
{
    unload_all(traces);
    free(traces);
}

static void trace_started(struct traces *traces, lua_State *lua)
{
    traces->current.number = 0;
    traces->current.parent = (int)lua_tointeger(lua, PARENT);
    traces->current.tier = !traces->current.parent ? "root" : lua_tointeger(lua, PARENT_EXIT) < 0 ? "stitched" : "side";
    reflect_place(&traces->reflect, lua, FUNCTION, POSITION, &traces->current.place);
    traces->current.number = (int)lua_tointeger(lua, NUMBER);
}

static void trace_stopped(struct traces *traces, lua_State *lua)
{
    struct trace trace;
    int number = (int)lua_tointeger(lua, NUMBER);
    if (number != traces->current.number || !reflect_trace(&traces->reflect, lua, number, &trace))
        return;
    if (!traces->heap)
        traces->heap = ringside_code_heap_create("mcode", NULL, 0);
    if (!traces->heap)
        return;

    /* The name that a LuaJIT built with LUAJIT_USE_PERFTOOLS writes into its perf map. */
    const struct place *place = &traces->current.place;
    char name[RINGSIDE_MAX_CODE_NAME + 1];
    snprintf(name, sizeof name, "TRACE_%d::%s:%u", number, place->file, place->line);
    struct ringside_code_line line = {.line = place->line, .file = place->file};
    struct ringside_code_options options = {
        .size = sizeof options,
        .tier = traces->current.tier,
        .module = place->file,
        .method_id = (uint64_t)number,
        .lines = &line,
        .line_count = 1,
    };
    ringside_code_add_with(traces->heap, RINGSIDE_CODE_METHOD, trace.start, trace.size, name, &options);
    exit_stubs_add(traces->heap, &traces->reflect, lua, &trace, &traces->exit_groups);
    traces->count++;
    RINGSIDE_EMIT(luajit, trace_compiled, (uint32_t)number, place->file, place->line, (uint32_t)traces->current.parent,
                  trace.link, (uint32_t)trace.size);
}

static void trace_aborted(struct traces *traces, lua_State *lua)
{
    if (!RINGSIDE_ENABLED(luajit, trace_aborted))
        return;
    struct place place;
    reflect_place(&traces->reflect, lua, FUNCTION, POSITION, &place);
    const char *reason = reflect_abort_reason(&traces->reflect, lua, ERROR_CODE, ERROR_DETAIL);
    RINGSIDE_EMIT(luajit, trace_aborted, (uint32_t)lua_tointeger(lua, NUMBER), place.file, place.line, reason);
}

void traces_handle_event(struct traces *traces, lua_State *lua)
{
    lua_settop(lua, PARENT_EXIT);
    const char *what = luaL_checkstring(lua, WHAT);
    if (strcmp(what, "start") == 0) {
        trace_started(traces, lua);
    } else if (strcmp(what, "stop") == 0) {
        trace_stopped(traces, lua);
    } else if (strcmp(what, "abort") == 0) {
        trace_aborted(traces, lua);
    } else if (strcmp(what, "flush") == 0) {
        RINGSIDE_EMIT(luajit, flush, traces->count);
        unload_all(traces);
    }
}

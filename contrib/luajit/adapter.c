/*
 * The LuaJIT adapter's entry points. It takes the Lua API from the program that loads it.
 *
 * LuaJIT has room for one "trace" handler. The adapter keeps that place, and stands in for jit.attach so that the
 * program's own handler, or that of `luajit -jv`, is called as before.
 */
#include <lauxlib.h>
#include <ringside.h>
#include <stdbool.h>

#include "traces.h"
#include "walker.h"

#define EXPORTED __attribute__((visibility("default")))

/* For a program that embeds LuaJIT: closing the state unloads its code. */
EXPORTED int luaopen_ringside(lua_State *lua);

/* For `luajit` itself: the code stays, so that a process that has exited still lists it. */
EXPORTED int luaopen_ringside_main(lua_State *lua);

/* Keys in the registry. */
#define ADAPTER "ringside.adapter"
#define PROGRAM_HANDLER "ringside.handler"

struct adapter {
    struct traces *traces; /* NULL once the state is closing */
};

static int report_event(lua_State *lua)
{
    struct adapter *adapter = lua_touserdata(lua, lua_upvalueindex(1));
    if (adapter->traces)
        traces_handle_event(adapter->traces, lua);
    return 0;
}

/* Upvalue: report_event. It runs protected, because LuaJIT prints a handler's error. */
static int handle_event(lua_State *lua)
{
    int count = lua_gettop(lua);
    lua_pushvalue(lua, lua_upvalueindex(1));
    for (int i = 1; i <= count; i++)
        lua_pushvalue(lua, i);
    lua_pcall(lua, count, 0, 0);
    lua_settop(lua, count);

    lua_getfield(lua, LUA_REGISTRYINDEX, PROGRAM_HANDLER);
    if (lua_isfunction(lua, -1)) {
        lua_insert(lua, 1);
        lua_call(lua, count, 0);
    }
    return 0;
}

/* Upvalue: LuaJIT's own jit.attach. With no event, it detaches the function from all. */
static int attach(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    const char *event = luaL_optstring(lua, 2, NULL);
    lua_settop(lua, 2);
    if (event && strcmp(event, "trace") == 0) {
        lua_pushvalue(lua, 1);
        lua_setfield(lua, LUA_REGISTRYINDEX, PROGRAM_HANDLER);
        return 0;
    }
    lua_getfield(lua, LUA_REGISTRYINDEX, PROGRAM_HANDLER);
    if (!event && lua_rawequal(lua, 1, -1)) {
        lua_pushnil(lua);
        lua_setfield(lua, LUA_REGISTRYINDEX, PROGRAM_HANDLER);
    }
    lua_settop(lua, 2);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, 2, 0);
    return 0;
}

static int close_adapter(lua_State *lua)
{
    struct adapter *adapter = lua_touserdata(lua, 1);
    if (adapter->traces)
        traces_destroy(adapter->traces);
    adapter->traces = NULL;
    return 0;
}

static void push_registry_entry(lua_State *lua, const char *table, const char *name)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, table);
    if (lua_istable(lua, -1)) {
        lua_getfield(lua, -1, name);
        lua_remove(lua, -2);
    }
}

static void push_adapter(lua_State *lua, bool unloads_at_close)
{
    struct adapter *adapter = lua_newuserdata(lua, sizeof *adapter);
    adapter->traces = NULL;
    if (unloads_at_close) {
        lua_newtable(lua);
        lua_pushcfunction(lua, close_adapter);
        lua_setfield(lua, -2, "__gc");
        lua_setmetatable(lua, -2);
    }

    /* Not `require`, which would show in the program's own package.loaded. */
    push_registry_entry(lua, "_PRELOAD", "jit.util");
    if (!lua_isfunction(lua, -1))
        luaL_error(lua, "it needs LuaJIT 2.1, with jit.util");
    lua_call(lua, 0, 1);
    adapter->traces = traces_create(lua);
    if (!adapter->traces)
        luaL_error(lua, "out of memory");
}

static int open_adapter(lua_State *lua, bool unloads_at_close)
{
    enum {
        JIT = 1,
        OWN_ATTACH,
        STATE
    };
    lua_getfield(lua, LUA_REGISTRYINDEX, ADAPTER);
    if (!lua_isnil(lua, -1))
        return 0;
    walker_open();
    struct ringside_options options = {.size = sizeof options, .runtime = "luajit"};
    int error = -ringside_start(&options);
    if (error)
        return luaL_error(lua, "the agent did not start: %s", strerror(error));

    lua_settop(lua, 0);
    push_registry_entry(lua, "_LOADED", "jit");
    if (!lua_istable(lua, JIT))
        return luaL_error(lua, "the jit library is not open");
    lua_getfield(lua, JIT, "attach");
    push_adapter(lua, unloads_at_close);

    lua_pushvalue(lua, OWN_ATTACH);
    lua_pushvalue(lua, STATE);
    lua_pushcclosure(lua, report_event, 1);
    lua_pushcclosure(lua, handle_event, 1);
    lua_pushliteral(lua, "trace");
    lua_call(lua, 2, 0);
    lua_setfield(lua, LUA_REGISTRYINDEX, ADAPTER);
    lua_pushcclosure(lua, attach, 1);
    lua_setfield(lua, JIT, "attach");
    return 0;
}

int luaopen_ringside(lua_State *lua)
{
    return open_adapter(lua, true);
}

int luaopen_ringside_main(lua_State *lua)
{
    return open_adapter(lua, false);
}

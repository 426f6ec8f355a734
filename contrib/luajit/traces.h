/* Reports one Lua state's traces and exit stubs, and emits the provider Ringside-LuaJIT. */
#ifndef LUAJIT_ADAPTER_TRACES_H
#define LUAJIT_ADAPTER_TRACES_H

#include <lua.h>

struct traces;

/* Keeps the table `jit.util` from the top of the stack, and pops it. NULL if memory ran out. */
struct traces *traces_create(lua_State *lua);

/* Unloads all of the state's code. */
void traces_destroy(struct traces *traces);

/* The stack holds what LuaJIT passes to a "trace" handler. May raise a Lua error. */
void traces_handle_event(struct traces *traces, lua_State *lua);

#endif

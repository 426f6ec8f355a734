/*
 * Questions to LuaJIT about its own code, through `jit.util`. Each may raise a Lua error, and may leave values on the
 * stack, which keep the strings that it returns alive.
 */
#ifndef LUAJIT_ADAPTER_REFLECT_H
#define LUAJIT_ADAPTER_REFLECT_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* References in the registry. */
struct reflect {
    int util;
    int definitions; /* `jit.vmdef`, once it has been needed */
};

struct place {
    char file[1024];
    uint32_t line; /* 0: unknown */
};

struct trace {
    int number;
    const char *start;
    size_t size;
    int exit_count;
    const char *link; /* how it ends, such as "loop" */
};

/* Takes `jit.util` from the top of the stack. */
struct reflect reflect_open(lua_State *lua);

/* `function` and `position` are stack indices. */
void reflect_place(const struct reflect *reflect, lua_State *lua, int function, int position, struct place *place);

bool reflect_trace(const struct reflect *reflect, lua_State *lua, int number, struct trace *trace);

/* `trace` is 0 on processors where all traces share their exit stubs. NULL if there is no such stub. */
const char *reflect_exit_stub(const struct reflect *reflect, lua_State *lua, int trace, int exit);

/* `code` and `detail` are stack indices. */
const char *reflect_abort_reason(struct reflect *reflect, lua_State *lua, int code, int detail);

#endif

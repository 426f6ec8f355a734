#include "reflect.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

struct reflect reflect_open(lua_State *lua)
{
    return (struct reflect){.util = luaL_ref(lua, LUA_REGISTRYINDEX), .definitions = LUA_NOREF};
}

static void push_function(const struct reflect *reflect, lua_State *lua, const char *name)
{
    lua_rawgeti(lua, LUA_REGISTRYINDEX, reflect->util);
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
}

static lua_Integer integer_field(lua_State *lua, const char *name)
{
    lua_getfield(lua, -1, name);
    lua_Integer value = lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return value;
}

/* The table on top of the stack keeps the string alive. */
static const char *string_field(lua_State *lua, const char *name)
{
    lua_getfield(lua, -1, name);
    const char *value = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : NULL;
    lua_pop(lua, 1);
    return value;
}

static const char *to_address(lua_State *lua, int index)
{
    return (const char *)(intptr_t)lua_tonumber(lua, index);
}

void reflect_place(const struct reflect *reflect, lua_State *lua, int function, int position, struct place *place)
{
    push_function(reflect, lua, "funcinfo");
    lua_pushvalue(lua, function);
    lua_pushvalue(lua, position);
    lua_call(lua, 2, 1);
    lua_Integer line = integer_field(lua, "currentline");
    place->line = line > 0 ? (uint32_t)line : 0;

    /* A chunk with no name has its whole text as its source. LuaJIT's own library has no lines. */
    const char *source = string_field(lua, "source"), *location = string_field(lua, "loc");
    const char *file = "(string)";
    if (source && (*source == '@' || *source == '='))
        file = source + 1;
    else if (location && strncmp(location, "builtin:", strlen("builtin:")) == 0)
        file = location;
    snprintf(place->file, sizeof place->file, "%s", file);
}

bool reflect_trace(const struct reflect *reflect, lua_State *lua, int number, struct trace *trace)
{
    trace->number = number;
    push_function(reflect, lua, "tracemc");
    lua_pushinteger(lua, number);
    lua_call(lua, 1, 2);
    trace->start = to_address(lua, -1);
    trace->size = lua_objlen(lua, -2);

    push_function(reflect, lua, "traceinfo");
    lua_pushinteger(lua, number);
    lua_call(lua, 1, 1);
    if (!trace->start || !lua_istable(lua, -1))
        return false;
    trace->exit_count = (int)integer_field(lua, "nexit");
    trace->link = string_field(lua, "linktype");
    return true;
}

const char *reflect_exit_stub(const struct reflect *reflect, lua_State *lua, int trace, int exit)
{
    push_function(reflect, lua, "traceexitstub");
    if (trace)
        lua_pushinteger(lua, trace);
    lua_pushinteger(lua, exit);
    lua_call(lua, trace ? 2 : 1, 1);
    const char *address = to_address(lua, -1);
    lua_pop(lua, 1);
    return address;
}

/* Runs `jit.vmdef` without `require`, which would show in the program's own package.loaded. Gives nil if absent. */
static const char load_definitions[] =
    "local path = package.searchpath('jit.vmdef', package.path) return path and dofile(path)";

/* Pushes definitions[list][index], or nil. */
static void push_definition(struct reflect *reflect, lua_State *lua, const char *list, int index)
{
    if (reflect->definitions == LUA_NOREF) {
        if (luaL_loadstring(lua, load_definitions) != 0 || lua_pcall(lua, 0, 1, 0) != 0) {
            lua_pop(lua, 1);
            lua_pushnil(lua);
        }
        reflect->definitions = luaL_ref(lua, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(lua, LUA_REGISTRYINDEX, reflect->definitions);
    if (lua_istable(lua, -1))
        lua_getfield(lua, -1, list);
    if (lua_istable(lua, -1))
        lua_rawgeti(lua, -1, index);
}

static const char *describe_detail(struct reflect *reflect, lua_State *lua, int detail)
{
    if (!lua_isfunction(lua, detail)) {
        lua_pushvalue(lua, detail);
        return lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "?";
    }
    push_function(reflect, lua, "funcinfo");
    lua_pushvalue(lua, detail);
    lua_call(lua, 1, 1);
    const char *location = string_field(lua, "loc");
    if (location)
        return location;
    push_definition(reflect, lua, "ffnames", (int)integer_field(lua, "ffid"));
    return lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "?";
}

const char *reflect_abort_reason(struct reflect *reflect, lua_State *lua, int code, int detail)
{
    if (lua_type(lua, code) != LUA_TNUMBER)
        return lua_tostring(lua, code); /* an error that the program raised while it was being recorded */
    luaL_checkstack(lua, LUA_MINSTACK, NULL);
    int number = (int)lua_tointeger(lua, code);
    push_definition(reflect, lua, "traceerr", number);
    if (lua_type(lua, -1) != LUA_TSTRING)
        return lua_pushfstring(lua, "error %d", number);
    const char *pattern = lua_tostring(lua, -1), *text = describe_detail(reflect, lua, detail);
    return luaL_gsub(lua, pattern, strstr(pattern, "%d") ? "%d" : "%s", text);
}

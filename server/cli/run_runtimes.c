#include "server/cli/run_runtimes.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "server/base/allocate.h"
#include "server/base/error.h"
#include "server/base/paths.h"

#define PRELOAD_FILE "libringside-preload.so"
#define FRAME_POINTER_OPTION "-XX:+PreserveFramePointer"

struct run_runtime {
    const char *name;
    const char *programs; /* patterns of file names, between spaces */
    const char *adapter;  /* a file in lib/ringside/ */
    const char *needs;    /* what configure must find to build it, or NULL */
    bool (*prepare)(struct run_launch *launch, const char *adapter);
    const char *barred_by;        /* patterns of options under which the runtime cannot load an adapter */
    const char *options_variable; /* where those may also stand, or NULL */
};

static bool matches_any(const char *patterns, const char *text)
{
    while (patterns && *patterns) {
        char pattern[64];
        int length = (int)strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", length, patterns);
        if (fnmatch(pattern, text, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static bool is_one_of(const struct run_program *program, const char *patterns)
{
    return matches_any(patterns, program->name) || matches_any(patterns, program->target);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Sets the variable to both parts, with the separator between them if neither is empty. */
static void set_joined(const char *name, const char *first, const char *separator, const char *second)
{
    AUTO_FREE char *value = format_string("%s%s%s", first, *first && *second ? separator : "", second);
    if (setenv(name, value, 1) != 0)
        out_of_memory();
}

static bool path_is_free_of(const char *path, const char *characters, const char *reader)
{
    const char *found = strpbrk(path, characters);
    if (found)
        log_line("%s cannot load %s, because the path has a '%c'; install Ringside elsewhere", reader, path, *found);
    return !found;
}

/* As Lua and NODE_OPTIONS read it. Returns a string to free. */
static char *quote(const char *text)
{
    char *quoted = allocate(2 * strlen(text) + 3), *end = quoted;
    *end++ = '"';
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            *end++ = '\\';
        *end++ = *text;
    }
    *end++ = '"';
    *end = '\0';
    return quoted;
}

static bool prepare_preload(struct run_launch *launch, const char *adapter)
{
    if (launch->program.refuses_preload) {
        log_line("%s %s, so the agent cannot be preloaded into it", launch->arguments[0],
                 launch->program.refuses_preload);
    }
    /* LD_PRELOAD splits at spaces, and has no quotes. The search path does not split there. */
    bool has_space = strchr(adapter, ' ');
    if (!path_is_free_of(adapter, has_space ? ":;" : ":", "the dynamic linker"))
        return false;
    if (has_space) {
        AUTO_FREE char *folder = format_string("%.*s", (int)(strrchr(adapter, '/') - adapter), adapter);
        set_joined("LD_LIBRARY_PATH", variable("LD_LIBRARY_PATH"), ":", folder);
    }
    set_joined("LD_PRELOAD", variable("LD_PRELOAD"), ":", has_space ? strrchr(adapter, '/') + 1 : adapter);
    return true;
}

/* The JDK's launchers but `java` itself. They hand the JVM whatever follows -J. */
#define JDK_TOOLS                                                                                                 \
    "jar jarsigner javac javadoc javap jcmd jconsole jdb jdeprscan jdeps jfr jhsdb jimage jinfo jlink jmap jmod " \
    "jnativescan jpackage jps jrunscript jshell jstack jstat jstatd jwebserver keytool rmiregistry serialver"

/* The adapter's walker runs in a signal handler. Without that only frame pointers will do, at a price in speed. */
static bool jvm_needs_frame_pointers(void)
{
    return strcasecmp(variable("RINGSIDE_SIGNALS"), "off") == 0 ||
           strcasecmp(variable("RINGSIDE_SAMPLER"), "perf_event") == 0;
}

static bool prepare_jvm(struct run_launch *launch, const char *adapter)
{
    if (!path_is_free_of(adapter, "=", "the JVM"))
        return false;
    bool is_java = is_one_of(&launch->program, "java");
    if (is_java || is_one_of(&launch->program, JDK_TOOLS)) {
        launch->first_option = format_string("%s-agentpath:%s", is_java ? "" : "-J", adapter);
        if (jvm_needs_frame_pointers())
            launch->second_option = is_java ? FRAME_POINTER_OPTION : "-J" FRAME_POINTER_OPTION;
        return true;
    }
    /* The last resort, since each JVM announces this variable on its standard error. */
    if (!path_is_free_of(adapter, "\"", "the JVM"))
        return false;
    AUTO_FREE char *option =
        format_string("\"-agentpath:%s\"%s", adapter, jvm_needs_frame_pointers() ? " " FRAME_POINTER_OPTION : "");
    set_joined("JAVA_TOOL_OPTIONS", option, " ", variable("JAVA_TOOL_OPTIONS"));
    return true;
}

static bool prepare_node(struct run_launch *launch, const char *adapter)
{
    (void)launch;
    AUTO_FREE char *path = quote(adapter);
    /* Each interpreted function then has a piece of code of its own, and so a name in stacks. */
    AUTO_FREE char *option = format_string("--require %s --interpreted-frames-native-stack", path);
    set_joined("NODE_OPTIONS", option, " ", variable("NODE_OPTIONS"));
    return true;
}

static bool prepare_luajit(struct run_launch *launch, const char *adapter)
{
    (void)launch;
    /* One line, so that the user's own LUA_INIT keeps its line numbers. A child that is plain Lua skips it. */
    AUTO_FREE char *path = quote(adapter);
    AUTO_FREE char *loader = format_string(
        "if jit then local done, why = pcall(function() assert(package.loadlib(%s, 'luaopen_ringside_main'))() end) "
        "if not done then io.stderr:write('ringside: running without the LuaJIT adapter: ', why, '\\n') end end",
        path);
    const char *own = variable("LUA_INIT");
    AUTO_FREE char *own_file = *own == '@' ? quote(own + 1) : NULL;
    AUTO_FREE char *own_code = own_file ? format_string("dofile(%s)", own_file) : copy_string(own);
    set_joined("LUA_INIT", loader, "; ", own_code);
    return true;
}

/* The last row takes every program. */
static const struct run_runtime runtimes[] = {
    {"jvm", "java " JDK_TOOLS, "libringside-jvm.so", "a JDK", prepare_jvm, NULL, NULL},
    {"node", "node nodejs", "ringside-node.cjs", NULL, prepare_node, "--permission --experimental[-_]permission",
     "NODE_OPTIONS"},
    {"luajit", "luajit luajit-[0-9]*", "libringside-luajit.so", "LuaJIT's headers", prepare_luajit, "-E", NULL},
    {"dotnet", "dotnet", "libringside-dotnet.so", NULL, prepare_preload, NULL, NULL},
    {"native", NULL, PRELOAD_FILE, NULL, prepare_preload, NULL, NULL},
};

#define RUNTIME_COUNT COUNT_OF(runtimes)
#define NATIVE (&runtimes[RUNTIME_COUNT - 1])

const struct run_runtime *run_runtime_named(const char *name)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (strcasecmp(runtimes[i].name, name) == 0)
            return &runtimes[i];
    }
    return NULL;
}

const char *run_runtime_names(void)
{
    static char names[128];
    size_t length = 0;
    for (size_t i = 0; i < RUNTIME_COUNT && length < sizeof names; i++) {
        const char *separator = i == 0 ? "" : i < RUNTIME_COUNT - 1 ? ", " : " or ";
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", separator, runtimes[i].name);
    }
    return names;
}

const struct run_runtime *run_runtime_of(const struct run_program *program)
{
    const struct run_runtime *runtime = runtimes;
    while (runtime != NATIVE && !is_one_of(program, runtime->programs) &&
           !matches_any(runtime->programs, program->interpreter))
        runtime++;
    return runtime;
}

/* The runtime's options end at its script: the first word that neither is an option nor could be the value of one. */
static char *find_barring_argument(const struct run_runtime *runtime, const struct run_launch *launch)
{
    if (!is_one_of(&launch->program, runtime->programs))
        return NULL;
    for (char **word = launch->arguments + 1; *word && strcmp(*word, "--") != 0; word++) {
        if (matches_any(runtime->barred_by, *word))
            return copy_string(*word);
        if (word[0][0] != '-' && word[-1][0] != '-')
            break;
    }
    return NULL;
}

static char *find_barring_word(const struct run_runtime *runtime, const char *options)
{
    AUTO_FREE char *copy = copy_string(options);
    for (char *rest = copy, *word; (word = strsep(&rest, " \t\""));)
        if (matches_any(runtime->barred_by, word))
            return copy_string(word);
    return NULL;
}

/* Returns a string to free, or NULL. */
static char *find_barring_option(const struct run_runtime *runtime, const struct run_launch *launch)
{
    char *option = find_barring_argument(runtime, launch);
    if (!option && matches_any(runtime->programs, launch->program.interpreter))
        option = find_barring_word(runtime, launch->program.interpreter_options);
    if (!option && runtime->options_variable)
        option = find_barring_word(runtime, variable(runtime->options_variable));
    return option;
}

bool run_runtime_prepare(const struct run_runtime *runtime, struct run_launch *launch)
{
    AUTO_FREE char *option = find_barring_option(runtime, launch);
    if (option) {
        log_line("running without the %s adapter, which %s keeps out", runtime->name, option);
        runtime = NATIVE;
    }
    AUTO_FREE char *adapter = paths_find_companion(runtime->adapter);
    if (adapter)
        return runtime->prepare(launch, adapter);
    AUTO_FREE char *advice =
        runtime->needs ? format_string("install %s, and then Ringside again", runtime->needs) : NULL;
    log_line("cannot run %s: %s is missing from lib/ringside/; %s", launch->arguments[0], runtime->adapter,
             advice ? advice : "install Ringside again");
    return false;
}

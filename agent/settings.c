#include "agent/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/host.h"
#include "proto/units.h"

#define DEFAULT_CONNECT_TIMEOUT (50 * MILLISECOND)

static char warnings[sizeof(((struct hello *)0)->warnings)];

void settings_warn(const char *format, ...)
{
    char line[sizeof warnings / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t used = strlen(warnings);
    if (!strstr(warnings, line) && used + strlen(line) + 1 < sizeof warnings)
        stpcpy(stpcpy(warnings + used, line), "\n");
}

const char *settings_warnings(void)
{
    return warnings;
}

const char *settings_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[0] ? value : NULL;
}

static void warn_ignored(const char *name, const char *advice)
{
    settings_warn("%s=\"%.40s\" was ignored; use %s", name, settings_variable(name), advice);
}

int settings_choice(const char *name, const char *const *words, const char *advice)
{
    int choice = variable_choice(settings_variable(name), words);
    if (choice < 0)
        warn_ignored(name, advice);
    return MAX(choice, 0);
}

static int64_t duration_variable(const char *name, int64_t otherwise)
{
    const char *value = settings_variable(name);
    int64_t duration;
    if (value && parse_duration(value, &duration))
        return duration;
    if (value)
        warn_ignored(name, "a duration such as 50ms or 30s");
    return otherwise;
}

static size_t buffer_setting(size_t option)
{
    const char *value = settings_variable("RINGSIDE_BUFFER");
    uint64_t bytes = option ? option : BUFFER_DEFAULT_BYTES, parsed;
    if (value && parse_size(value, &parsed))
        bytes = parsed;
    else if (value)
        warn_ignored("RINGSIDE_BUFFER", "a size such as 64M");
    size_t bounded = MIN(MAX(bytes, BUFFER_MIN_BYTES), BUFFER_MAX_BYTES);
    if (bounded != bytes)
        settings_warn("the buffer must be from 256K to 1G, so it is %zu bytes", bounded);
    return bounded;
}

static const char *text_setting(const char *name, const char *option, const char *otherwise)
{
    const char *value = settings_variable(name);
    return value ? value : option && option[0] ? option : otherwise;
}

/* A value that cannot be read still turns the check on. */
static void server_setting(struct settings *settings)
{
    const char *value = settings_variable("RINGSIDE_SERVER_UID");
    settings->checks_server = value != NULL;
    if (!variable_uid(value, &settings->server_uid))
        warn_ignored("RINGSIDE_SERVER_UID", "a user's number");
}

/* A relative path is fixed now, since the host may change folder before the agent connects again. */
static int socket_setting(struct settings *settings, const char *option)
{
    char default_path[SOCKET_PATH_BYTES], folder[SOCKET_PATH_BYTES];
    socket_path_default(default_path);
    const char *path = text_setting("RINGSIDE_SOCKET", option, default_path);
    /* Anyone may have made the default folder. */
    settings->checks_server |= path == default_path;
    const char *here = path[0] == '/' ? NULL : getcwd(folder, sizeof folder);
    return variable_socket(path, here, &settings->socket) ? 0 : -ENAMETOOLONG;
}

int settings_read(struct settings *settings, const struct ringside_options *options)
{
    struct ringside_options given;
    int error = options_copy(&given, sizeof given, options);
    if (error)
        return error;
    if ((given.name && strlen(given.name) >= sizeof settings->name) ||
        (given.runtime && strlen(given.runtime) >= sizeof settings->runtime))
        return -ENAMETOOLONG;

    snprintf(settings->name, sizeof settings->name, "%s",
             text_setting("RINGSIDE_NAME", given.name, program_invocation_short_name));
    snprintf(settings->runtime, sizeof settings->runtime, "%s",
             text_setting("RINGSIDE_RUNTIME", given.runtime, "native"));
    settings->buffer_bytes = buffer_setting(given.buffer_bytes);
    settings->connect_timeout = duration_variable("RINGSIDE_CONNECT_TIMEOUT", DEFAULT_CONNECT_TIMEOUT);
    settings->suspend = duration_variable("RINGSIDE_SUSPEND", 0);
    settings->follow_forks =
        settings_choice("RINGSIDE_FORK", (const char *const[]){"on", "off", NULL}, "on or off") == 0;
    settings->signals = settings_choice("RINGSIDE_SIGNALS", signal_policy_words, "off, running or all");
    settings->sampler = settings_choice("RINGSIDE_SAMPLER", sampler_choice_words, "auto, perf_event or signal");
    settings_choice("RINGSIDE_CLOCK", (const char *const[]){"auto", "monotonic", NULL}, "auto or monotonic");
    server_setting(settings);
    return socket_setting(settings, given.socket);
}

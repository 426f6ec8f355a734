#include "server/config/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "proto/socket_path.h"
#include "proto/units.h"
#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/memory_default.h"
#include "server/base/parse.h"
#include "server/base/paths.h"
#include "server/config/file.h"

/* A member of another type does not compile. NOLINTBEGIN(bugprone-macro-parentheses) */
/* clang-format off */
#define IN(member, option_type, c_type) \
    .type = (option_type), \
    .offset = _Generic(((struct server_options *)0)->member, c_type: offsetof(struct server_options, member))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
#define TEXT_IN(member) IN(member, OPTION_TEXT, const char *)
#define LIST_IN(member) IN(member, OPTION_LIST, text_list)
#define SWITCH_IN(member) IN(member, OPTION_SWITCH, bool)
#define CHOICE_IN(member) IN(member, OPTION_CHOICE, int)
#define SIZE_IN(member) IN(member, OPTION_SIZE, uint64_t)
#define COUNT_IN(member) IN(member, OPTION_COUNT, uint64_t)
#define DURATION_IN(member) IN(member, OPTION_DURATION, int64_t)

#define TEXT_OF(macro) TEXT_OF_VALUE(macro)
#define TEXT_OF_VALUE(value) #value

/* Each process and each connection takes two of the server's 65,536 descriptors, or more. */
#define MOST_SETTABLE 16384

static char *default_socket(void)
{
    char path[SOCKET_PATH_BYTES];
    socket_path_default(path);
    return copy_string(path);
}

static char *default_budget(void)
{
    return format_string("%" PRIu64, memory_default_budget(""));
}

/* clang-format off */
const struct server_option server_option_table[] = {
    {"listen", "ADDRESS", "HOST:PORT or unix:PATH; port 0 picks one", TEXT_IN(listen), .preset = DEFAULT_LISTEN},
    {"socket", "PATH", "Where agents connect", TEXT_IN(socket), .find_default = default_socket},
    {"data-dir", "DIR", "For the token and recordings; default ~/.local/state/ringside", TEXT_IN(data_dir),
        .find_default = paths_default_data_dir},
    {"quota", "SIZE", "For all recordings in the data folder", SIZE_IN(quota), .preset = "10G", .change = CHANGE_LIVE},

    {"memory-budget", "SIZE", "For all that it holds; default half its cgroup's, or a quarter of the machine's",
        SIZE_IN(memory_budget), .find_default = default_budget, .least = MEMORY_LEAST_BUDGET},
    {"max-processes", "N", "Live processes with an agent", COUNT_IN(max_processes),
        .preset = TEXT_OF(LIMIT_PROCESSES), .least = 1, .most = MOST_SETTABLE, .change = CHANGE_LIVE},
    {"max-sessions", "N", "Sessions, stopped ones and live streams included", COUNT_IN(max_sessions),
        .preset = TEXT_OF(LIMIT_SESSIONS), .least = 1, .most = MOST_SETTABLE, .change = CHANGE_LIVE},
    {"max-connections", "N", "Connections of clients", COUNT_IN(max_connections),
        .preset = TEXT_OF(LIMIT_CONNECTIONS), .least = 1, .most = MOST_SETTABLE},
    {"max-request-rate", "N", "Requests of one token in a second", COUNT_IN(max_request_rate),
        .preset = TEXT_OF(LIMIT_REQUEST_RATE), .least = 1, .most = SECOND, .change = CHANGE_LIVE},
    {"request-timeout", "DURATION", "For a request to arrive; a long body gets more", DURATION_IN(request_timeout),
        .preset = "60s", .least = 100 * MILLISECOND, .most = 3600 * SECOND, .change = CHANGE_LIVE},
    {"keep-exited", "DURATION", "How long an exited process stays listed, with its code", DURATION_IN(keep_exited),
        .preset = "1h", .most = LIMIT_SESSION_DURATION, .change = CHANGE_LIVE},

    {"log-level", "LEVEL", "The least severe messages to log", CHOICE_IN(log_level), .preset = "info",
        .choices = LOG_LEVEL_CHOICES, .change = CHANGE_LIVE},
    {"log-format", "FORMAT", "Of the lines on standard error", CHOICE_IN(log_format), .preset = "text",
        .choices = LOG_FORMAT_CHOICES, .change = CHANGE_LIVE},

    {"token-file", "FILE", "Admins' tokens, one a line; it is read again when it changes", TEXT_IN(token_file),
        .change = CHANGE_LIVE},
    {"read-token-file", "FILE", "The same, for read-only tokens", TEXT_IN(read_token_file), .change = CHANGE_LIVE},
    {"no-auth", NULL, "Ask for no token; only on loopback or a Unix socket", SWITCH_IN(no_auth)},
    {"tls-cert", "FILE", "Speak TLS with this certificate and its chain; read again when it changes",
        TEXT_IN(tls_cert), .change = CHANGE_LIVE_UNDER_TLS},
    {"tls-key", "FILE", "Its private key, unless that is in the same file", TEXT_IN(tls_key),
        .change = CHANGE_LIVE_UNDER_TLS},
    {"tls-client-ca", "FILE", "Clients must also show a certificate from one of these authorities",
        TEXT_IN(tls_client_ca), .change = CHANGE_LIVE_UNDER_TLS},
    {"allow-host", "NAME", "Another name that browsers use for this server", LIST_IN(allow_host),
        .change = CHANGE_LIVE},
    {"allow-origin", "ORIGIN", "Another site whose pages may call the API", LIST_IN(allow_origin),
        .change = CHANGE_LIVE},
    {"allow-user", "USER", "Take agents only of this user and the server's own", LIST_IN(allow_user),
        .change = CHANGE_LIVE},

    {"pyroscope", "URL", "Push profiles to this Pyroscope; keep a password out of the flag", TEXT_IN(pyroscope),
        .change = CHANGE_LIVE, .is_secret = true},
    {"pyroscope-process", "PROCESS", "Only of processes with this name or pid", TEXT_IN(pyroscope_process),
        .change = CHANGE_LIVE},
    {"pyroscope-frequency", "HZ", "Samples a second; default 99", TEXT_IN(pyroscope_frequency), .change = CHANGE_LIVE},
    {"pyroscope-mode", "MODE", "What to sample; default cpu", TEXT_IN(pyroscope_mode), .choices = "cpu wall",
        .change = CHANGE_LIVE},
    {"pyroscope-interval", "DURATION", "The length of each profile; default 10s", TEXT_IN(pyroscope_interval),
        .change = CHANGE_LIVE},
    {"pyroscope-label", "NAME=VALUE", "A label for every profile", LIST_IN(pyroscope_label), .change = CHANGE_LIVE},
    {"pyroscope-header", "NAME=VALUE", "Such as X-Scope-OrgID=team", LIST_IN(pyroscope_header), .change = CHANGE_LIVE,
        .is_secret = true},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(server_option_table) <= MAX_SERVER_OPTIONS, "raise MAX_SERVER_OPTIONS");

static struct option_name spell(const char *prefix, const char *name, int (*change_case)(int))
{
    struct option_name result;
    snprintf(result.text, sizeof result.text, "%s%s", prefix, name);
    for (char *at = result.text; *at; at++)
        *at = (char)(*at == '-' ? '_' : change_case((unsigned char)*at));
    return result;
}

struct option_name server_option_key(const struct server_option *option)
{
    return spell("", option->name, tolower);
}

struct option_name server_option_variable(const struct server_option *option)
{
    return spell("RINGSIDE_", option->name, toupper);
}

static bool parse_among(const char *flag, const char *text, const char *choices, int *index, struct error *error)
{
    AUTO_FREE char *copy = copy_string(choices);
    const char *words[8];
    size_t count = 0;
    for (char *rest = copy; rest && count < COUNT_OF(words);)
        words[count++] = strsep(&rest, " ");
    return parse_choice(flag, text, words, count, index, error);
}

/* In the largest unit that leaves it whole. */
static struct option_name amount_text(const struct server_option *option, uint64_t amount)
{
    static const char *const size_units[] = {"", "K", "M", "G", "T"}, *const time_units[] = {"ns", "us", "ms", "s"};
    bool is_size = option->type == OPTION_SIZE;
    uint64_t step = is_size ? 1024 : 1000;
    size_t unit = 0;
    for (; amount && amount % step == 0 && unit + 1 < (is_size ? COUNT_OF(size_units) : COUNT_OF(time_units)); unit++)
        amount /= step;
    struct option_name result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", amount, (is_size ? size_units : time_units)[unit]);
    return result;
}

/* A size or a duration, which is never negative. */
static bool parse_amount(const struct server_option *option, const char *flag, const char *text, uint64_t *amount,
                         struct error *error)
{
    bool is_size = option->type == OPTION_SIZE;
    if (is_size ? !parse_size(text, amount) : !parse_duration(text, (int64_t *)amount))
        return fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a %s", flag, text,
                    is_size ? "size, such as 512M or 10G" : "duration, such as 500ms or 30s");
    bool is_low = *amount < option->least;
    return (!is_low && (!option->most || *amount <= option->most)) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is out of range; give at %s %s", flag, text,
                is_low ? "least" : "most", amount_text(option, is_low ? option->least : option->most).text);
}

bool server_option_parse(const struct server_option *option, const text_list *texts, struct server_options *values,
                         struct error *error)
{
    void *member = (char *)values + option->offset;
    const char *text = texts->count ? texts->items[texts->count - 1] : option->preset;
    AUTO_FREE char *flag = format_string("--%s", option->name);
    switch (option->type) {
    case OPTION_TEXT:
        *(const char **)member = text;
        return true;
    case OPTION_LIST:
        *(text_list *)member = *texts;
        return true;
    case OPTION_SWITCH:
        text = !text || is_word(text, "0") ? "false" : is_word(text, "1") ? "true" : text;
        return config_read_boolean(text, member) ||
               fail(error, ERROR_INVALID, "%s: \"%.64s\" is not true or false", flag, text);
    case OPTION_CHOICE:
        return !text || parse_among(flag, text, option->choices, member, error);
    case OPTION_COUNT:
        return !text || parse_count(flag, text, option->least, option->most ? option->most : UINT32_MAX, member, error);
    default:
        return !text || parse_amount(option, flag, text, member, error);
    }
}

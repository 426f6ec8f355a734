#include "server/config/settings.h"

#include "server/config/sections.h"

#define BLANKS " \t\r\n"

static void clear_texts(struct setting *setting)
{
    for (size_t i = 0; i < setting->texts.count; i++)
        free((char *)setting->texts.items[i]);
    free(setting->texts.items);
    setting->texts = (text_list){0};
}

static void add_text(struct setting *setting, enum setting_source source, const char *text, size_t length)
{
    if (source != setting->source)
        clear_texts(setting);
    setting->source = source;
    ARRAY_APPEND(&setting->texts, format_string("%.*s", (int)length, text));
}

/* ---- The sources ---- */

static const struct server_option *find_key(const struct config_file *file, const struct config_entry *entry,
                                            struct error *error)
{
    struct option_name names[MAX_SERVER_OPTIONS];
    const char *keys[MAX_SERVER_OPTIONS] = {0};
    for (size_t i = 0; server_option_table[i].name; i++) {
        names[i] = server_option_key(&server_option_table[i]);
        keys[i] = names[i].text;
        if (strcmp(keys[i], entry->key) == 0)
            return &server_option_table[i];
    }
    if (strcmp(entry->key, "token") == 0)
        config_fail(file, entry->line, error, "token: it has no place in this file; use token_file or RINGSIDE_TOKEN");
    else
        config_fail_on_key(file, entry, keys, error);
    return NULL;
}

static bool take_section(struct settings *settings, const struct config_section *section, struct error *error)
{
    for (size_t i = 0; i < section->entries.count; i++) {
        const struct config_entry *entry = &section->entries.items[i];
        const struct server_option *option = find_key(&settings->file, entry, error);
        if (!option)
            return false;
        struct setting *setting = &settings->given[option - server_option_table];
        if (setting->line && option->type != OPTION_LIST)
            return config_fail(&settings->file, entry->line, error, "%s: the key stands twice", entry->key);
        setting->line = setting->line ? setting->line : entry->line;
        add_text(setting, SOURCE_FILE, entry->value, strlen(entry->value));
    }
    return true;
}

static bool take_file(struct settings *settings, const char *path, struct error *error)
{
    bool valid = config_file_read(&settings->file, path, error);
    for (size_t i = 0; valid && i < settings->file.sections.count; i++) {
        const struct config_section *section = &settings->file.sections.items[i];
        AUTO_BUFFER unused = {0};
        valid = section->kind == SECTION_SERVER ? take_section(settings, section, error)
                                                : config_describe(&unused, &settings->file, section, error);
    }
    return valid;
}

/* Commas part the items of a list. An empty variable counts as none. */
static void take_variable(struct setting *setting, const struct server_option *option)
{
    for (const char *at = getenv(server_option_variable(option).text); at && *at; at += *at == ',') {
        at += strspn(at, BLANKS);
        size_t whole = strcspn(at, option->type == OPTION_LIST ? "," : ""), length = whole;
        while (length > 0 && strchr(BLANKS, at[length - 1]))
            length--;
        if (length > 0)
            add_text(setting, SOURCE_VARIABLE, at, length);
        at += whole;
    }
}

static bool parse_values(struct settings *settings, struct error *error)
{
    for (const struct server_option *option = server_option_table; option->name; option++) {
        if (!server_option_parse(option, &settings_of(settings, option)->texts, &settings->values, error)) {
            settings_locate(settings, error);
            return false;
        }
    }
    return true;
}

/* A mistake in the file is found also where a flag or a variable overrules it. */
struct settings *settings_read(const text_list *flags, const char *path, struct error *error)
{
    struct settings *settings = allocate_zeroed(sizeof *settings);
    bool valid = !path || (take_file(settings, path, error) && parse_values(settings, error));
    for (size_t i = 0; server_option_table[i].name; i++) {
        take_variable(&settings->given[i], &server_option_table[i]);
        for (size_t item = 0; item < flags[i].count; item++)
            add_text(&settings->given[i], SOURCE_FLAG, flags[i].items[item], strlen(flags[i].items[item]));
    }
    if (valid && parse_values(settings, error))
        return settings;
    settings_free(settings);
    return NULL;
}

void settings_free(struct settings *settings)
{
    if (!settings)
        return;
    for (size_t i = 0; i < COUNT_OF(settings->given); i++)
        clear_texts(&settings->given[i]);
    config_file_free(&settings->file);
    free(settings);
}

/* ---- Errors ---- */

/* How much of the text, such as "pyroscope: interval: …", names the option, such as "pyroscope-interval"; else 0. */
static size_t naming_length(const char *text, const char *name)
{
    const char *at = text;
    for (; *name; name++) {
        bool is_part = *name == '-' && strncmp(at, ": ", 2) == 0;
        if (!is_part && *at != *name)
            return 0;
        at += 1 + is_part;
    }
    at += at[0] == 's' && at[1] == ':'; /* the API's "labels" and "headers" */
    return *at == '-' ? 0 : (size_t)(at - text);
}

void settings_locate(const struct settings *settings, struct error *error)
{
    if (strncmp(error->detail, "--", 2) != 0)
        return;
    const struct server_option *best = NULL;
    size_t longest = 0;
    for (const struct server_option *option = server_option_table; option->name; option++) {
        size_t length = naming_length(error->detail + 2, option->name);
        best = length > longest ? option : best;
        longest = MAX(longest, length);
    }
    const struct setting *setting = best ? settings_of(settings, best) : NULL;
    AUTO_FREE char *rest = copy_string(error->detail + 2 + longest);
    if (setting && setting->source == SOURCE_FILE)
        config_fail(&settings->file, setting->line, error, "%s%s", server_option_key(best).text, rest);
    else if (setting && setting->source == SOURCE_VARIABLE)
        error_set(error, error->kind, "%s%s", server_option_variable(best).text, rest);
}

/* ---- Changes ---- */

bool settings_differ(const struct settings *one, const struct settings *other, const struct server_option *option)
{
    const void *a = server_option_member(option, &one->values), *b = server_option_member(option, &other->values);
    if (option->type == OPTION_TEXT) {
        const char *first = *(const char *const *)a, *second = *(const char *const *)b;
        return first && second ? strcmp(first, second) != 0 : first != second;
    }
    if (option->type != OPTION_LIST)
        return memcmp(a, b,
                      option->type == OPTION_SWITCH   ? sizeof(bool)
                      : option->type == OPTION_CHOICE ? sizeof(int)
                                                      : sizeof(uint64_t)) != 0;
    const text_list *first = a, *second = b;
    bool differ = first->count != second->count;
    for (size_t i = 0; !differ && i < first->count; i++)
        differ = strcmp(first->items[i], second->items[i]) != 0;
    return differ;
}

void settings_keep_fixed(struct settings *fresh, const struct settings *running, struct buffer *kept)
{
    bool tls_stays = !fresh->values.tls_cert == !running->values.tls_cert;
    for (const struct server_option *option = server_option_table; option->name; option++) {
        bool is_live = option->change == CHANGE_LIVE || (option->change == CHANGE_LIVE_UNDER_TLS && tls_stays);
        if (is_live || !settings_differ(fresh, running, option))
            continue;
        buffer_printf(kept, "%s%s", kept->length ? ", " : "", server_option_key(option).text);
        struct setting *setting = &fresh->given[option - server_option_table];
        const text_list *texts = &settings_of(running, option)->texts;
        clear_texts(setting);
        setting->source = SOURCE_DEFAULT; /* so that no error is laid to a line that now says something else */
        for (size_t i = 0; i < texts->count; i++)
            add_text(setting, SOURCE_DEFAULT, texts->items[i], strlen(texts->items[i]));
        server_option_parse(option, &setting->texts, &fresh->values, &(struct error){0});
    }
}

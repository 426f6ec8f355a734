#include "server/config/report.h"

#include "proto/utf8.h"
#include "server/config/sections.h"
#include "server/json/writer.h"

static const char *const source_names[] = {"default", "file", "variable", "flag"};

/* The report may end up in a log. */
static const char *shown(const struct server_option *option, const char *text)
{
    return text && option->is_secret ? "(given)" : text;
}

/* As it was written. To be freed; NULL if it has no value. */
static char *text_of(const struct settings *settings, const struct server_option *option)
{
    const text_list *texts = &settings_of(settings, option)->texts;
    if (option->type == OPTION_SWITCH)
        return copy_string(*(const bool *)server_option_member(option, &settings->values) ? "true" : "false");
    const char *text = shown(option, texts->count ? texts->items[texts->count - 1] : option->preset);
    return text ? copy_string(text) : option->find_default ? option->find_default() : NULL;
}

static void write_row(struct buffer *text, const char *key, const char *source, const char *value)
{
    buffer_printf(text, "%-22s %-9s ", key, source);
    buffer_end_at(text, utf8_copy_line(buffer_reserve(text, 3 * strlen(value)), value, strlen(value)));
    buffer_append_text(text, "\n");
}

static void write_line_row(struct buffer *text, const char *key, unsigned line, const char *value)
{
    AUTO_FREE char *source = format_string("line %u", line);
    write_row(text, key, source, value);
}

void settings_write_text(struct buffer *text, const struct settings *settings)
{
    write_row(text, "KEY", "SOURCE", "VALUE");
    for (const struct server_option *option = server_option_table; option->name; option++) {
        const struct setting *setting = settings_of(settings, option);
        AUTO_BUFFER list = {0};
        for (size_t i = 0; option->type == OPTION_LIST && i < setting->texts.count; i++)
            buffer_printf(&list, "%s%s", i ? ", " : "", shown(option, setting->texts.items[i]));
        AUTO_FREE char *last = text_of(settings, option);
        const char *value = list.length ? buffer_text(&list) : last ? last : "-";
        if (setting->source == SOURCE_FILE)
            write_line_row(text, server_option_key(option).text, setting->line, value);
        else
            write_row(text, server_option_key(option).text, source_names[setting->source], value);
    }
    for (size_t i = 0; i < settings->file.sections.count; i++) {
        const struct config_section *section = &settings->file.sections.items[i];
        if (section->kind != SECTION_SERVER)
            write_line_row(text, section->kind == SECTION_SESSION ? "[session]" : "[trigger]", section->line,
                           section->name);
    }
}

static void write_choice(struct buffer *json, const char *key, const char *choices, int index)
{
    while (index-- > 0)
        choices += strcspn(choices, " ") + 1;
    AUTO_FREE char *word = format_string("%.*s", (int)strcspn(choices, " "), choices);
    json_string(json, key, word);
}

static void write_value(struct buffer *json, const struct settings *settings, const struct server_option *option)
{
    const void *member = server_option_member(option, &settings->values);
    struct option_name key = server_option_key(option);
    const text_list *texts = &settings_of(settings, option)->texts;
    AUTO_FREE char *text = text_of(settings, option);
    switch (option->type) {
    case OPTION_TEXT:
        json_string(json, key.text, text);
        break;
    case OPTION_LIST:
        json_begin_array(json, key.text);
        for (size_t i = 0; i < texts->count; i++)
            json_string(json, NULL, shown(option, texts->items[i]));
        json_end_array(json);
        break;
    case OPTION_SWITCH:
        json_boolean(json, key.text, *(const bool *)member);
        break;
    case OPTION_CHOICE:
        write_choice(json, key.text, option->choices, *(const int *)member);
        break;
    case OPTION_DURATION:
        json_duration(json, key.text, *(const int64_t *)member);
        break;
    default:
        if (!text)
            json_null(json, key.text);
        else if (texts->count == 0 && option->find_default)
            json_raw(json, key.text, text);
        else
            json_unsigned(json, key.text, *(const uint64_t *)member);
    }
}

void settings_write_json(struct buffer *json, const struct settings *settings)
{
    json_begin_object(json, "server");
    for (const struct server_option *option = server_option_table; option->name; option++)
        write_value(json, settings, option);
    json_end_object(json);
    json_begin_object(json, "sources");
    for (const struct server_option *option = server_option_table; option->name; option++)
        json_string(json, server_option_key(option).text, source_names[settings_of(settings, option)->source]);
    json_end_object(json);
    const struct config_file *file = &settings->file;
    for (enum section_kind kind = SECTION_SESSION; kind <= SECTION_TRIGGER; kind++) {
        json_begin_array(json, kind == SECTION_SESSION ? "sessions" : "triggers");
        for (size_t i = 0; i < file->sections.count; i++)
            if (file->sections.items[i].kind == kind)
                config_describe(json, file, &file->sections.items[i], &(struct error){0});
        json_end_array(json);
    }
}

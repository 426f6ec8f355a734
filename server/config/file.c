/* Not inih, which tells of no empty section, cuts a filter at a quoted ";", and joins an indented key to the one above.
 */
#include "server/config/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/units.h"
#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/base/lines.h"
#include "server/base/parse.h"

bool config_fail(const struct config_file *file, unsigned line, struct error *error, const char *format, ...)
{
    char cause[sizeof error->detail];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return fail(error, ERROR_INVALID, "%s: line %u: %s", file->path, line, cause);
}

bool config_read_boolean(const char *text, bool *value)
{
    *value = is_word(text, "true") || is_word(text, "yes") || is_word(text, "on");
    return *value || is_word(text, "false") || is_word(text, "no") || is_word(text, "off");
}

static char *trim(char *text)
{
    while (lines_blank_at(text))
        text += lines_blank_at(text);
    char *end = text;
    for (char *at = text; *at; at += MAX(lines_blank_at(at), 1))
        end = lines_blank_at(at) ? end : at + 1;
    *end = '\0';
    return text;
}

/* The quote that closes the one at `quote`, or NULL. */
static char *closing_quote(char *quote)
{
    for (char *at = quote + 1; *at; at += 1 + (*at == '\\' && at[1]))
        if (*at == *quote)
            return at;
    return NULL;
}

/* A comment begins at the line's start or after a blank, and not between quotes. */
static void cut_comment(char *line)
{
    for (char *at = line; *at; at++) {
        if ((*at == '#' || *at == ';') && (at == line || lines_blank_at(at - 1))) {
            *at = '\0';
            return;
        }
        char *closing =
            (*at == '"' || *at == '\'') && (at == line || !isalnum((unsigned char)at[-1])) ? closing_quote(at) : NULL;
        at = closing ? closing : at;
    }
}

/* Nothing inside changes, so that a filter reads the same with quotes around it as without. */
static char *unquote(char *text)
{
    char *closing = *text == '"' || *text == '\'' ? closing_quote(text) : NULL;
    if (!closing || closing[1])
        return text;
    *closing = '\0';
    return text + 1;
}

static bool read_heading(struct config_file *file, unsigned line, char *text, struct error *error)
{
    static const char *const kinds[] = {"server", "session", "trigger"};
    char *end = text + strlen(text) - 1;
    if (*end != ']')
        return config_fail(file, line, error, "expected a \"]\" at the end of \"%.64s\"", text);
    *end = '\0';
    char *word = trim(text + 1), *name = word + strcspn(word, " \t");
    if (*name)
        *name++ = '\0';
    name = unquote(trim(name));
    int kind;
    if (!parse_choice("section", word, kinds, COUNT_OF(kinds), &kind, error))
        return config_fail(file, line, error, "%s", error->detail);
    if ((kind == SECTION_SERVER) != !name[0])
        return config_fail(file, line, error, "expected [%s%s]", kinds[kind], name[0] ? "" : " NAME");
    for (size_t i = 0; i < file->sections.count; i++) {
        const struct config_section *other = &file->sections.items[i];
        if ((int)other->kind == kind && strcasecmp(other->name, name) == 0)
            return config_fail(file, line, error, "this section stands on line %u already", other->line);
    }
    if (file->sections.count == LIMIT_CONFIG_SECTIONS)
        return config_fail(file, line, error, "a file has at most %d sections", LIMIT_CONFIG_SECTIONS);
    ARRAY_APPEND(&file->sections, ((struct config_section){line, (enum section_kind)kind, name, {0}}));
    return true;
}

/* A line that is not understood is not quoted: it may hold a password, or the file may be one of tokens. */
static bool read_entry(struct config_file *file, unsigned line, char *text, struct error *error)
{
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return config_fail(file, line, error, "expected KEY = VALUE or [SECTION]");
    *equals = '\0';
    char *key = trim(text), *value = unquote(trim(equals + 1));
    for (char *at = key; *at; at++)
        *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    if (file->sections.count == 0)
        return config_fail(file, line, error, "expected [server], [session NAME] or [trigger NAME] above this key");
    if (!value[0])
        return config_fail(file, line, error, "%.64s: give a value, or take the line out", key);
    struct config_section *section = &file->sections.items[file->sections.count - 1];
    if (section->entries.count == LIMIT_CONFIG_ENTRIES)
        return config_fail(file, line, error, "a section has at most %d keys", LIMIT_CONFIG_ENTRIES);
    ARRAY_APPEND(&section->entries, ((struct config_entry){line, key, value}));
    return true;
}

static bool is_utf8(const char *text)
{
    bool valid = true;
    for (const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text); at < end && valid;)
        at += *at < 0x80 ? 1 : utf8_sequence(at, (size_t)(end - at), &valid);
    return valid;
}

static bool read_lines(struct config_file *file, struct error *error)
{
    char *at = buffer_text(&file->text);
    const char *end = at + file->text.length;
    for (unsigned line = 1; at < end; line++) {
        const char *stop = at + strcspn(at, "\r\n");
        if (stop < end && !*stop)
            return config_fail(file, line, error, "it holds a NUL, as UTF-16 does; save the file as UTF-8");
        char *text = trim(lines_cut(&at));
        cut_comment(text);
        text = trim(text);
        if (!is_utf8(text))
            return config_fail(file, line, error, "it is not valid UTF-8; save the file as that");
        if (*text && !(*text == '[' ? read_heading : read_entry)(file, line, text, error))
            return false;
    }
    return true;
}

bool config_file_read(struct config_file *file, const char *path, struct error *error)
{
    *file = (struct config_file){.path = path};
    FILE *stream = fopen(path, "re");
    if (stream)
        file->text.length =
            fread(buffer_reserve(&file->text, LIMIT_CONFIG_BYTES + 1), 1, LIMIT_CONFIG_BYTES + 1, stream);
    bool was_read =
        (stream && !ferror(stream)) || fail(error, ERROR_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    if (stream)
        fclose(stream);
    if (file->text.length > LIMIT_CONFIG_BYTES)
        return fail(error, ERROR_INVALID, "%s: a config file has at most %zu KiB", path, LIMIT_CONFIG_BYTES / KIB);
    return was_read && read_lines(file, error);
}

void config_file_free(struct config_file *file)
{
    for (size_t i = 0; i < file->sections.count; i++)
        free(file->sections.items[i].entries.items);
    free(file->sections.items);
    buffer_free(&file->text);
}

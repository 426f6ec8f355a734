#include "server/http/tokens.h"

#include <nettle/base16.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <stdio.h>

#include "server/audit/audit.h"
#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/lines.h"
#include "server/base/watched_files.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._@-"
#define MAX_FILE_BYTES (LIMIT_TOKENS * 2 * (size_t)LIMIT_TOKEN_BYTES)

_Static_assert(TOKEN_COOKIE_LENGTH == 2 * SHA256_DIGEST_SIZE, "a cookie is a digest in hexadecimal");

typedef ARRAY_OF(struct token) token_list;

/* Its lines are "SECRET" or "SECRET NAME". Both point into the text. */
struct token_line {
    const char *secret;
    const char *name; /* or NULL */
    unsigned number;
};

struct token_text {
    struct buffer text;
    ARRAY_OF(struct token_line) lines;
};

static struct token fixed;
static struct {
    const char *path;
    token_list tokens;
} sources[TOKEN_ADMIN + 1];
static void (*on_change)(void);

const char *token_role_name(enum token_role role)
{
    return role == TOKEN_ADMIN ? "admin" : role == TOKEN_READ_ONLY ? "read_only" : NULL;
}

bool token_check(const char *source, const char *secret, struct error *error)
{
    size_t length = 0;
    while (secret[length] > ' ' && secret[length] <= '~')
        length++;
    return (length > 0 && length <= LIMIT_TOKEN_BYTES && !secret[length]) ||
           fail(error, ERROR_INVALID, "%s: a token is from 1 to %d ASCII characters, with no blanks", source,
                LIMIT_TOKEN_BYTES);
}

static struct token make_token(const char *secret, enum token_role role, const char *name)
{
    static const char purpose[] = "ringside cookie";
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof purpose, (const uint8_t *)purpose);
    sha256_update(&hash, strlen(secret), (const uint8_t *)secret);
    sha256_digest(&hash, sizeof digest, digest);

    struct token token = {.role = role};
    memcpy(&token.id, digest, sizeof token.id);
    token.id |= 1;
    base16_encode_update(token.cookie, sizeof digest, digest);
    snprintf(token.name, sizeof token.name, "%s", name);
    return token;
}

/* ---- Files ---- */

static void token_text_free(struct token_text *file)
{
    if (file->text.bytes)
        explicit_bzero(file->text.bytes, file->text.length);
    buffer_free(&file->text);
    free(file->lines.items);
}

static char *next_word(char **rest)
{
    *rest += *rest ? strspn(*rest, " ") : 0;
    return *rest && **rest ? strsep(rest, " ") : NULL;
}

/* An error never quotes the line. A token may begin with "#", so a comment's is followed by a blank. */
static bool parse_line(struct token_text *file, const char *path, char *text, unsigned number, struct error *error)
{
    for (char *at = text; *at; at++)
        memset(at, ' ', lines_blank_at(at));
    struct token_line line = {.secret = next_word(&text), .number = number};
    if (!line.secret || strcmp(line.secret, "#") == 0)
        return true;
    line.name = next_word(&text);
    AUTO_FREE char *place = format_string("%.300s:%u", path, number);
    if (line.secret[0] == '#' && line.name)
        return fail(error, ERROR_INVALID, "%s: put a blank after the # of a comment", place);
    if (!token_check(place, line.secret, error))
        return false;
    if (line.name &&
        (next_word(&text) || strlen(line.name) > LIMIT_TOKEN_NAME || line.name[strspn(line.name, NAME_CHARACTERS)]))
        return fail(error, ERROR_INVALID,
                    "%s: a line is a token, and then perhaps a name of at most %d letters, digits and ._@-", place,
                    LIMIT_TOKEN_NAME);
    ARRAY_APPEND(&file->lines, line);
    return file->lines.count <= LIMIT_TOKENS ||
           fail(error, ERROR_INVALID, "%s: a file holds at most %d tokens", place, LIMIT_TOKENS);
}

/* A user may have written the file, in any editor. */
static bool token_text_read(struct token_text *file, const char *path, struct error *error)
{
    if (!files_read_small(path, MAX_FILE_BYTES, &file->text, error))
        return false;
    char *rest = buffer_text(&file->text);
    if (strlen(rest) != file->text.length)
        return fail(error, ERROR_INVALID, "%.300s: it is not text in ASCII or UTF-8", path);
    for (unsigned number = 1; *rest; number++)
        if (!parse_line(file, path, lines_cut(&rest), number, error))
            return false;
    return true;
}

char *token_read_first(const char *path, struct error *error)
{
    CLEANUP(token_text_free) struct token_text file = {0};
    if (!token_text_read(&file, path, error))
        return NULL;
    if (file.lines.count == 0)
        error_set(error, ERROR_INVALID, "%.300s holds no token", path);
    return file.lines.count ? copy_string(file.lines.items[0].secret) : NULL;
}

/* A shell's `>` empties the file before the new token is there, and the old one must work until then. */
static bool load(enum token_role role, bool may_be_empty, struct error *error)
{
    CLEANUP(token_text_free) struct token_text file = {0};
    if (!token_text_read(&file, sources[role].path, error))
        return false;
    if (file.text.length == 0 && !may_be_empty)
        return fail(error, ERROR_INVALID, "%.300s is empty; to withdraw all its tokens, send SIGHUP",
                    sources[role].path);
    sources[role].tokens.count = 0;
    for (size_t i = 0; i < file.lines.count; i++) {
        const struct token_line *line = &file.lines.items[i];
        AUTO_FREE char *name = format_string("line %u", line->number);
        ARRAY_APPEND(&sources[role].tokens, make_token(line->secret, role, line->name ? line->name : name));
    }
    return true;
}

static void reload(enum token_role role, bool was_asked)
{
    struct error error;
    bool loaded = load(role, was_asked, &error);
    struct buffer json = {0};
    audit_begin(&json, "reloadTokens", loaded ? "done" : "failed");
    json_string(&json, "role", token_role_name(role));
    json_unsigned(&json, "count", sources[role].tokens.count);
    if (!loaded)
        json_string(&json, "detail", error.detail);
    audit_finish(&json);
}

static void on_admins_changed(void)
{
    reload(TOKEN_ADMIN, false);
    on_change();
}

static void on_readers_changed(void)
{
    reload(TOKEN_READ_ONLY, false);
    on_change();
}

void tokens_set_fixed(const char *secret, const char *name)
{
    fixed = secret ? make_token(secret, TOKEN_ADMIN, name) : (struct token){0};
}

bool tokens_check_file(const char *path, struct error *error)
{
    CLEANUP(token_text_free) struct token_text file = {0};
    return token_text_read(&file, path, error);
}

void tokens_watch(const char *admins, const char *readers, void (*changed)(void))
{
    on_change = changed;
    sources[TOKEN_ADMIN].path = admins;
    sources[TOKEN_READ_ONLY].path = readers;
    watched_files_set(on_admins_changed, &admins, 1);
    watched_files_set(on_readers_changed, &readers, 1);
}

bool tokens_load(struct error *error)
{
    for (enum token_role role = TOKEN_READ_ONLY; role <= TOKEN_ADMIN; role++)
        if (sources[role].path && !load(role, true, error))
            return false;
    return true;
}

/* A token may have moved from one file to the other, so nobody is cut off until both are read. */
void tokens_reload(void)
{
    for (enum token_role role = TOKEN_READ_ONLY; role <= TOKEN_ADMIN; role++) {
        if (sources[role].path)
            reload(role, true);
        else
            sources[role].tokens.count = 0;
    }
    on_change();
}

/* ---- Finding one ---- */

/* It looks at every token. One that has both roles gets the lesser, which is the safer reading of a mistake. */
static struct token find(const char cookie[TOKEN_COOKIE_LENGTH])
{
    const struct token *found = memeql_sec(cookie, fixed.cookie, TOKEN_COOKIE_LENGTH) ? &fixed : NULL;
    for (int role = TOKEN_ADMIN; role > TOKEN_NONE; role--) {
        const token_list *list = &sources[role].tokens;
        for (size_t i = 0; i < list->count; i++)
            found = memeql_sec(cookie, list->items[i].cookie, TOKEN_COOKIE_LENGTH) ? &list->items[i] : found;
    }
    return found ? *found : (struct token){0};
}

struct token token_by_cookie(const char *cookie)
{
    if (!cookie || strlen(cookie) != TOKEN_COOKIE_LENGTH)
        return (struct token){0};
    /* A client may have a new token before the loop has seen its file change. */
    if (find(cookie).role == TOKEN_NONE)
        watched_files_poll();
    return find(cookie);
}

struct token token_by_secret(const char *secret)
{
    return secret ? token_by_cookie(make_token(secret, TOKEN_NONE, "").cookie) : (struct token){0};
}

enum token_role token_present_role(const struct token *token)
{
    return token->id ? find(token->cookie).role : token->role;
}

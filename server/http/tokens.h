/* The tokens that the server accepts. It keeps only their digests. For the loop's thread. */
#ifndef SERVER_HTTP_TOKENS_H
#define SERVER_HTTP_TOKENS_H

#include "server/base/error.h"
#include "server/base/limits.h"

#define TOKEN_COOKIE_LENGTH 64

enum token_role {
    TOKEN_NONE,
    TOKEN_READ_ONLY,
    TOKEN_ADMIN,
};

struct token {
    enum token_role role;
    uint64_t id; /* the same for the same secret; 0 only where no token is asked for */
    char name[LIMIT_TOKEN_NAME + 1];
    char cookie[TOKEN_COOKIE_LENGTH + 1]; /* stands for the secret, which cannot be worked out from it */
};

const char *token_role_name(enum token_role role);

/* Whether it can travel in a header. `source` says where it came from. */
bool token_check(const char *source, const char *secret, struct error *error);

/* The first token in a file of tokens, to be freed, or NULL. The error is ERROR_NOT_FOUND if there is no such file. */
char *token_read_first(const char *path, struct error *error);

bool tokens_check_file(const char *path, struct error *error);

/* An admin's token that is in no file, or NULL for none. */
void tokens_set_fixed(const char *secret, const char *name);

/* Names the files, and keeps the paths, which may be NULL. A change to one is loaded, and then `changed` is called. */
void tokens_watch(const char *admins, const char *readers, void (*changed)(void));

/* Reading them at the start, and again. Then a file that cannot be read keeps its tokens, and the audit trail tells. */
bool tokens_load(struct error *error);
void tokens_reload(void);

/* Their role is TOKEN_NONE if there is no such token. The time that they take tells nothing about any secret. */
struct token token_by_secret(const char *secret);
struct token token_by_cookie(const char *cookie);

/* The role that a token which was found earlier has now. */
enum token_role token_present_role(const struct token *token);

#endif

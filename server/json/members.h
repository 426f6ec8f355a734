/*
 * Reading the members of a request's objects. `within` is the path of the object, such as "providers[0]", or NULL for
 * the body. Each leaves its result as it is if `value` is NULL. Numbers may be strings, as in a URL or a config file.
 */
#ifndef SERVER_JSON_MEMBERS_H
#define SERVER_JSON_MEMBERS_H

#include "server/json/reader.h"

/* What errors call a member. */
struct json_path {
    char text[96];
};

struct json_path json_path_of(const char *within, const char *key);

/* Puts `within` before the path that an error begins with. Always false. */
bool json_fail_within(const char *within, struct error *error);

/* The results belong to `value`. */
bool json_read_text(const char *within, const cJSON *value, const char **text, struct error *error);
bool json_read_name(const char *within, const cJSON *value, const char **name, struct error *error);

bool json_read_choice(const char *within, const cJSON *value, const char *const *words, size_t count, int *index,
                      struct error *error);

bool json_read_boolean(const char *within, const cJSON *value, bool *truth, struct error *error);

/* `range` says the bounds in words, such as "of at most 1s". */
bool json_read_duration(const char *within, const cJSON *value, int64_t least, int64_t most, const char *range,
                        int64_t *duration, struct error *error);
bool json_read_real(const char *within, const cJSON *value, double least, double most, const char *range, double *real,
                    struct error *error);

#endif

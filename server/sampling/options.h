/* How to sample, as requests and sessions say it. Any thread. */
#ifndef SERVER_SAMPLING_OPTIONS_H
#define SERVER_SAMPLING_OPTIONS_H

#include "server/json/reader.h"
#include "server/sampling/sampler.h"

/* Not 100, which would keep in step with timers. */
#define DEFAULT_FREQUENCY 99

struct profile_options {
    uint32_t frequency; /* 0: no sampling */
    int mode;           /* enum sampler_mode */
};

extern const char *const profile_mode_names[SAMPLER_WALL + 1];

/* Either text may be NULL. `prefix` goes before their names in an error, as in "--". */
bool profile_options_from_text(struct profile_options *options, const char *prefix, const char *frequency,
                               const char *mode, struct error *error);

/* From the members "frequency" and "mode" of an object, which may have others. `within` is its path, or NULL. */
bool profile_options_from_members(struct profile_options *options, const char *within, const cJSON *object,
                                  struct error *error);

/* A session's "profile": an object of those two, true for the defaults, or false or NULL for none. */
bool profile_options_parse(struct profile_options *options, const cJSON *value, struct error *error);

void profile_options_write_members(struct buffer *json, const struct profile_options *options);

/* As the member "profile". */
void profile_options_write(struct buffer *json, const struct profile_options *options);

#endif

/* The hottest methods of a profile, live or saved, and their JSON. Any thread. */
#ifndef SERVER_PGO_REPORT_H
#define SERVER_PGO_REPORT_H

#include "proto/pgo/profile.h"
#include "server/base/buffer.h"
#include "server/base/error.h"

struct pgo_choice {
    const char *method; /* an id, a name, or a name with `*` and `?`; NULL: all */
    size_t limit;
    bool by_name_only; /* for saved methods, which have no ids */
};

struct pgo_report {
    struct pgo_profile profile;
    uint64_t total_methods; /* that match, whatever the limit */
    uint64_t refused;
    const char *fault; /* why methods may be missing, or NULL */
    bool is_saved;     /* so it has no ids and no handles */
};

/* Both texts may be NULL. The choice points to `method`. */
bool pgo_choice_parse(struct pgo_choice *choice, const char *method, const char *limit, struct error *error);
bool pgo_choice_takes(const struct pgo_choice *choice, const struct pgo_method *method);

/* Keeps the hottest of the chosen methods, in order. Returns how many there were to choose from. */
size_t pgo_keep_hottest(struct pgo_profile *profile, const struct pgo_choice *choice);

/* False: it would be too large. */
bool pgo_report_write(struct buffer *json, const struct pgo_report *report, struct error *error);

#endif

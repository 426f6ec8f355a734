/* The forms in which a profile leaves the server. Any thread. */
#ifndef SERVER_PROFILES_FORMATS_FORMAT_H
#define SERVER_PROFILES_FORMATS_FORMAT_H

#include "server/profiles/formats/summary.h"

struct profile_export {
    const struct profile *profile;
    const struct profile_summary *summary;
    bool by_thread;
};

/* False if it would take more than LIMIT_PROFILE_REPLY_BYTES. */
typedef bool profile_writer(struct buffer *out, const struct profile_export *export);

profile_writer profile_write_pprof, profile_write_speedscope, profile_write_folded, profile_write_json;

struct profile_format {
    const char *name;
    const char *media_type;
    const char *extension;
    profile_writer *write;
    bool by_thread; /* unless the user says otherwise */
};

/* For NULL, pprof. NULL on error. */
const struct profile_format *profile_format_parse(const char *field, const char *text, struct error *error);

/* The one whose extension the name of a file ends in, or NULL. */
const struct profile_format *profile_format_of_file(const char *path);

/*
 * One of several pprof files that together are the profile. It begins after `*done` stacks, ends at about `max_bytes`
 * before compression or with `max_stacks`, and adds to `*done`.
 */
void profile_write_pprof_part(struct buffer *out, const struct profile_export *export, uint32_t *done,
                              uint32_t max_stacks, size_t max_bytes);

#endif

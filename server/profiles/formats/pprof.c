/*
 * pprof's profile.proto, gzipped. Parca wants the ids of each list to count from 1, so all are numbered as they are
 * first used. Fields of a message may come in any order, and each is written when it is first needed.
 */
#include <inttypes.h>

#include "server/base/gzip.h"
#include "server/base/limits.h"
#include "server/base/protobuf.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/formats/view.h"

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING,
       PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_COMMENT };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINED };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

/* Stands for the location of the mark on a truncated stack. */
#define TRUNCATED_LOCATION 0

struct pprof {
    const struct profile_export *export;
    const struct stack_table *table;
    /* Writing a sample may need a location, and that a function, and that a string; so each has its own bytes. */
    struct buffer samples, locations, tables, strings;
    struct intern_set string_ids, mapping_ids, location_ids, function_ids;
};

/* Whether the key is new. */
static bool take_id(struct intern_set *ids, const void *key, size_t size, uint32_t *id)
{
    uint32_t count = intern_set_count(ids);
    *id = intern_set_add(ids, key, size);
    return *id > count;
}

static uint32_t string_id(struct pprof *pprof, const char *text)
{
    uint32_t id = 0;
    if (text && text[0] && take_id(&pprof->string_ids, text, strlen(text), &id))
        protobuf_string(&pprof->strings, PROFILE_STRING, text);
    return id;
}

/* Every mapping claims to have its names, or pprof would go looking for the file, and then ask the server. */
static uint32_t mapping_id(struct pprof *pprof, uint32_t number)
{
    uint32_t id;
    if (!take_id(&pprof->mapping_ids, &number, sizeof number, &id))
        return id;
    struct stack_mapping mapping =
        number ? *stack_table_mapping(pprof->table, number) : (struct stack_mapping){.end = UINT64_MAX};
    struct buffer *out = &pprof->tables;
    size_t start = protobuf_begin(out, PROFILE_MAPPING);
    protobuf_varint(out, MAPPING_ID, id);
    protobuf_varint(out, MAPPING_START, mapping.start);
    protobuf_varint(out, MAPPING_LIMIT, mapping.end);
    protobuf_varint(out, MAPPING_OFFSET, mapping.file_offset);
    protobuf_varint(out, MAPPING_FILE,
                    string_id(pprof, number ? stack_table_string(pprof->table, mapping.path) : "[other]"));
    protobuf_varint(out, MAPPING_BUILD_ID, string_id(pprof, stack_table_string(pprof->table, mapping.build_id)));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
        protobuf_varint(out, field, true);
    protobuf_end(out, start);
    return id;
}

/* With no system name, pprof leaves the name as it is, and does not cut "<anonymous>" down to nothing. */
static uint32_t function_id(struct pprof *pprof, const char *name, const char *file)
{
    uint32_t id, key[] = {string_id(pprof, name), string_id(pprof, file)};
    if (!take_id(&pprof->function_ids, key, sizeof key, &id))
        return id;
    size_t start = protobuf_begin(&pprof->tables, PROFILE_FUNCTION);
    protobuf_varint(&pprof->tables, FUNCTION_ID, id);
    protobuf_varint(&pprof->tables, FUNCTION_NAME, key[0]);
    protobuf_varint(&pprof->tables, FUNCTION_FILE, key[1]);
    protobuf_end(&pprof->tables, start);
    return id;
}

static void put_line(struct pprof *pprof, const struct stack_frame *frame)
{
    AUTO_BUFFER title = {0};
    if (!frame->name)
        frame_write_title(&title, frame);
    size_t start = protobuf_begin(&pprof->locations, LOCATION_LINE);
    protobuf_varint(&pprof->locations, LINE_FUNCTION,
                    function_id(pprof, frame->name ? frame->name : buffer_text(&title), frame->file));
    protobuf_varint(&pprof->locations, LINE_NUMBER, frame->line);
    protobuf_end(&pprof->locations, start);
}

static uint32_t location_id(struct pprof *pprof, uint32_t number)
{
    uint32_t id;
    if (!take_id(&pprof->location_ids, &number, sizeof number, &id))
        return id;
    const struct stack_location *location = number ? stack_table_location(pprof->table, number) : NULL;
    size_t start = protobuf_begin(&pprof->locations, PROFILE_LOCATION);
    protobuf_varint(&pprof->locations, LOCATION_ID, id);
    protobuf_varint(&pprof->locations, LOCATION_MAPPING, mapping_id(pprof, location ? location->mapping : 0));
    protobuf_varint(&pprof->locations, LOCATION_ADDRESS, location ? location->address : 0);
    if (!location)
        put_line(pprof, &(struct stack_frame){.name = TRUNCATED_NAME});
    for (size_t line = 0; location && line < location->line_count; line++) {
        struct stack_frame frame = stack_frame_of(pprof->table, location, line);
        put_line(pprof, &frame);
    }
    protobuf_end(&pprof->locations, start);
    return id;
}

static void put_label(struct pprof *pprof, const char *key, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    size_t start = protobuf_begin(&pprof->samples, SAMPLE_LABEL);
    protobuf_varint(&pprof->samples, LABEL_KEY, string_id(pprof, key));
    protobuf_varint(&pprof->samples, field, value);
    protobuf_end(&pprof->samples, start);
}

static void put_labels(struct pprof *pprof, const struct profile_thread *thread, const struct stack_location *leaf)
{
    struct thread_name name = origin_thread_name(thread->origin, (uint32_t)thread->tid);
    put_label(pprof, "thread_name", LABEL_TEXT, string_id(pprof, name.text));
    put_label(pprof, "tid", LABEL_NUMBER, thread->tid);
    if (pprof->export->profile->origins.count > 1) {
        put_label(pprof, "process_name", LABEL_TEXT, string_id(pprof, thread->origin->name));
        put_label(pprof, "pid", LABEL_NUMBER, thread->origin->pid);
    }
    if (leaf) {
        put_label(pprof, "kind", LABEL_TEXT, string_id(pprof, stack_location_kind(leaf)));
        put_label(pprof, "tier", LABEL_TEXT, string_id(pprof, stack_table_string(pprof->table, leaf->tier)));
    }
}

static void put_sample(struct pprof *pprof, uint32_t number)
{
    const struct profile *profile = pprof->export->profile;
    const struct profile_stack *stack = intern_set_key(&profile->stacks, number);
    const struct profile_totals *totals = intern_set_value(&profile->stacks, number);
    uint32_t locations[LIMIT_STACK_FRAMES];
    struct stack_path path = stack_table_path(pprof->table, stack->node, locations);
    struct buffer *out = &pprof->samples;

    size_t sample = protobuf_begin(out, PROFILE_SAMPLE), list = protobuf_begin(out, SAMPLE_LOCATION);
    for (size_t i = 0; i < path.count; i++)
        protobuf_packed(out, location_id(pprof, locations[i]));
    if (path.truncated)
        protobuf_packed(out, location_id(pprof, TRUNCATED_LOCATION));
    protobuf_end(out, list);
    list = protobuf_begin(out, SAMPLE_VALUE);
    protobuf_packed(out, profile_periods(profile, totals->weight));
    protobuf_packed(out, totals->weight);
    protobuf_end(out, list);
    if (pprof->export->by_thread)
        put_labels(pprof, intern_set_key(&profile->threads, stack->thread),
                   path.count ? stack_table_location(pprof->table, locations[0]) : NULL);
    protobuf_end(out, sample);
}

static void put_value_type(struct pprof *pprof, unsigned field, const char *type, const char *unit)
{
    size_t start = protobuf_begin(&pprof->samples, field);
    protobuf_varint(&pprof->samples, VALUE_TYPE, string_id(pprof, type));
    protobuf_varint(&pprof->samples, VALUE_UNIT, string_id(pprof, unit));
    protobuf_end(&pprof->samples, start);
}

static void put_comment(struct pprof *pprof, const char *text)
{
    protobuf_varint(&pprof->samples, PROFILE_COMMENT, string_id(pprof, text));
}

/* The types are those of Go's own profiles, by which Parca and Pyroscope know a CPU profile. */
static void put_head(struct pprof *pprof)
{
    const struct profile *profile = pprof->export->profile;
    const struct profile_summary *summary = pprof->export->summary;
    const char *mode = profile_mode_names[profile->options.mode];
    protobuf_string(&pprof->strings, PROFILE_STRING, "");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, mode, "nanoseconds");
    put_value_type(pprof, PROFILE_PERIOD_TYPE, mode, "nanoseconds");
    protobuf_varint(&pprof->samples, PROFILE_PERIOD, profile_period(profile));
    protobuf_varint(&pprof->samples, PROFILE_TIME, (uint64_t)profile->from);
    protobuf_varint(&pprof->samples, PROFILE_DURATION, (uint64_t)profile->to - (uint64_t)profile->from);

    AUTO_BUFFER line = {0};
    summary_write_line(&line, profile, summary);
    put_comment(pprof, buffer_text(&line));
    for (size_t i = 0; i < profile->warnings.count; i++)
        put_comment(pprof, profile->warnings.items[i]);
    /* pprof prints a comment above each report, unless it begins with a '#'. */
    for (const struct unresolved_region *at = summary->regions; at < summary->regions + summary->region_count; at++) {
        line.length = 0;
        buffer_printf(&line, "# unresolved: %" PRIu64 " samples at 0x%" PRIx64 "+0x%" PRIx64 " in %s", at->samples,
                      at->start, at->size, at->module ? at->module : "no known code");
        put_comment(pprof, buffer_text(&line));
    }
}

/* pprof takes the first mapping for the program. That is the lowest file, wherever the libraries were put. */
static void put_first_mapping(struct pprof *pprof)
{
    uint32_t lowest = 0;
    for (uint32_t number = 1; number <= intern_set_count(&pprof->table->mappings); number++) {
        const struct stack_mapping *mapping = stack_table_mapping(pprof->table, number);
        const char *path = stack_table_string(pprof->table, mapping->path);
        if (path && path[0] == '/' && (!lowest || mapping->start < stack_table_mapping(pprof->table, lowest)->start))
            lowest = number;
    }
    mapping_id(pprof, lowest);
}

void profile_write_pprof_part(struct buffer *out, const struct profile_export *export, uint32_t *done,
                              uint32_t max_stacks, size_t max_bytes)
{
    struct pprof pprof = {export, .table = export->profile->table};
    struct buffer *parts[] = {&pprof.locations, &pprof.tables, &pprof.strings};
    put_head(&pprof);
    put_first_mapping(&pprof);
    for (uint32_t count = 0; count < max_stacks && *done < intern_set_count(&export->profile->stacks); count++) {
        put_sample(&pprof, ++*done);
        if (pprof.samples.length + pprof.locations.length + pprof.tables.length + pprof.strings.length > max_bytes)
            break;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append(&pprof.samples, buffer_text(parts[i]), parts[i]->length);
        buffer_free(parts[i]);
    }
    gzip_append(out, pprof.samples.bytes, pprof.samples.length);
    buffer_free(&pprof.samples);
    intern_set_clear(&pprof.string_ids);
    intern_set_clear(&pprof.mapping_ids);
    intern_set_clear(&pprof.location_ids);
    intern_set_clear(&pprof.function_ids);
}

bool profile_write_pprof(struct buffer *out, const struct profile_export *export)
{
    uint32_t done = 0;
    profile_write_pprof_part(out, export, &done, UINT32_MAX, LIMIT_PROFILE_REPLY_BYTES);
    return done == intern_set_count(&export->profile->stacks);
}

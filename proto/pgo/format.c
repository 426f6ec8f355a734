#include "proto/pgo/format.h"

#include <errno.h>

#include "proto/bytes.h"
#include "proto/crc32.h"

static const char magic[8] = "RINGPGO\n";

#define HEADER_BYTES 32
#define METHOD_BYTES 16
#define ENTRY_BYTES 16
#define SAMPLE_BYTES 16
#define CHECKSUM_BYTES 4

/* Sorted and distinct. In the file, name n is `texts[n - 1]`, and 0 is none. */
struct names {
    const char **texts;
    size_t count;
};

/* ---- Writing ---- */

static int by_text(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static void note_name(enum pgo_subject subject, struct pgo_sample *sample, void *context)
{
    (void)subject;
    struct names *names = context;
    if (sample->name && names->texts)
        names->texts[names->count] = sample->name;
    names->count += sample->name != NULL;
}

/* With no `texts`, it only counts. */
static void note_names(struct pgo_profile *profile, struct names *names)
{
    names->count = 0;
    for (size_t i = 0; i < profile->count; i++) {
        note_name(PGO_METHODS, &(struct pgo_sample){.name = profile->methods[i].name}, names);
        pgo_method_visit_handles(&profile->methods[i], note_name, names);
    }
}

static void sort_names(struct names *names)
{
    qsort(names->texts, names->count, sizeof *names->texts, by_text);
    size_t distinct = 0;
    for (size_t i = 0; i < names->count; i++)
        if (distinct == 0 || strcmp(names->texts[distinct - 1], names->texts[i]) != 0)
            names->texts[distinct++] = names->texts[i];
    names->count = distinct;
}

static uint64_t number_of(const struct names *names, const char *name)
{
    const char **found = name ? bsearch(&name, names->texts, names->count, sizeof name, by_text) : NULL;
    return found ? (uint64_t)(found - names->texts) + 1 : 0;
}

static size_t encoded_size(const struct pgo_profile *profile, const struct names *names)
{
    size_t size = HEADER_BYTES + CHECKSUM_BYTES;
    for (size_t i = 0; i < names->count; i++)
        size += strlen(names->texts[i]) + 1;
    for (size_t i = 0; i < profile->count; i++) {
        const struct pgo_method *method = &profile->methods[i];
        size += METHOD_BYTES + method->entries * ENTRY_BYTES;
        for (size_t entry = 0; entry < method->entries; entry++) {
            size_t count = method->data[entry].count;
            size += pgo_holds_samples(method->schema[entry].kind) ? 4 + count * SAMPLE_BYTES : count * 8;
        }
    }
    return size;
}

static uint8_t *put_data(uint8_t *at, uint32_t kind, const struct pgo_data *data, const struct names *names)
{
    if (!pgo_holds_samples(kind))
        return data->count ? put_bytes(at, data->counters, data->count * 8) : at;
    at = put_number(at, data->count, 4);
    for (size_t i = 0; i < data->count; i++) {
        const struct pgo_sample *sample = &data->samples[i];
        at = put_number(at, pgo_subject_of(kind) == PGO_VALUES ? sample->value : number_of(names, sample->name), 8);
        at = put_number(at, sample->weight, 8);
    }
    return at;
}

static uint8_t *put_method(uint8_t *at, const struct pgo_method *method, const struct names *names)
{
    at = put_number(at, number_of(names, method->name), 4);
    at = put_number(at, method->entries, 4);
    at = put_number(at, method->code_hash, 8);
    for (size_t i = 0; i < method->entries; i++)
        at = put_bytes(at, &method->schema[i], ENTRY_BYTES);
    for (size_t i = 0; i < method->entries; i++)
        at = put_data(at, method->schema[i].kind, &method->data[i], names);
    return at;
}

static ssize_t encode(const struct pgo_profile *profile, const struct names *names, uint8_t **bytes)
{
    size_t size = encoded_size(profile, names);
    if (size > PGO_FILE_MAX_BYTES)
        return -EFBIG;
    uint8_t *at = *bytes = malloc(size);
    if (!at)
        return -ENOMEM;

    at = put_bytes(at, magic, sizeof magic);
    at = put_number(at, PGO_FORMAT_VERSION, 4);
    at = put_number(at, size, 4);
    at = put_number(at, profile->runs, 8);
    at = put_number(at, names->count, 4);
    at = put_number(at, profile->count, 4);
    for (size_t i = 0; i < names->count; i++)
        at = put_string(at, names->texts[i]);
    for (size_t i = 0; i < profile->count; i++)
        at = put_method(at, &profile->methods[i], names);
    put_number(at, crc32_of(*bytes, size - CHECKSUM_BYTES), CHECKSUM_BYTES);
    return (ssize_t)size;
}

ssize_t pgo_encode(struct pgo_profile *profile, uint8_t **bytes)
{
    struct names names = {0};
    if (!pgo_profile_merge(profile))
        return -ENOMEM;
    note_names(profile, &names);
    names.texts = calloc(MAX(names.count, 1), sizeof *names.texts);
    if (!names.texts)
        return -ENOMEM;
    note_names(profile, &names);
    sort_names(&names);
    ssize_t size = encode(profile, &names, bytes);
    free(names.texts);
    return size;
}

/* ---- Reading. No count is believed beyond the bytes that are left, so memory stays in proportion to the file. ---- */

static size_t read_count(struct byte_reader *reader, size_t least_bytes_each)
{
    size_t count = read_number(reader, 4);
    reader->failed |= count > reader->left / least_bytes_each;
    return reader->failed ? 0 : count;
}

static const char *read_name(struct byte_reader *reader, size_t size, const struct names *names)
{
    uint64_t number = read_number(reader, size);
    reader->failed |= number > names->count;
    return number == 0 || reader->failed ? NULL : names->texts[number - 1];
}

static bool read_data(struct byte_reader *reader, uint32_t kind, struct pgo_data *data, const struct names *names)
{
    for (size_t i = 0; i < data->count; i++)
        data->counters[i] = read_number(reader, 8);
    size_t count = pgo_holds_samples(kind) ? read_count(reader, SAMPLE_BYTES) : 0;
    if (count == 0)
        return true;
    data->samples = calloc(count, sizeof *data->samples);
    for (; data->samples && data->count < count; data->count++) {
        struct pgo_sample *sample = &data->samples[data->count];
        if (pgo_subject_of(kind) == PGO_VALUES)
            sample->value = read_number(reader, 8);
        else
            sample->name = read_name(reader, 8, names);
        sample->weight = read_number(reader, 8);
    }
    return data->samples != NULL;
}

/* Returns whether it is valid, and its counters fit in what is left. */
static bool read_schema(struct byte_reader *reader, struct ringside_pgo_entry *schema, size_t entries)
{
    size_t counters = 0;
    for (size_t i = 0; i < entries; i++) {
        const void *stored = read_bytes(reader, ENTRY_BYTES);
        if (!stored)
            return false;
        memcpy(&schema[i], stored, ENTRY_BYTES);
        counters += pgo_holds_counters(schema[i].kind) ? schema[i].count : 0;
    }
    return counters <= reader->left / 8 && pgo_schema_lay_out(schema, entries) >= 0;
}

static int read_method(struct byte_reader *reader, struct pgo_profile *profile, const struct names *names)
{
    struct pgo_method like = {.name = read_name(reader, 4, names)};
    like.entries = read_count(reader, ENTRY_BYTES);
    like.code_hash = read_number(reader, 8);
    like.schema = calloc(MAX(like.entries, 1), sizeof *like.schema);
    if (!like.schema)
        return -ENOMEM;
    bool is_valid = like.name && read_schema(reader, like.schema, like.entries);
    struct pgo_method *method = is_valid ? pgo_profile_append(profile, &like) : NULL;
    free(like.schema);
    for (size_t i = 0; method && i < method->entries; i++)
        if (!read_data(reader, method->schema[i].kind, &method->data[i], names))
            return -ENOMEM;
    return method ? 0 : is_valid ? -ENOMEM : -EBADMSG;
}

static int read_contents(struct byte_reader *reader, struct pgo_profile *profile)
{
    profile->runs = read_number(reader, 8);
    struct names names = {.count = read_count(reader, 1)};
    size_t methods = read_count(reader, METHOD_BYTES);
    names.texts = calloc(MAX(names.count, 1), sizeof *names.texts);
    if (!names.texts)
        return -ENOMEM;
    for (size_t i = 0; i < names.count; i++)
        names.texts[i] = read_string(reader, RINGSIDE_MAX_CODE_NAME);
    int error = 0;
    for (size_t i = 0; !error && i < methods; i++)
        error = read_method(reader, profile, &names);
    free(names.texts);
    return error ? error : reader->failed || reader->left > 0 ? -EBADMSG : 0;
}

static int refuse(const char **reason, int error, const char *text)
{
    *reason = text;
    return error;
}

int pgo_decode(struct pgo_profile *profile, const void *bytes, size_t size, const char **reason)
{
    struct byte_reader reader = byte_reader_of(bytes, size);
    const void *start = read_bytes(&reader, sizeof magic);
    if (!start || memcmp(start, magic, sizeof magic) != 0)
        return refuse(reason, -EBADMSG, "it is not a PGO profile");
    if (read_number(&reader, 4) > PGO_FORMAT_VERSION)
        return refuse(reason, -ENOTSUP, "it is of a later version of the format");
    uint64_t stated_size = read_number(&reader, 4);
    if (size < MAX(stated_size, HEADER_BYTES + CHECKSUM_BYTES))
        return refuse(reason, -EBADMSG, "it is cut short");
    reader.left -= CHECKSUM_BYTES;
    struct byte_reader checksum = byte_reader_of(reader.at + reader.left, CHECKSUM_BYTES);
    if (size != stated_size || read_number(&checksum, CHECKSUM_BYTES) != crc32_of(bytes, size - CHECKSUM_BYTES))
        return refuse(reason, -EBADMSG, "it is damaged: its checksum is wrong");
    int error = read_contents(&reader, profile);
    return error == -EBADMSG ? refuse(reason, error, "it is damaged: its contents break the format") : error;
}

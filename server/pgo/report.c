#include "server/pgo/report.h"

#include "proto/rule.h"
#include "server/base/allocate.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/values.h"
#include "server/json/writer.h"

#define DEFAULT_METHODS 100

/* ---- Choosing ---- */

bool pgo_choice_parse(struct pgo_choice *choice, const char *method, const char *limit, struct error *error)
{
    uint64_t count = DEFAULT_METHODS;
    if (method && strlen(method) > RINGSIDE_MAX_CODE_NAME)
        return fail(error, ERROR_INVALID, "method: a name has at most %d bytes", RINGSIDE_MAX_CODE_NAME);
    if (limit && !parse_count("limit", limit, 1, LIMIT_PGO_METHODS, &count, error))
        return false;
    *choice = (struct pgo_choice){.method = method && method[0] ? method : NULL, .limit = count};
    return true;
}

bool pgo_choice_takes(const struct pgo_choice *choice, const struct pgo_method *method)
{
    uint64_t id;
    return !choice->method || (!choice->by_name_only && parse_unsigned(choice->method, &id) && id == method->id) ||
           strcmp(choice->method, method->name) == 0 || glob_matches(choice->method, method->name);
}

struct ranked {
    uint64_t weight;
    size_t place;
    struct pgo_method method;
};

static int hottest_first(const void *one_item, const void *other_item)
{
    const struct ranked *one = one_item, *other = other_item;
    if (one->weight != other->weight)
        return one->weight > other->weight ? -1 : 1;
    return one->place < other->place ? -1 : 1;
}

size_t pgo_keep_hottest(struct pgo_profile *profile, const struct pgo_choice *choice)
{
    AUTO_FREE struct ranked *ranks = allocate(MAX(profile->count, 1) * sizeof *ranks);
    size_t chosen = 0;
    for (size_t i = 0; i < profile->count; i++) {
        if (pgo_choice_takes(choice, &profile->methods[i]))
            ranks[chosen++] = (struct ranked){pgo_method_weight(&profile->methods[i]), i, profile->methods[i]};
        else
            pgo_method_free(&profile->methods[i]);
    }
    qsort(ranks, chosen, sizeof *ranks, hottest_first);
    profile->count = MIN(chosen, choice->limit);
    for (size_t i = 0; i < chosen; i++) {
        if (i < profile->count)
            profile->methods[i] = ranks[i].method;
        else
            pgo_method_free(&ranks[i].method);
    }
    return chosen;
}

/* ---- JSON ---- */

static bool has_room(const struct buffer *json)
{
    return json->length <= LIMIT_PGO_REPLY_BYTES;
}

static void write_site(struct buffer *json, const char *key, int32_t site)
{
    char text[JSON_SCALAR_ROOM];
    *json_put_signed(text, site) = '\0';
    json_raw(json, key, text);
}

static void write_counters(struct buffer *json, const char *key, const struct pgo_method *method, enum pgo_role role)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < method->entries; i++) {
        const struct ringside_pgo_entry *entry = &method->schema[i];
        for (size_t index = 0; pgo_role_of(entry->kind) == role && index < entry->count && has_room(json); index++) {
            json_begin_object(json, NULL);
            write_site(json, "site", entry->site);
            if (role == PGO_EDGE)
                write_site(json, "target", (int32_t)entry->other);
            if (entry->count > 1)
                json_unsigned(json, "index", index);
            json_unsigned(json, "count", method->data[i].counters[index]);
            json_end_object(json);
        }
    }
    json_end_array(json);
}

static void write_flags(struct buffer *json, uint32_t other)
{
    static const struct {
        uint32_t bit;
        const char *name;
    } flags[] = {
        {RINGSIDE_PGO_FLAG_CLASS, "class"},
        {RINGSIDE_PGO_FLAG_INTERFACE, "interface"},
        {RINGSIDE_PGO_FLAG_DELEGATE, "delegate"},
    };
    json_begin_array(json, "flags");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (other & flags[i].bit)
            json_string(json, NULL, flags[i].name);
    json_end_array(json);
}

static void write_likely(struct buffer *json, const struct ringside_pgo_entry *entry, const struct pgo_data *data)
{
    bool of_values = pgo_subject_of(entry->kind) == PGO_VALUES;
    __uint128_t total = pgo_total_weight(data);
    json_begin_array(json, "likely");
    for (size_t i = 0, written = 0; i < data->count && written < LIMIT_PGO_LIKELY; i++) {
        const struct pgo_sample *sample = &data->samples[i];
        bool has_handle = !of_values && sample->value >= RINGSIDE_PGO_FIRST_HANDLE;
        if (!of_values && !has_handle && !sample->name)
            continue;
        json_begin_object(json, NULL);
        if (has_handle)
            json_address(json, "handle", sample->value);
        else
            json_null(json, "handle");
        json_string(json, "name", sample->name);
        if (of_values)
            json_unsigned(json, "value", sample->value);
        json_unsigned(json, "likelihood", pgo_likelihood(entry, sample, total));
        json_end_object(json);
        written++;
    }
    json_end_array(json);
}

static void write_histogram(struct buffer *json, const struct pgo_method *method, size_t index)
{
    static const char *const kinds[] = {[PGO_VALUES] = "value", [PGO_TYPES] = "type", [PGO_METHODS] = "method"};
    const struct ringside_pgo_entry *entry = &method->schema[index];
    bool has_count = pgo_role_of(entry->kind) == PGO_TABLE;
    json_begin_object(json, NULL);
    write_site(json, "site", entry->site);
    json_string(json, "kind", kinds[pgo_subject_of(entry->kind)]);
    write_flags(json, entry->other | (has_count ? entry[-1].other : 0));
    if (has_count)
        json_unsigned(json, "count", method->data[index - 1].counters[0]);
    else
        json_null(json, "count");
    write_likely(json, entry, &method->data[index]);
    json_end_object(json);
}

static void write_calls(struct buffer *json, const struct pgo_method *method)
{
    for (size_t i = 0; i < method->entries; i++) {
        if (pgo_role_of(method->schema[i].kind) == PGO_BLOCK && method->schema[i].site == 0 && method->data[i].count) {
            json_unsigned(json, "calls", method->data[i].counters[0]);
            return;
        }
    }
    json_null(json, "calls");
}

static void write_method(struct buffer *json, const struct pgo_method *method, bool is_saved)
{
    json_begin_object(json, NULL);
    if (is_saved)
        json_null(json, "id");
    else
        json_unsigned(json, "id", method->id);
    json_string(json, "name", method->name);
    json_address(json, "code_hash", method->code_hash);
    json_unsigned(json, "entries", method->entries);
    write_calls(json, method);
    json_unsigned(json, "weight", pgo_method_weight(method));
    write_counters(json, "blocks", method, PGO_BLOCK);
    write_counters(json, "edges", method, PGO_EDGE);
    json_begin_array(json, "histograms");
    for (size_t i = 0; i < method->entries && has_room(json); i++)
        if (pgo_holds_samples(method->schema[i].kind))
            write_histogram(json, method, i);
    json_end_array(json);
    json_end_object(json);
}

bool pgo_report_write(struct buffer *json, const struct pgo_report *report, struct error *error)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "methods");
    for (size_t i = 0; i < report->profile.count && has_room(json); i++)
        write_method(json, &report->profile.methods[i], report->is_saved);
    json_end_array(json);
    json_unsigned(json, "total_methods", report->total_methods);
    json_unsigned(json, "runs", report->profile.runs);
    json_unsigned(json, "refused", report->refused);
    json_string(json, "error", report->fault);
    json_end_object(json);
    return has_room(json) ||
           fail(error, ERROR_INVALID, "limit: the answer would be over %zu MiB; ask for fewer methods",
                LIMIT_PGO_REPLY_BYTES / MIB);
}

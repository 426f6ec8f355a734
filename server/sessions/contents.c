#include "server/sessions/contents.h"

#include "server/json/writer.h"
#include "server/sessions/files.h"
#include "server/sessions/member.h"

struct session_extent session_extent(const struct session *session)
{
    const struct session_log *log = &session->log;
    struct session_extent extent = {log->first_seq, log->next_seq - 1, INT64_MAX, INT64_MIN};
    for (const struct log_block *block = log->head; block; block = block->next) {
        extent.first_time = MIN(extent.first_time, block->earliest);
        extent.last_time = MAX(extent.last_time, block->latest);
    }
    if (session->recording)
        session->files->extend(session->recording, &extent);
    return extent.first_time <= extent.last_time ? extent : (struct session_extent){0};
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(*(const uintptr_t *)a, *(const uintptr_t *)b);
}

static int compare_origins(const struct origin *a, const struct origin *b)
{
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : strcmp(a->id.text, b->id.text);
}

static int by_pid(const void *a, const void *b)
{
    return compare_origins(*(struct origin *const *)a, *(struct origin *const *)b);
}

static int by_process_and_name(const void *left, const void *right)
{
    const struct event_type *a = *(struct event_type *const *)left, *b = *(struct event_type *const *)right;
    int order = compare_origins(a->origin, b->origin);
    order = order ? order : strcmp(a->schema.provider, b->schema.provider);
    return order ? order : strcmp(a->schema.name, b->schema.name);
}

/* Of an array of pointers. Returns how many are left. */
static size_t sort_uniquely(void *array, size_t count, int (*order)(const void *, const void *))
{
    void **items = array;
    if (count == 0)
        return 0;
    qsort(array, count, sizeof *items, by_address);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (items[i] != items[kept - 1])
            items[kept++] = items[i];
    qsort(array, kept, sizeof *items, order);
    return kept;
}

void session_types(const struct session *session, event_type_list *types)
{
    *types = (event_type_list){0};
    for (const struct log_block *block = session->log.head; block; block = block->next)
        for (size_t i = 0; i < block->types.count; i++)
            ARRAY_APPEND(types, block->types.items[i]);
    if (session->recording)
        session->files->list_definitions(session->recording, types, NULL);
    types->count = sort_uniquely(types->items, types->count, by_process_and_name);
}

void session_origins(const struct session *session, origin_list *origins)
{
    *origins = (origin_list){0};
    for (const struct log_block *block = session->log.head; block; block = block->next)
        for (size_t i = 0; i < block->types.count; i++)
            if (origins->count == 0 || origins->items[origins->count - 1] != block->types.items[i]->origin)
                ARRAY_APPEND(origins, block->types.items[i]->origin);
    if (session->recording)
        session->files->list_definitions(session->recording, NULL, origins);
    const struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        ARRAY_APPEND(origins, member->process->origin);
    origins->count = sort_uniquely(origins->items, origins->count, by_pid);
}

char *session_describe_fault(const struct session *session, size_t index, bool *is_damage)
{
    return session->recording ? session->files->describe_fault(session, index, is_damage) : NULL;
}

static void write_ids(struct buffer *json, const char *key, const id_list *ids)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < ids->count; i++)
        json_string(json, NULL, ids->items[i].text);
    json_end_array(json);
}

void session_write_lists(struct buffer *json, const struct session *session)
{
    write_ids(json, "joined_late", &session->joined_late);
    write_ids(json, "unresponsive", &session->unresponsive);
    write_ids(json, "cut_off", &session->cut_off);
}

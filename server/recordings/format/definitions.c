#include "server/recordings/format/definitions.h"

#include <search.h>

#include "server/recordings/format/message.h"

enum {
    DEFINE_PROCESS = 1,
    DEFINE_TYPE,
    DEFINE_THREAD
};
enum {
    PROCESS_NUMBER = 1,
    PROCESS_ID,
    PROCESS_PID,
    PROCESS_NAME,
    PROCESS_RUNTIME
};
enum {
    TYPE_NUMBER = 1,
    TYPE_PROCESS,
    TYPE_CLASS,
    TYPE_PROVIDER,
    TYPE_NAME,
    TYPE_ID,
    TYPE_LEVEL,
    TYPE_KEYWORDS,
    TYPE_ROLE,
    TYPE_FIELD,
    TYPE_CLOCK,
};
enum {
    FIELD_TYPE = 1,
    FIELD_NAME
};
enum {
    THREAD_PROCESS = 1,
    THREAD_TID,
    THREAD_NAME
};

enum type_class {
    CLASS_EVENT,
    CLASS_LOSS,
    CLASS_NO_SCHEMA
};

/* What a process or type costs besides its text, at most. */
#define OBJECT_BYTES 1024

void definitions_write_process(struct buffer *body, uint32_t number, const struct origin *origin)
{
    size_t start = protobuf_begin(body, DEFINE_PROCESS);
    message_put_number(body, PROCESS_NUMBER, number);
    message_put_text(body, PROCESS_ID, origin->id.text);
    message_put_number(body, PROCESS_PID, origin->pid);
    message_put_text(body, PROCESS_NAME, origin->name);
    message_put_text(body, PROCESS_RUNTIME, origin->runtime);
    protobuf_end(body, start);
}

static void write_schema(struct buffer *body, const struct schema *schema)
{
    message_put_text(body, TYPE_PROVIDER, schema->provider);
    message_put_text(body, TYPE_NAME, schema->name);
    message_put_number(body, TYPE_ID, schema->id);
    message_put_number(body, TYPE_LEVEL, schema->level);
    message_put_number(body, TYPE_KEYWORDS, schema->keywords);
    message_put_number(body, TYPE_ROLE, schema->role);
    message_put_number(body, TYPE_CLOCK, schema->clock);
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t start = protobuf_begin(body, TYPE_FIELD);
        message_put_number(body, FIELD_TYPE, schema->fields[i].type);
        message_put_text(body, FIELD_NAME, schema->fields[i].name);
        protobuf_end(body, start);
    }
}

void definitions_write_type(struct buffer *body, uint32_t number, uint32_t process, const struct event_type *type)
{
    size_t start = protobuf_begin(body, DEFINE_TYPE);
    message_put_number(body, TYPE_NUMBER, number);
    message_put_number(body, TYPE_PROCESS, process);
    if (type->number == BUILTIN_LOST || type->number == BUILTIN_NO_SCHEMA)
        message_put_number(body, TYPE_CLASS, type->number == BUILTIN_LOST ? CLASS_LOSS : CLASS_NO_SCHEMA);
    else
        write_schema(body, &type->schema);
    protobuf_end(body, start);
}

void definitions_write_thread(struct buffer *body, uint32_t process, const struct thread_name *name)
{
    size_t start = protobuf_begin(body, DEFINE_THREAD);
    message_put_number(body, THREAD_PROCESS, process);
    message_put_number(body, THREAD_TID, name->tid);
    message_put_text(body, THREAD_NAME, name->text);
    protobuf_end(body, start);
}

void definitions_free(struct definitions *definitions)
{
    for (size_t i = 0; i < definitions->origins.count; i++)
        origin_release(definitions->origins.items[i]);
    for (size_t i = 0; i < definitions->types.count; i++)
        event_type_release(definitions->types.items[i]);
    free(definitions->origins.items);
    free(definitions->types.items);
}

static void keep(void *object)
{
    (void)object;
}

void definition_pool_free(struct definition_pool *pool)
{
    tdestroy(pool->origins, keep);
    tdestroy(pool->types, keep);
}

static int compare_origins(const void *a, const void *b)
{
    return strcmp(((const struct origin *)a)->id.text, ((const struct origin *)b)->id.text);
}

static int compare_schemas(const struct schema *a, const struct schema *b)
{
    uint64_t first[] = {a->id, a->level, a->keywords, a->role, a->clock, a->field_count};
    uint64_t second[] = {b->id, b->level, b->keywords, b->role, b->clock, b->field_count};
    int order = memcmp(first, second, sizeof first);
    order = order ? order : strcmp(a->provider, b->provider);
    order = order ? order : strcmp(a->name, b->name);
    for (size_t i = 0; i < a->field_count && order == 0; i++) {
        order = (int)a->fields[i].type - (int)b->fields[i].type;
        order = order ? order : strcmp(a->fields[i].name, b->fields[i].name);
    }
    return order;
}

static int compare_types(const void *left, const void *right)
{
    const struct event_type *a = left, *b = right;
    int order = compare_origins(a->origin, b->origin);
    order = order ? order : (int)MIN(a->number, TYPE_LIMIT) - (int)MIN(b->number, TYPE_LIMIT);
    return order ? order : compare_schemas(&a->schema, &b->schema);
}

/* The object in the tree that equals `object`, which is added if there is none. */
static void *intern(void **tree, void *object, int (*order)(const void *, const void *))
{
    void **node;
    while (!(node = tsearch(object, tree, order)))
        allocate_draw_on_reserve();
    return *node;
}

static bool read_process(struct definitions *definitions, struct definition_pool *pool,
                         const struct stored_message *message)
{
    uint64_t number = message_number(message, PROCESS_NUMBER);
    char name[RINGSIDE_MAX_NAME + 1], runtime[RINGSIDE_MAX_NAME + 1];
    struct id id;
    if (number >= DEFINITIONS_MAX_NUMBER || !message_text(message, PROCESS_ID, id.text, sizeof id.text) ||
        !id_is_sound(id.text) || !message_text(message, PROCESS_NAME, name, sizeof name) ||
        !message_text(message, PROCESS_RUNTIME, runtime, sizeof runtime))
        return false;
    for (; definitions->origins.count <= number; pool->budget -= 2 * (int64_t)sizeof(void *))
        ARRAY_APPEND(&definitions->origins, NULL);
    if (definitions->origins.items[number])
        return true;
    struct origin *made = origin_create(id, (uint32_t)message_number(message, PROCESS_PID), name, runtime);
    struct origin *origin = definitions->origins.items[number] =
        origin_hold(intern(&pool->origins, made, compare_origins));
    pool->budget -= origin == made ? OBJECT_BYTES : 0;
    origin_release(made);
    return true;
}

struct schema_text {
    char provider[RINGSIDE_MAX_NAME + 1];
    char name[RINGSIDE_MAX_NAME + 1];
    char field_names[RINGSIDE_MAX_FIELDS][RINGSIDE_MAX_NAME + 1];
    struct ringside_field fields[RINGSIDE_MAX_FIELDS];
};

static bool read_schema(struct protobuf_reader bytes, const struct stored_message *message, struct schema *schema,
                        struct schema_text *text)
{
    uint64_t role = message_number(message, TYPE_ROLE);
    *schema = (struct schema){
        .provider = text->provider,
        .name = text->name,
        .id = (uint32_t)message_number(message, TYPE_ID),
        .level = (enum ringside_level)MIN(message_number(message, TYPE_LEVEL), UINT8_MAX),
        .keywords = message_number(message, TYPE_KEYWORDS),
        .fields = text->fields,
        .role = role <= ROLE_GAUGE ? (enum event_role)role : ROLE_EVENT,
        .clock = message_number(message, TYPE_CLOCK) ? RINGSIDE_CLOCK_COARSE : RINGSIDE_CLOCK_PRECISE,
    };
    for (struct protobuf_field field; protobuf_next(&bytes, &field);) {
        struct stored_message entry;
        if (field.number != TYPE_FIELD)
            continue;
        size_t index = schema->field_count++;
        if (index == RINGSIDE_MAX_FIELDS || !message_read(field.contents, &entry) ||
            !message_text(&entry, FIELD_NAME, text->field_names[index], sizeof text->field_names[index]))
            return false;
        enum ringside_type type = (enum ringside_type)MIN(message_number(&entry, FIELD_TYPE), UINT8_MAX);
        text->fields[index] = (struct ringside_field){type, text->field_names[index]};
    }
    /* A file may hold the server's own providers, whose names a program may not take. */
    struct schema renamed = *schema;
    renamed.provider = "any";
    return message_text(message, TYPE_PROVIDER, text->provider, sizeof text->provider) && strlen(text->provider) > 0 &&
           message_text(message, TYPE_NAME, text->name, sizeof text->name) && schema_check(&renamed) == 0;
}

/* One of the server's own types gets its own number back. */
static uint32_t number_for(const struct schema *schema, struct definition_pool *pool)
{
    for (uint32_t number = BUILTIN_LOST + 1; number < BUILTIN_END; number++)
        if (compare_schemas(schema, builtin_schema(number)) == 0)
            return number;
    return TYPE_LIMIT + pool->type_count++;
}

static struct origin *origin_at(const struct definitions *definitions, uint64_t number)
{
    return number < definitions->origins.count ? definitions->origins.items[number] : NULL;
}

static bool read_type(struct definitions *definitions, struct definition_pool *pool, struct protobuf_reader bytes,
                      const struct stored_message *message)
{
    uint64_t number = message_number(message, TYPE_NUMBER), class = message_number(message, TYPE_CLASS);
    struct origin *origin = origin_at(definitions, message_number(message, TYPE_PROCESS));
    struct schema schema;
    struct schema_text text;
    if (number >= DEFINITIONS_MAX_NUMBER || class > CLASS_NO_SCHEMA ||
        (class == CLASS_EVENT && !read_schema(bytes, message, &schema, &text)))
        return false;
    for (; definitions->types.count <= number; pool->budget -= 2 * (int64_t)sizeof(void *))
        ARRAY_APPEND(&definitions->types, NULL);
    /* If its process was in a damaged block, both come again at the file's end. */
    if (!origin || definitions->types.items[number])
        return true;
    uint32_t builtin = class == CLASS_LOSS ? BUILTIN_LOST : BUILTIN_NO_SCHEMA;
    struct event_type *made = class == CLASS_EVENT ? event_type_create(number_for(&schema, pool), &schema, origin)
                                                   : event_type_create(builtin, builtin_schema(builtin), origin);
    struct event_type *type = definitions->types.items[number] = intern(&pool->types, made, compare_types);
    event_type_hold(type);
    pool->budget -= type == made ? OBJECT_BYTES + 4 * (int64_t)bytes.left : 0;
    event_type_release(made);
    return true;
}

static bool read_thread(struct definitions *definitions, struct definition_pool *pool,
                        const struct stored_message *message)
{
    struct origin *origin = origin_at(definitions, message_number(message, THREAD_PROCESS));
    char name[THREAD_NAME_BYTES];
    if (!message_text(message, THREAD_NAME, name, sizeof name))
        return false;
    if (!origin)
        return true;
    size_t known = origin->threads.count;
    origin_name_thread(origin, (uint32_t)message_number(message, THREAD_TID), name);
    pool->budget -= (int64_t)((origin->threads.count - known) * 2 * sizeof(struct thread_name));
    return true;
}

bool definitions_read(struct definitions *definitions, struct definition_pool *pool, const struct buffer *body)
{
    struct protobuf_reader reader = message_reader_of(body);
    bool sound = true;
    for (struct protobuf_field field; pool->budget >= 0 && message_next(&reader, &field, &sound);) {
        struct stored_message message;
        if (field.number < DEFINE_PROCESS || field.number > DEFINE_THREAD)
            continue;
        if (!message_read(field.contents, &message))
            sound = false;
        else if (field.number == DEFINE_PROCESS)
            sound &= read_process(definitions, pool, &message);
        else if (field.number == DEFINE_TYPE)
            sound &= read_type(definitions, pool, field.contents, &message);
        else
            sound &= read_thread(definitions, pool, &message);
    }
    return sound;
}

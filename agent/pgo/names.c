#include "agent/pgo/names.h"

#include <search.h>

#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/pgo/memory.h"

/* Each has a record in the memory, which bounds their number. */
struct naming {
    struct naming *earlier;
    enum pgo_subject subject;
    uint64_t handle;
    const char *name;
};

static struct naming *latest;
static void *by_handle, *by_name; /* trees of the latest naming of each */

static int compare_handles(const void *one_item, const void *other_item)
{
    const struct naming *one = one_item, *other = other_item;
    if (one->subject != other->subject)
        return (int)one->subject - (int)other->subject;
    return (one->handle > other->handle) - (one->handle < other->handle);
}

static int compare_names(const void *one_item, const void *other_item)
{
    const struct naming *one = one_item, *other = other_item;
    return one->subject != other->subject ? (int)one->subject - (int)other->subject : strcmp(one->name, other->name);
}

static const struct naming *find(const struct naming *key, void *const *tree, typeof(compare_names) compare)
{
    const struct naming *const *found = tfind(key, tree, compare);
    return found ? *found : NULL;
}

static bool enter(const struct naming *naming, void **tree, typeof(compare_names) compare)
{
    const struct naming **place = tsearch(naming, tree, compare);
    if (place)
        *place = naming;
    return place != NULL;
}

int pgo_name_check(const char *name)
{
    return !name || !name[0] ? -EINVAL : strlen(name) > RINGSIDE_MAX_CODE_NAME ? -ENAMETOOLONG : 0;
}

void pgo_name_sample(enum pgo_subject subject, struct pgo_sample *sample, void *context)
{
    (void)context;
    struct naming key = {.subject = subject, .handle = sample->value};
    const struct naming *naming = find(&key, &by_handle, compare_handles);
    sample->name = naming ? naming->name : NULL;
}

void pgo_resolve_sample(enum pgo_subject subject, struct pgo_sample *sample, void *context)
{
    (void)context;
    if (sample->value != 0)
        return;
    struct naming key = {.subject = subject, .name = sample->name};
    const struct naming *naming = sample->name ? find(&key, &by_name, compare_names) : NULL;
    bool still_holds = naming && find(naming, &by_handle, compare_handles) == naming;
    sample->value = still_holds ? naming->handle : RINGSIDE_PGO_UNKNOWN_HANDLE;
    sample->name = NULL;
}

static int add_naming(struct naming key)
{
    const struct naming *known = find(&key, &by_handle, compare_handles);
    if (known && strcmp(known->name, key.name) == 0)
        return enter(known, &by_name, compare_names) ? 0 : -ENOMEM;
    size_t name_bytes = strlen(key.name) + 1;
    struct naming *naming = malloc(sizeof *naming + name_bytes);
    struct pgo_record record = {key.subject == PGO_TYPES ? PGO_RECORD_TYPE_NAME : PGO_RECORD_METHOD_NAME,
                                .id = key.handle};
    int error = naming ? pgo_memory_append(record, key.name, NULL, 0, &(void *){NULL}) : -ENOMEM;
    if (error) {
        free(naming);
        return error;
    }
    *naming = (struct naming){latest, key.subject, key.handle, memcpy(naming + 1, key.name, name_bytes)};
    latest = naming;
    return enter(naming, &by_handle, compare_handles) && enter(naming, &by_name, compare_names) ? 0 : -ENOMEM;
}

static int name_handle(enum pgo_subject subject, uint64_t handle, const char *name)
{
    PRESERVE_ERRNO;
    int error = handle < RINGSIDE_PGO_FIRST_HANDLE ? -EINVAL : pgo_name_check(name);
    if (!error)
        error = lifecycle_prepare();
    if (error)
        return error;
    agent_lock();
    error = add_naming((struct naming){NULL, subject, handle, name});
    agent_unlock();
    return error;
}

int ringside_pgo_name_type(uint64_t handle, const char *name)
{
    return name_handle(PGO_TYPES, handle, name);
}

int ringside_pgo_name_method(uint64_t handle, const char *name)
{
    return name_handle(PGO_METHODS, handle, name);
}

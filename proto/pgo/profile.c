#include "proto/pgo/profile.h"

struct pgo_kept {
    struct pgo_kept *next;
    char bytes[];
};

void pgo_profile_free(struct pgo_profile *profile)
{
    for (size_t i = 0; i < profile->count; i++)
        pgo_method_free(&profile->methods[i]);
    free(profile->methods);
    for (struct pgo_kept *kept = profile->kept, *next; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
    *profile = (struct pgo_profile){0};
}

void *pgo_profile_keep(struct pgo_profile *profile, size_t size)
{
    struct pgo_kept *kept = malloc(sizeof *kept + size);
    if (!kept)
        return NULL;
    kept->next = profile->kept;
    profile->kept = kept;
    return kept->bytes;
}

static bool make_room(struct pgo_profile *profile, size_t more)
{
    if (profile->capacity - profile->count >= more)
        return true;
    size_t capacity = MAX(2 * profile->capacity, profile->count + more);
    struct pgo_method *methods = realloc(profile->methods, capacity * sizeof *methods);
    if (!methods)
        return false;
    profile->methods = methods;
    profile->capacity = capacity;
    return true;
}

struct pgo_method *pgo_profile_append(struct pgo_profile *profile, const struct pgo_method *like)
{
    if (!make_room(profile, 1))
        return NULL;
    struct pgo_method *method = &profile->methods[profile->count];
    *method = *like;
    if (!pgo_method_start(method, like->schema, like->entries)) {
        pgo_method_free(method);
        return NULL;
    }
    profile->count++;
    return method;
}

bool pgo_profile_absorb(struct pgo_profile *profile, struct pgo_profile *other)
{
    if (!make_room(profile, other->count))
        return false;
    for (size_t i = 0; i < other->count; i++)
        profile->methods[profile->count++] = other->methods[i];
    profile->runs = pgo_saturating_sum(profile->runs, other->runs);
    struct pgo_kept **end = &other->kept;
    while (*end)
        end = &(*end)->next;
    *end = profile->kept;
    profile->kept = other->kept;
    free(other->methods);
    *other = (struct pgo_profile){0};
    return true;
}

static int by_identity(const void *one_item, const void *other_item)
{
    const struct pgo_method *one = one_item, *other = other_item;
    int order = strcmp(one->name, other->name);
    if (order == 0 && one->code_hash != other->code_hash)
        order = one->code_hash < other->code_hash ? -1 : 1;
    if (order == 0 && one->entries != other->entries)
        order = one->entries < other->entries ? -1 : 1;
    for (size_t i = 0; order == 0 && i < one->entries; i++)
        order = pgo_entry_compare(&one->schema[i], &other->schema[i]);
    return order;
}

static void forget_handle(enum pgo_subject subject, struct pgo_sample *sample, void *context)
{
    (void)subject, (void)context;
    sample->value = 0;
}

/* The sum is made apart, so that a failure leaves the methods as they were. */
static bool add_up(struct pgo_method *methods, size_t count)
{
    struct pgo_method sum = methods[0];
    bool added = pgo_method_start(&sum, methods[0].schema, methods[0].entries);
    for (size_t i = 0; added && i < count; i++)
        added = pgo_method_add(&sum, &methods[i], NULL);
    if (!added) {
        pgo_method_free(&sum);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        pgo_method_free(&methods[i]);
    methods[0] = sum;
    return true;
}

bool pgo_profile_merge(struct pgo_profile *profile)
{
    struct pgo_method *methods = profile->methods;
    if (profile->count > 0)
        qsort(methods, profile->count, sizeof *methods, by_identity);
    bool merged = true;
    size_t kept = 0;
    for (size_t first = 0, end; first < profile->count; first = end) {
        end = first + 1;
        while (merged && end < profile->count && by_identity(&methods[first], &methods[end]) == 0)
            end++;
        if (end - first > 1 && !add_up(&methods[first], end - first)) {
            merged = false;
            end = first + 1;
        }
        methods[first].id = 0;
        pgo_method_visit_handles(&methods[first], forget_handle, NULL);
        pgo_method_fold(&methods[first]);
        methods[kept++] = methods[first];
    }
    profile->count = kept;
    return merged;
}

size_t pgo_profile_find(const struct pgo_profile *profile, const char *name)
{
    size_t low = 0;
    for (size_t high = profile->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(profile->methods[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

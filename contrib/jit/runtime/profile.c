#include "runtime/profile.h"

#include "language/program.h"
#include "settings.h"
#include "support.h"

#include <errno.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct function_profile {
    struct ringside_pgo_method identity;
    struct ringside_pgo_entry *schema; /* laid out for `copy` */
    size_t entries, bytes;
    uint8_t *copy;
    uint64_t copied_at; /* a value of `refreshes` */
    int sources;        /* of the copy; negative if there is none */
    uint8_t *spare;     /* counters for when Ringside has no room */
} profiles[MAX_FUNCTIONS];

static uint64_t refreshes = 1;

/* ---- 1. Say what is the same in every run: the names of classes and methods, and a hash of the code. ---- */

static uint64_t handle_of(uint32_t class_id)
{
    return RINGSIDE_PGO_FIRST_HANDLE + class_id;
}

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++)
        hash = (hash ^ ((const uint8_t *)bytes)[index]) * 0x100000001B3;
    return hash;
}

static const char *name_in(const struct instruction *instruction)
{
    switch (instruction->opcode) {
    case OP_CALL:
        return program.functions[instruction->immediate].name;
    case OP_SEND:
        return program.selectors[instruction->immediate].name.text;
    case OP_NEW:
    case OP_IS:
        return program.classes[instruction->immediate].name.text;
    default:
        return NULL;
    }
}

/* Of names and not of numbers or lines, so that an edit elsewhere in the file leaves the profile good. */
static uint64_t hash_of(const struct body *body)
{
    uint64_t hash = 0xCBF29CE484222325;
    for (const struct instruction *each = body->instructions; each < body->instructions + body->count; each++) {
        const char *name = name_in(each);
        hash = mix(hash, (uint8_t[]){(uint8_t)each->opcode, each->result, each->operand_count}, 3);
        hash = mix(hash, each->operands, each->operand_count);
        hash = name ? mix(hash, name, strlen(name) + 1) : mix(hash, &each->immediate, sizeof each->immediate);
    }
    return hash;
}

static struct function_profile *profile_of(uint32_t id)
{
    const struct function *function = &program.functions[id];
    if (!profiles[id].identity.size)
        profiles[id].identity = (struct ringside_pgo_method){
            .size = sizeof profiles[id].identity,
            .name = function->name,
            .id = id + 1, /* as its method has */
            .code_hash = hash_of(&function->body),
        };
    return &profiles[id];
}

/* What was loaded is saved again, or the methods that it let skip the baseline would be missing. */
static void save(void)
{
    int result = ringside_pgo_save(settings.profile_to_save, RINGSIDE_PGO_LIVE | RINGSIDE_PGO_LOADED);
    if (result == 0)
        return;
    fflush(stdout);
    fprintf(stderr, "example-jit: cannot save %s: %s\n", settings.profile_to_save, strerror(-result));
    _exit(1);
}

void profile_start(void)
{
    for (uint32_t id = 0; id < program.class_count; id++) {
        const struct class_info *class_info = &program.classes[id];
        /* A class that cannot be named only loses its place in saved profiles. */
        ringside_pgo_name_type(handle_of(id),
                               class_info->is_function ? class_info->methods->name : class_info->name.text);
    }
    int result = settings.profile_to_load ? ringside_pgo_load(settings.profile_to_load) : 0;
    if (result < 0)
        fprintf(stderr, "example-jit: warning: running without %s: %s\n", settings.profile_to_load,
                result == -EBADMSG ? "it is damaged, or no profile" : strerror(-result));
    if (settings.profile_to_save)
        atexit(save);
}

/* ---- 2. Count. ---- */

uint8_t *profile_allocate(uint32_t function, struct compiler_output *output)
{
    if (output->schema_count == 0)
        return NULL;
    struct function_profile *profile = profile_of(function);
    uint8_t *counters = ringside_pgo_allocate(&profile->identity, output->schema, output->schema_count);
    if (counters)
        return counters;
    size_t bytes = (size_t)ringside_pgo_layout(output->schema, output->schema_count);
    if (!profile->spare)
        profile->spare = allocate(bytes, 1);
    return profile->spare;
}

void profile_sample_class(uint64_t *count, uint64_t *table, value subject)
{
    ringside_pgo_sample_64(count, table, RINGSIDE_PGO_TABLE_SLOTS,
                           is_object(subject) ? handle_of(to_object(subject)->class_id) : RINGSIDE_PGO_UNKNOWN_HANDLE);
}

/* ---- 3. Read: this run's counts and the loaded ones come as one sum, with this run's handles. ---- */

void profile_refresh(void)
{
    refreshes++;
}

static const struct function_profile *read_profile(uint32_t function)
{
    struct function_profile *profile = profile_of(function);
    if (!profile->copy) {
        /* With `instrument` off nothing is counted, but what is loaded still serves. */
        struct compiler_options options = settings.compiler;
        options.is_off[OPTION_INSTRUMENT] = false;
        profile->entries = compiler_schema(&program.functions[function].body, &options, &profile->schema);
        profile->bytes = (size_t)ringside_pgo_layout(profile->schema, profile->entries);
        profile->copy = allocate(profile->bytes, 1);
    }
    if (profile->copied_at != refreshes)
        profile->sources =
            ringside_pgo_read(&profile->identity, profile->schema, profile->entries, profile->copy, profile->bytes);
    profile->copied_at = refreshes;
    return profile->sources > 0 ? profile : NULL;
}

static uint64_t count_at(const struct function_profile *profile, size_t entry)
{
    return *(const uint64_t *)(profile->copy + profile->schema[entry].offset);
}

static void find_likely_classes(const struct function_profile *profile, size_t entry, struct likely_class *classes)
{
    struct ringside_pgo_likely likely[MAX_LIKELY_CLASSES];
    ssize_t count = ringside_pgo_likeliest(profile->schema, entry, profile->copy, likely, COUNT_OF(likely));
    for (ssize_t index = 0; index < count; index++)
        classes[index] =
            (struct likely_class){(uint32_t)(likely[index].value - handle_of(0)), likely[index].likelihood};
}

struct site_profile profile_of_site(uint32_t function, uint32_t site)
{
    const struct function_profile *profile = read_profile(function);
    struct site_profile answer = {.calls = profile ? count_at(profile, 0) : 0};
    for (size_t entry = 0; profile && entry < profile->entries && profile->schema[entry].site <= (int32_t)site;
         entry++) {
        uint32_t kind = profile->schema[entry].kind;
        bool is_here = profile->schema[entry].site == (int32_t)site;
        if (kind == RINGSIDE_PGO_BLOCK_COUNT_64 || (kind == RINGSIDE_PGO_HANDLE_COUNT_64 && is_here))
            answer.runs = count_at(profile, entry);
        else if (kind == RINGSIDE_PGO_TYPE_TABLE && is_here)
            find_likely_classes(profile, entry, answer.classes);
    }
    return answer;
}

bool profile_was_hot(uint32_t function)
{
    const struct function_profile *profile = settings.profile_to_load ? read_profile(function) : NULL;
    if (!profile || !(profile->sources & RINGSIDE_PGO_LOADED))
        return false;
    /* Each call and each loop turn has run a block. */
    uint64_t blocks = 0;
    for (size_t entry = 0; entry < profile->entries && blocks < settings.hot; entry++)
        if (profile->schema[entry].kind == RINGSIDE_PGO_BLOCK_COUNT_64)
            blocks += count_at(profile, entry);
    return blocks >= settings.hot;
}

#include "server/sessions/warnings.h"

#include <stdio.h>

#include "server/base/limits.h"
#include "server/sampling/sample_events.h"
#include "server/sessions/contents.h"
#include "server/sessions/member.h"

static void add_schemas(schema_list *schemas, struct event_type *const *types, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (types[i] && types[i]->number >= BUILTIN_CODE_LOAD)
            ARRAY_APPEND(schemas, &types[i]->schema);
}

/* Those of its processes. False if there are too many to look through. */
static bool list_schemas(const struct session *session, schema_list *schemas)
{
    const struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session) {
        add_schemas(schemas, member->process->types.items, member->process->types.count);
        add_schemas(schemas, member->process->outside_types.items, member->process->outside_types.count);
        if (schemas->count > LIMIT_ADVICE_SCHEMAS)
            return false;
    }
    return true;
}

void advise_on_process(warning_list *warnings, const char *key)
{
    if (!key)
        return;
    struct nearest nearest = {.wanted = key};
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link) {
        if (process_answers_to(process, key))
            return;
        if (process->feed)
            nearest_consider(&nearest, process->name);
    }
    if (nearest.best && nearest.distance <= MIN(strlen(key) / 2, 2))
        warn_of_unknown(warnings, "process", "process is called", &nearest);
}

/* A transient session's entries came from the parameters of a URL, or from a trigger. */
static void advise_on_entry(struct session *session, size_t index, const schema_list *schemas)
{
    const struct session_spec *spec = &session->spec;
    const char *pattern = spec->rules.items[index].provider;
    char name[48], filter[48];
    snprintf(name, sizeof name, "providers[%zu].name", index);
    snprintf(filter, sizeof filter, "providers[%zu].filter", index);
    /* The server's other providers appear with their first event. */
    if (strcmp(pattern, PROFILE_PROVIDER) != 0)
        advise_on_provider(&session->warnings, spec->transient ? "provider" : name, pattern, schemas);
    advise_on_filter(&session->warnings, spec->transient ? "filter" : filter, spec->gates.items[index].filter, pattern,
                     schemas);
}

static bool may_have_warnings(const struct session_spec *spec)
{
    return spec->gated || spec->profile.frequency || spec->process || spec->rules.count != 1 ||
           strcmp(spec->rules.items[0].provider, "*") != 0;
}

const warning_list *session_warnings(struct session *session)
{
    if (session->phase == SESSION_STOPPED || session->is_closing || session->warnings_serial == processes_serial() ||
        !may_have_warnings(&session->spec))
        return &session->warnings;
    /* A process that has only just connected has schemas that were not read yet. */
    session_catch_up(session);
    session->warnings_serial = processes_serial();
    warnings_clear(&session->warnings);
    advise_on_process(&session->warnings, session->spec.process);
    const struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        if (session_sampler_failure(member->sampler))
            warnings_add(&session->warnings, "profile: %s", session_sampler_failure(member->sampler));
    schema_list schemas = {0};
    if (list_schemas(session, &schemas))
        for (size_t i = 0; i < session->spec.rules.count; i++)
            advise_on_entry(session, i, &schemas);
    free(schemas.items);
    return &session->warnings;
}

void session_advise_on_query(warning_list *warnings, const struct session *session, const struct filter *filter,
                             const char *field)
{
    if (!filter && !field)
        return;
    schema_list schemas = {0};
    event_type_list types;
    session_types(session, &types);
    add_schemas(&schemas, types.items, types.count);
    if (list_schemas(session, &schemas) && schemas.count <= LIMIT_ADVICE_SCHEMAS) {
        advise_on_filter(warnings, "filter", filter, "*", &schemas);
        if (field)
            advise_on_field(warnings, "field", field, &schemas);
    }
    free(types.items);
    free(schemas.items);
}

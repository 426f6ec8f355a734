#include "server/sessions/passage.h"

/* Entries are a union: an event is taken if it gets through the gate of any one. */
struct passage {
    struct session *session;
    struct event_type *type;
    bool is_open;
    bool may_thin; /* a part of a code map would be a wrong one, so code is neither sampled nor limited */
    bool has_limit;
    size_t count;
    struct way {
        struct gate *gate;
        uint64_t keywords; /* of its entry; 0: all */
        struct bound_filter filter;
    } ways[];
};

static struct passage *work_out_passage(struct session *session, struct event_type *type)
{
    struct session_spec *spec = &session->spec;
    const struct schema *schema = &type->schema;
    bool is_code = strcmp(schema->provider, CODE_PROVIDER) == 0;
    struct passage *passage = allocate(sizeof *passage + spec->rules.count * sizeof(struct way));
    *passage = (struct passage){
        .session = session,
        .type = type,
        .is_open = type->number == BUILTIN_NO_SCHEMA && !spec->tap,
        .may_thin = !is_code,
    };
    for (size_t i = 0; i < spec->rules.count && !passage->is_open; i++) {
        if (!rule_takes(&spec->rules.items[i], schema->provider, schema->level, schema->keywords))
            continue;
        struct way way = {&spec->gates.items[i], spec->rules.items[i].keywords,
                          filter_bind(spec->gates.items[i].filter, type)};
        if (way.filter.verdict != FILTER_NEVER)
            passage->ways[passage->count++] = way;
        passage->has_limit |= way.gate->rate_limit > 0;
        bool thins = passage->may_thin && (way.gate->sample < 1 || way.gate->rate_limit > 0);
        /* A code event has its range's keywords, which may be only some of its type's. */
        bool takes_part = is_code && way.keywords && (schema->keywords & ~way.keywords);
        passage->is_open = way.filter.verdict == FILTER_ALWAYS && !thins && !takes_part && !spec->tap;
    }
    return passage;
}

struct passage *passage_of(struct member *member, struct event_type *type)
{
    if (!member->session->spec.gated)
        return NULL;
    struct passage *passage = type_table_find(&member->passages, type);
    if (!passage) {
        passage = work_out_passage(member->session, type);
        type_table_add(&member->passages, type, passage);
    }
    return passage->is_open ? NULL : passage;
}

static void release_passage(void *value)
{
    struct passage *passage = value;
    for (size_t i = 0; i < passage->count; i++)
        bound_filter_clear(&passage->ways[i].filter);
    free(passage);
}

void passages_clear(struct member *member)
{
    type_table_clear(&member->passages, release_passage);
}

bool passage_is_shut(const struct passage *passage)
{
    return passage && passage->count == 0;
}

static inline enum gate_outcome try_way(const struct passage *passage, const struct way *way,
                                        const struct intake_event *event, int64_t now)
{
    struct gate *gate = way->gate;
    struct filter_subject subject = {event->payload, event->size, event->tid, event->context};
    if (!bound_filter_passes(&way->filter, &subject))
        return GATE_FILTERED;
    if (!passage->may_thin)
        return GATE_PASSED;
    if (gate->sample < 1 && gate_draw(event->context, passage->session->events_sifted) >= gate->sample)
        return GATE_SAMPLED_OUT;
    /* A stamp from the future must not use up what other processes have coming. */
    if (gate->rate_limit > 0 && !gate_has_room(gate, MIN(event->time, now), event->context))
        return GATE_RATE_LIMITED;
    return GATE_PASSED;
}

/* `keywords` are the events' own, or 0 if they are those of their type. */
static ALWAYS_INLINE size_t sift(struct passage *passage, uint64_t keywords, const struct intake_event *events,
                                 size_t count, struct intake_event *passed)
{
    struct session *session = passage->session;
    int64_t now = passage->has_limit ? time_now(CLOCK_MONOTONIC) : 0;
    uint64_t outcomes[GATE_PASSED] = {0};
    size_t kept = 0;
    for (const struct intake_event *event = events; event < events + count; event++) {
        if (unlikely(event->time < session->began))
            continue;
        enum gate_outcome best = GATE_FILTERED;
        for (size_t i = 0; i < passage->count && best != GATE_PASSED; i++) {
            const struct way *way = &passage->ways[i];
            if (keywords && way->keywords && !(keywords & way->keywords))
                continue;
            enum gate_outcome outcome = try_way(passage, way, event, now);
            best = MAX(best, outcome);
        }
        session->events_sifted++;
        if (best == GATE_PASSED)
            passed[kept++] = *event;
        else
            outcomes[best]++;
    }
    for (size_t outcome = 0; outcome < GATE_PASSED; outcome++)
        session->left_out.counts[outcome] += outcomes[outcome];
    if (likely(!session->spec.tap))
        return kept;
    if (kept > 0)
        session->spec.tap->take(session->spec.tap, passage->type, passed, kept);
    return 0;
}

size_t passage_sift(struct passage *passage, const struct intake_event *events, size_t count,
                    struct intake_event *passed)
{
    return sift(passage, 0, events, count, passed);
}

bool member_admits_code(struct member *member, struct event_type *type, uint64_t keywords,
                        const struct intake_event *event)
{
    struct intake_event passed;
    struct passage *passage = passage_of(member, type);
    return !passage || sift(passage, keywords, event, 1, &passed) == 1;
}

#include "server/config/orders.h"

#include <inttypes.h>

#include "server/base/limits.h"
#include "server/config/sections.h"
#include "server/triggers/trigger.h"

struct order {
    enum section_kind kind;
    char *name;
    char *wording;
    struct id id; /* a client may have deleted it since */
};

static ARRAY_OF(struct order) orders;

/* The section's text, but for its comments and blanks. */
static char *wording_of(const struct config_section *section)
{
    struct buffer text = {0};
    buffer_printf(&text, "%d %s\n", section->kind, section->name);
    for (size_t i = 0; i < section->entries.count; i++)
        buffer_printf(&text, "%s=%s\n", section->entries.items[i].key, section->entries.items[i].value);
    return buffer_text(&text);
}

static bool stands_for(const struct order *order, const struct config_section *section)
{
    if (order->kind != section->kind || strcmp(order->name, section->name) != 0)
        return false;
    AUTO_FREE char *wording = wording_of(section);
    return strcmp(order->wording, wording) == 0;
}

static struct session *session_of(const struct order *order)
{
    return order->kind == SECTION_SESSION ? session_find(order->id.text, &(struct error){0}) : NULL;
}

static struct trigger *trigger_of(const struct order *order)
{
    return order->kind == SECTION_TRIGGER ? trigger_find(order->id.text, &(struct error){0}) : NULL;
}

static bool is_in_force(const struct config_section *section)
{
    for (size_t i = 0; i < orders.count; i++)
        if (stands_for(&orders.items[i], section))
            return session_of(&orders.items[i]) || trigger_of(&orders.items[i]);
    return false;
}

static bool is_wanted(const struct order *order, const struct config_file *file)
{
    for (size_t i = 0; i < file->sections.count; i++)
        if (stands_for(order, &file->sections.items[i]))
            return true;
    return false;
}

static bool is_ordered(const struct trigger *trigger)
{
    for (size_t i = 0; i < orders.count; i++)
        if (strcmp(orders.items[i].id.text, trigger->id.text) == 0)
            return true;
    return false;
}

/* An ended session stays, but an ended trigger takes along the one that it watches through. */
static size_t count_staying_sessions(const struct config_file *file)
{
    size_t count = 0;
    const struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        count++;
    for (size_t i = 0; i < orders.count; i++) {
        const struct trigger *trigger = trigger_of(&orders.items[i]);
        count -= trigger && trigger->session && !is_wanted(&orders.items[i], file);
    }
    return count;
}

static bool needs_session(const struct config_file *file, const struct config_section *section)
{
    struct trigger_spec spec;
    if (section->kind != SECTION_TRIGGER || !config_parse_trigger(file, section, &spec, &(struct error){0}))
        return section->kind == SECTION_SESSION;
    bool watches_events = condition_needs_session(&spec.when);
    trigger_spec_clear(&spec);
    return watches_events;
}

bool orders_check(const struct config_file *file, uint64_t max_sessions, struct error *error)
{
    size_t triggers = 0, sessions = count_staying_sessions(file);
    const struct trigger *trigger;
    TAILQ_FOREACH (trigger, triggers_all(), link)
        triggers += !is_ordered(trigger);
    for (size_t i = 0; i < file->sections.count; i++) {
        const struct config_section *section = &file->sections.items[i];
        trigger = section->kind == SECTION_TRIGGER ? trigger_find(section->name, error) : NULL;
        if (trigger && !is_ordered(trigger))
            return config_fail(file, section->line, error,
                               "a client has made a trigger \"%.64s\"; delete or rename one", section->name);
        if (section->kind == SECTION_TRIGGER && ++triggers > LIMIT_TRIGGERS)
            return config_fail(file, section->line, error, "a server has at most %d triggers", LIMIT_TRIGGERS);
        if (!is_in_force(section) && needs_session(file, section) && ++sessions > max_sessions)
            return config_fail(file, section->line, error,
                               "max_sessions allows %" PRIu64
                               " sessions, with stopped ones and one for each trigger on events or a rate",
                               max_sessions);
    }
    return true;
}

static void note(struct buffer *changes, const char *verb, enum section_kind kind, const char *name)
{
    buffer_printf(changes, "%s%s %s %s", changes->length ? ", " : "", verb,
                  kind == SECTION_SESSION ? "session" : "trigger", name);
}

static void end_unwanted(const struct config_file *file, enum section_kind kind, struct buffer *changes)
{
    size_t kept = 0;
    for (size_t i = 0; i < orders.count; i++) {
        struct order order = orders.items[i];
        struct session *session = session_of(&order);
        struct trigger *trigger = trigger_of(&order);
        if (order.kind != kind || ((session || trigger) && is_wanted(&order, file))) {
            orders.items[kept++] = order;
            continue;
        }
        if (session)
            session_stop(session, "stopped");
        if (trigger)
            trigger_delete(trigger);
        if (session || trigger)
            note(changes, "ended", kind, order.name);
        free(order.name);
        free(order.wording);
    }
    orders.count = kept;
}

static const struct id *create(const struct config_file *file, const struct config_section *section,
                               struct error *error)
{
    if (section->kind == SECTION_SESSION) {
        struct session_spec spec;
        struct session *session =
            config_parse_session(file, section, &spec, error) ? session_create(&spec, error) : NULL;
        return session ? &session->id : NULL;
    }
    struct trigger_spec spec;
    struct trigger *trigger = config_parse_trigger(file, section, &spec, error) ? trigger_create(&spec, error) : NULL;
    return trigger ? &trigger->id : NULL;
}

static bool start_missing(const struct config_file *file, enum section_kind kind, struct buffer *changes,
                          struct error *error)
{
    bool started = true;
    for (size_t i = 0; i < file->sections.count; i++) {
        const struct config_section *section = &file->sections.items[i];
        if (section->kind != kind || is_in_force(section))
            continue;
        struct error cause;
        const struct id *id = create(file, section, &cause);
        if (!id) {
            started = config_fail(file, section->line, error, "%s", cause.detail);
            continue;
        }
        ARRAY_APPEND(&orders, ((struct order){kind, copy_string(section->name), wording_of(section), *id}));
        note(changes, "started", kind, section->name);
    }
    return started;
}

/* A trigger needs the sessions that it names. */
bool orders_follow(const struct config_file *file, struct buffer *changes, struct error *error)
{
    end_unwanted(file, SECTION_TRIGGER, changes);
    end_unwanted(file, SECTION_SESSION, changes);
    struct error later;
    bool has_sessions = start_missing(file, SECTION_SESSION, changes, error);
    return start_missing(file, SECTION_TRIGGER, changes, has_sessions ? error : &later) && has_sessions;
}

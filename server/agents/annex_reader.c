#include "server/agents/annex_reader.h"

#include "server/base/clock.h"
#include "server/base/loop.h"
#include "server/sessions/intake.h"

#define READING_PERIOD (100 * MILLISECOND)

/* So that a flight recorder which has overwritten a gauge's last change still has its level. */
#define REPEAT_PERIOD (5 * SECOND)

/* For a thread that was stopped halfway through a note, which holds up the notes behind it. */
#define NOTE_PATIENCE (1 * SECOND)

static bool take_note(const struct thread_note *shared, uint32_t number, struct origin *origin)
{
    /* Pairs with the release in the agent's thread_names.c. */
    if (load_acquire(&shared->sealed) != number + 1)
        return false;
    struct thread_note note = {.tid = load_acquire(&shared->tid)};
    for (size_t i = 0; i + 1 < sizeof note.name; i++)
        note.name[i] = load_acquire(&shared->name[i]);
    if (load_ordered(&shared->sealed) != number + 1)
        return false;
    origin_name_thread(origin, note.tid, note.name);
    return true;
}

void annex_read_names(struct annex_reader *reader, const struct shared_annex *annex, struct process *process,
                      int64_t now, bool last)
{
    uint32_t end = load_acquire(&annex->notes_begun);
    if (end - reader->next_note > THREAD_NOTES)
        reader->next_note = end - THREAD_NOTES;
    for (; reader->next_note != end; reader->next_note++) {
        if (take_note(&annex->notes[reader->next_note % THREAD_NOTES], reader->next_note, process->origin))
            reader->stalled_at = 0;
        else if (!reader->stalled_at)
            reader->stalled_at = now;
        if (reader->stalled_at && !last && now - reader->stalled_at < NOTE_PATIENCE)
            return;
    }
    reader->stalled_at = 0;
}

bool annex_spare_cell_is_blank(const struct shared_annex *annex)
{
    return load_acquire(&annex->cells.rows[0][CELL_COLUMNS - 1]) == 0;
}

/* False if the cells have moved on to newer memory, where the process's next link will find them. */
static bool read_column(const struct cells *cells, size_t column, enum event_role role, uint64_t *value)
{
    *value = 0;
    for (size_t row = 0; row < (role == ROLE_COUNTER ? CELL_ROWS : 1); row++) {
        uint64_t part = load_relaxed(&cells->rows[row][column]);
        if (part == CELL_MOVED)
            return false;
        *value += part;
    }
    return true;
}

void annex_read_cells(struct annex_reader *reader, const struct shared_annex *annex, struct process *process,
                      int64_t now)
{
    if (process->counters.count == 0 || (reader->read_at && now - reader->read_at < READING_PERIOD))
        return;
    bool has_sessions = intake_has_sessions(process), gave_any = false;
    bool repeat = !reader->repeated_at || now - reader->repeated_at >= REPEAT_PERIOD;
    reader->read_at = now;
    reader->repeated_at = repeat ? now : reader->repeated_at;
    for (size_t column = 0; column < process->counters.count; column++) {
        struct process_counter *counter = &process->counters.items[column];
        uint64_t value;
        if (!read_column(&annex->cells, column, counter->type->schema.role, &value))
            continue;
        bool is_news = repeat || !counter->was_read || value != counter->total;
        counter->total = value;
        counter->was_read = true;
        if (!is_news || !has_sessions)
            continue;
        struct intake_event reading = {.time = now, .payload = &value, .size = sizeof value, .tid = process->pid};
        intake_one(process, counter->type->number, &reading);
        gave_any = true;
    }
    if (gave_any)
        loop_announce_change();
}

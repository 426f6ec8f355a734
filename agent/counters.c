#include "agent/counters.h"

#include "agent/emit.h"
#include "agent/memory.h"
#include "agent/registry.h"

#define QUIET_NAN UINT64_C(0x7ff8000000000000)

/* Only the pages in use are resident. */
static struct cells private_cells;
static uint64_t gauges_at_fork[CELL_COLUMNS];

/* Where the cells have been, oldest first. Old memory stays mapped, so a thread that is late finds CELL_MOVED. */
static struct cells *homes[MAX_MEMORIES + 2] = {&private_cells};
static uint32_t home;

static bool is_gauge[CELL_COLUMNS];
static uint16_t column_count;
static uint32_t rows_given;

static THREAD_LOCAL uint32_t own_row; /* one more than it; 0 until it is needed */
static THREAD_LOCAL uint32_t changes_open;

bool counters_add_column(enum event_role role, uint16_t *column)
{
    if (column_count == CELL_COLUMNS)
        return false;
    is_gauge[column_count] = role == ROLE_GAUGE;
    *column = column_count++;
    return true;
}

void counters_move_to(struct cells *cells)
{
    struct cells *old = homes[home];
    store_ordered(&homes[home + 1], cells);
    for (size_t row = 0; row < CELL_ROWS; row++) {
        for (size_t column = 0; column < column_count; column++) {
            uint64_t *cell = &old->rows[row][column], value = load_ordered(cell);
            do
                store_ordered(&cells->rows[row][column], value);
            while (!compare_exchange(cell, &value, CELL_MOVED));
        }
    }
    store_ordered(&home, home + 1);
}

bool counters_are_busy(void)
{
    return changes_open > 0;
}

void counters_prepare_fork(void)
{
    for (size_t column = 0; column < column_count; column++)
        gauges_at_fork[column] = is_gauge[column] ? load_ordered(&homes[home]->rows[0][column]) : 0;
}

void counters_continue_in_child(void)
{
    memset(homes + 1, 0, home * sizeof(struct cells *));
    home = 0;
    memcpy(private_cells.rows[0], gauges_at_fork, column_count * sizeof(uint64_t));
    for (size_t row = 1; row < CELL_ROWS; row++)
        memset(private_cells.rows[row], 0, column_count * sizeof(uint64_t));
}

/* ---- Changing them, with no lock ---- */

/* Where a cell is now, and what it holds. */
static ALWAYS_INLINE uint64_t *find_cell(size_t row, size_t column, uint64_t *value)
{
    uint64_t *cell = NULL;
    struct cells *cells;
    for (uint32_t at = load_acquire(&home); (cells = load_acquire(&homes[at])); at++) {
        cell = &cells->rows[row][column];
        *value = load_acquire(cell);
        if (likely(*value != CELL_MOVED))
            break;
    }
    return cell;
}

static uint64_t add_to_total(uint64_t total, uint64_t amount)
{
    return total + amount == CELL_MOVED ? 0 : total + amount;
}

static uint64_t bits_of(double level)
{
    uint64_t bits;
    memcpy(&bits, &level, sizeof bits);
    return bits == CELL_MOVED ? QUIET_NAN : bits;
}

static uint64_t set_level(uint64_t level, uint64_t next)
{
    (void)level;
    return next;
}

static uint64_t add_to_level(uint64_t level, uint64_t amount)
{
    double terms[2];
    memcpy(terms, (const uint64_t[]){level, amount}, sizeof terms);
    return bits_of(terms[0] + terms[1]);
}

/* `value` is what the change left in its cell. */
static OUT_OF_LINE void tell_listeners(struct ringside_event *event, size_t column, uint64_t value)
{
    struct emission emission;
    if (!emission_prepare(&emission, event) || !(emission.word & ENABLE_LISTENED))
        return;
    if (!is_gauge[column]) {
        value = 0;
        for (uint64_t row = 0, part = 0; row < CELL_ROWS; row++, value += part)
            find_cell(row, column, &part);
    }
    listeners_tell_event(&emission.hearing, event, &emission.parts, &value, sizeof value);
}

static OUT_OF_LINE int refuse(struct ringside_event *event, enum event_role role)
{
    emit_refuse(event);
    return event && registry_role_of(event) == role ? -ENOSPC : -EINVAL;
}

static ALWAYS_INLINE int change(struct ringside_event *event, enum event_role role, size_t row,
                                uint64_t (*operation)(uint64_t value, uint64_t operand), uint64_t operand)
{
    uint32_t place = event ? load_acquire(&event->private_cell) : 0;
    uint16_t column = (uint16_t)place;
    if (unlikely(place != counters_cell(role, column)))
        return refuse(event, role);
    if (unlikely(!writers_usable()))
        return 0;
    changes_open++;
    compiler_fence();
    uint64_t before = 0, after;
    for (bool done = false; !done;) {
        uint64_t *cell = find_cell(row, column, &before);
        after = operation(before, operand);
        done = !cell || compare_exchange(cell, &before, after);
    }
    compiler_fence();
    changes_open--;
    if (unlikely(load_relaxed(&event->private_listeners)))
        tell_listeners(event, column, after);
    return 0;
}

int ringside_counter_add(struct ringside_event *counter, uint64_t amount)
{
    if (unlikely(!own_row))
        own_row = fetch_add(&rows_given, 1) % CELL_ROWS + 1;
    return change(counter, ROLE_COUNTER, own_row - 1, add_to_total, amount);
}

int ringside_gauge_set(struct ringside_event *gauge, double level)
{
    return change(gauge, ROLE_GAUGE, 0, set_level, bits_of(level));
}

int ringside_gauge_add(struct ringside_event *gauge, double amount)
{
    return change(gauge, ROLE_GAUGE, 0, add_to_level, bits_of(amount));
}

#include "server/agents/room.h"

#include "server/base/limit_table.h"
#include "server/base/log.h"
#include "server/sessions/expiry.h"

static bool check_room(size_t agents, struct error *error)
{
    if (agents >= limits.processes) {
        refusal_count(REFUSAL_PROCESSES);
        return fail(error, ERROR_LIMIT, "there are %zu processes already; raise --max-processes", agents);
    }
    if (!memory_has_room(MEMORY_WORK, 0))
        expiry_make_room();
    return memory_admit(MEMORY_WORK, 0, "a new process", error);
}

bool agent_has_room(size_t agents)
{
    struct error error;
    bool has_room = check_room(agents, &error);
    if (!has_room)
        log_warning("for lack of room, an agent is refused: %s", error.detail);
    return has_room;
}

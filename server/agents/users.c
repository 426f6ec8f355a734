#include "server/agents/users.h"

#include <pwd.h>
#include <unistd.h>

#include "server/audit/audit.h"
#include "server/base/allocate.h"
#include "server/base/parse.h"

static ARRAY_OF(uid_t) allowed;

static bool find_user(const char *user, uid_t *uid)
{
    uint64_t number;
    bool is_number = parse_unsigned(user, &number) && number < UINT32_MAX;
    const struct passwd *entry = is_number ? NULL : getpwnam(user);
    *uid = is_number ? (uid_t)number : entry ? entry->pw_uid : geteuid();
    return is_number || entry;
}

bool agent_users_check(const text_list *users, struct error *error)
{
    for (size_t i = 0; i < users->count; i++)
        if (!find_user(users->items[i], &(uid_t){0}))
            return fail(error, ERROR_INVALID, "--allow-user: \"%.64s\" is not a uid or the name of a user",
                        users->items[i]);
    return true;
}

/* One that has gone since the check stands as the server's own, so that the list cannot become empty. */
void agent_users_configure(const text_list *users)
{
    allowed.count = 0;
    for (size_t i = 0; i < users->count; i++) {
        uid_t uid;
        find_user(users->items[i], &uid);
        ARRAY_APPEND(&allowed, uid);
    }
}

static bool is_allowed(uid_t uid)
{
    for (size_t i = 0; i < allowed.count; i++)
        if (allowed.items[i] == uid)
            return true;
    return uid == geteuid();
}

bool agent_users_admit(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (allowed.count == 0 || (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && is_allowed(peer.uid)))
        return true;
    struct buffer json = {0};
    if (audit_begin_refusal(&json, "connectAgent")) {
        audit_add_peer(&json, socket, NULL);
        json_string(&json, "detail", "--allow-user does not list its user");
        audit_finish(&json);
    }
    return false;
}

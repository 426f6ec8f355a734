#include "proto/agent_variables.h"

#include <stdio.h>
#include <string.h>

#include "proto/units.h"

const char *const signal_policy_words[] = {"running", "off", "all", NULL};
const char *const sampler_choice_words[] = {"auto", "perf_event", "signal", NULL};

int variable_choice(const char *value, const char *const *words)
{
    for (int i = 0; value && words[i]; i++)
        if (is_word(value, words[i]))
            return i;
    return value ? -1 : 0;
}

bool variable_uid(const char *value, uid_t *uid)
{
    bool is_number = value && strlen(value) <= 10 && !value[strspn(value, "0123456789")];
    unsigned long long number = is_number ? strtoull(value, NULL, 10) : UINT32_MAX;
    *uid = number < UINT32_MAX ? (uid_t)number : 0;
    return !value || number < UINT32_MAX;
}

/* A relative path stays so if it would be too long otherwise. */
bool variable_socket(const char *path, const char *folder, struct sockaddr_un *address)
{
    char absolute[SOCKET_PATH_BYTES];
    bool is_joined = path[0] != '/' && folder &&
                     (size_t)snprintf(absolute, sizeof absolute, "%s/%s", folder, path) < sizeof absolute;
    return socket_address_of(is_joined ? absolute : path, address);
}

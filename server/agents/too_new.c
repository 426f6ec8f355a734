#include "server/agents/too_new.h"

#include "config.h"
#include "proto/packet.h"
#include "server/sessions/intake.h"

static void do_nothing(struct process *process)
{
    (void)process;
}

/* For the moment in which it counts as live, since a trigger may act on its start. */
static const struct process_feed silent_feed = {
    .catch_up = do_nothing,
    .send_rules = do_nothing,
    .request_rundown = do_nothing,
};

void too_new_report(int socket, const struct process_identity *identity, uint32_t version)
{
    packet_send(socket, &(struct message){MESSAGE_TOO_NEW, PROTOCOL_VERSION}, sizeof(struct message), NULL);
    AUTO_FREE char *error =
        format_string("its agent (%s) speaks protocol %u, and this server (%s) knows none after %u; " TOO_NEW_ADVICE,
                      identity->agent_version, version, PACKAGE_VERSION, PROTOCOL_VERSION);
    intake_exit(intake_admit(identity, &silent_feed, NULL, NULL), error);
}

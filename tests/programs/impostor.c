/* Connects to a test's server as agents that are broken in one way each. Exits 0 if the server hangs up on them all. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/packet.h"
#include "proto/socket_path.h"

enum flaw {
    NO_HELLO,
    FUTURE_VERSION,
    UNSEALED,
    TOO_SMALL,
    NONSENSE_LATER,
    FLAW_COUNT,
};

static bool is_hung_up_on(const struct sockaddr_un *address, enum flaw flaw)
{
    struct hello hello = {
        .message.type = flaw == NO_HELLO ? MESSAGE_DOORBELL : MESSAGE_HELLO,
        .version = flaw == FUTURE_VERSION ? PROTOCOL_VERSION + 1 : PROTOCOL_VERSION,
        .instance = {flaw},
        .name = "impostor",
    };
    shared_memory_shape(BUFFER_MIN_BYTES, hello.pools);
    int memfd = memfd_create("impostor", MFD_ALLOW_SEALING), server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (ftruncate(memfd, flaw == TOO_SMALL ? 4096 : (off_t)shared_memory_size(hello.pools)) < 0 ||
        fcntl(memfd, F_ADD_SEALS, flaw == UNSEALED ? 0 : F_SEAL_SHRINK) < 0 ||
        connect(server, (const void *)address, sizeof *address) < 0 ||
        packet_send(server, &hello, sizeof hello, &(struct descriptors){{memfd}, 1}) < 0 ||
        (flaw == NONSENSE_LATER && packet_send(server, "?", 1, NULL) < 0))
        return false;
    while (recv(server, &hello, sizeof hello, 0) > 0)
        continue;
    return true;
}

int main(int argc, char **argv)
{
    struct sockaddr_un address;
    if (argc != 2 || !socket_address_of(argv[1], &address))
        return 2;
    for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        if (!is_hung_up_on(&address, flaw)) {
            perror("impostor");
            return 1;
        }
    }
}

/*
 * The messages on an agent's SOCK_SEQPACKET socket, one to a packet. The agent connects and says hello.
 *
 * Each side ignores a type that it does not know, and bytes past the end of a struct that it does, so both may grow
 * with no new PROTOCOL_VERSION. The agent's types stay below 64.
 *
 * The hello gives the agent's version, and in every version it begins with all of today's struct hello. A server serves
 * its own version and all earlier ones. To a later one it says MESSAGE_TOO_NEW and hangs up; that agent may come again
 * with the older protocol and a new `instance`.
 */
#ifndef PROTO_CONTROL_H
#define PROTO_CONTROL_H

#include "include/ringside.h"
#include "proto/mappings.h"
#include "proto/shared_memory.h"

#define PROTOCOL_VERSION 1
#define MESSAGE_MAX_BYTES (128 * KIB)
#define MESSAGE_MAX_DESCRIPTORS 4

enum message_type {
    /* From the agent. */
    MESSAGE_HELLO = 1,          /* struct hello, with the descriptors of enum hello_descriptor */
    MESSAGE_RULES_APPLIED = 2,  /* struct rules_applied */
    MESSAGE_DOORBELL = 3,       /* there is something to read */
    MESSAGE_RESUMED = 4,        /* ringside_start no longer waits */
    MESSAGE_CODE_COPIED = 5,    /* with the serial of the request */
    MESSAGE_THREADS_NAMED = 6,  /* with the serial of the last request before the names were read */
    MESSAGE_MODULES_BEGIN = 16, /* with a descriptor of the root folder, for finding debug files */
    MESSAGE_MAPPING = 17,       /* struct mapping_message up to the path's NUL, with its file if that could be opened */
    MESSAGE_MODULES_END = 18,   /* struct modules_end, with the serial of the last request before the report began */
    MESSAGE_PGO_MEMORY = 40,    /* with the memfd of pgo/memory.h, unless none could be made */
    /* From the server. */
    MESSAGE_RULES = 64,        /* followed by every rule that now holds; see rule.h */
    MESSAGE_RUNDOWN = 65,      /* send every range again; `serial` comes back in CODE_RUNDOWN_END */
    MESSAGE_RECLAIM = 66,      /* seal the chunks that are marked idle, and those of dead threads */
    MESSAGE_RESUME = 67,       /* let ringside_start return */
    MESSAGE_COPY_CODE = 68,    /* struct copy_code_request, with the descriptor of a memfd */
    MESSAGE_NAME_THREADS = 69, /* note the names that have changed; see shared_annex.h */
    MESSAGE_TOO_NEW = 70,      /* `serial` is the server's PROTOCOL_VERSION */
    MESSAGE_COLLECT = 76,      /* with the descriptor of a spool, in which the agent answers; see spool.h */
    MESSAGE_REPORT_MODULES = 80,
    MESSAGE_CHECK_MODULES = 81, /* the same, but MODULES_UNCHANGED will do */
    MESSAGE_SAMPLE = 96,        /* see sampling/wire.h */
};

struct message {
    uint32_t type;
    uint32_t serial;
};

enum hello_descriptor {
    HELLO_MEMORY, /* sealed against shrinking */
    HELLO_PIDFD,  /* absent where the kernel has none */
};

enum hello_flag {
    HELLO_SUSPENDED = 1 << 0,
    HELLO_KEPT_RULES = 1 << 1, /* a forked child, or a repaired socket: it still writes by the rules of `serial` */
    HELLO_ANNEX = 1 << 2,      /* its memory ends in a struct shared_annex */
};

struct hello {
    struct message message;
    uint32_t version;
    uint32_t flags;
    uint64_t instance[2]; /* random; the same when one process connects again */
    uint32_t pid;
    uint32_t counter_kind;
    uint64_t ticks;    /* the counter, and... */
    int64_t wall_time; /* ...CLOCK_REALTIME at one moment, which lines up time namespaces */
    struct pool_shape pools[POOL_COUNT];
    /* Each ends in a NUL. */
    char name[RINGSIDE_MAX_NAME + 1];
    char runtime[32];
    char agent_version[32];
    char warnings[512]; /* a line for each setting that the agent could not use, since it may not print */
};

struct rules_applied {
    struct message message;  /* with the serial of the rules */
    uint32_t while_starting; /* not 0: ringside_start had not returned, so the rules missed no event */
};

/* The agent copies bytes of its live ranges into the memfd, as the list of struct code_copy in that file asks. */
struct copy_code_request {
    struct message message;
    uint64_t list_offset;
    uint64_t count;
};

struct code_copy {
    uint64_t start;
    uint64_t file_offset;
    uint32_t size;
    uint32_t range_id;
};

struct mapping_message {
    struct message message;
    struct mapping mapping;
};

/* How many modules the dynamic loader has ever loaded and unloaded. */
struct loader_counts {
    uint64_t known;
    uint64_t loads;
    uint64_t unloads;
};

/* The mappings were read between these two moments of CLOCK_REALTIME. */
struct module_report {
    int64_t began;
    int64_t ended;
    struct loader_counts before;
    struct loader_counts after;
    uint64_t last; /* not 0: the process is exiting, or has called ringside_stop */
};

enum modules_outcome {
    MODULES_FAILED,
    MODULES_LISTED,
    MODULES_UNCHANGED, /* the last list still holds, and no other was begun */
};

struct modules_end {
    struct message message;
    uint64_t outcome;
    struct module_report report;
};

#endif

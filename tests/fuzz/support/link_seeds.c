/* The lives of some well-behaved agents, written with the agent's own encoders. */
#include "proto/code_change.h"
#include "proto/record_parts.h"
#include "proto/unwind/stack.h"
#include "tests/fuzz/support/link_steps.h"
#include "tests/fuzz/support/sessions.h"

enum {
    SALE = TYPE_FIRST_SCHEMA,
    REQUEST
};

static uint64_t ticks;

static void say_hello(struct buffer *script, uint32_t flags)
{
    struct hello hello = {{MESSAGE_HELLO, 0},  PROTOCOL_VERSION, HELLO_ANNEX | flags,
                          .pools = LINK_POOLS, .name = "shop",   .warnings = "one\ntwo\n"};
    script_add(script, LINK_SEND, 2, &hello, sizeof hello);
}

static void describe(struct buffer *script, const char *name, enum event_role role)
{
    static const struct ringside_field fields[] = {{RINGSIDE_TYPE_U32, "total"}, {RINGSIDE_TYPE_STR, "who"}};
    const struct ringside_field *reading = role_reading_field(role);
    struct schema schema = {.provider = "Shop",
                            .name = name,
                            .level = RINGSIDE_LEVEL_INFO,
                            .role = role,
                            .field_count = reading ? 1 : COUNT_OF(fields),
                            .fields = reading ? reading : fields};
    uint8_t bytes[128];
    schema_write(&schema, bytes);
    script_add(script, LINK_DESCRIBE, 0, bytes, schema_size(&schema));
}

static void write_record(struct buffer *script, unsigned where, uint16_t type, const void *payload, size_t size,
                         const struct record_parts *parts)
{
    uint8_t bytes[512] = {0};
    struct record record = {ticks += 1000, (uint32_t)size, type, parts->flags};
    put_bytes(put_bytes(bytes, &record, sizeof record), payload, size);
    record_parts_write(parts, bytes + record_bytes(size));
    script_add(script, LINK_WRITE, where, bytes, record_bytes(size) + record_parts_bytes(parts));
}

static void write_event(struct buffer *script, unsigned where, uint16_t type, struct record_parts parts)
{
    static const char payload[] = "\x2a\0\0\0\3\0\0\0Ada";
    write_record(script, where, type, payload, parts.flags & RECORD_END ? 0 : sizeof payload - 1, &parts);
}

static void change_code(struct buffer *script, struct code_change change, const char *name)
{
    static const struct ringside_code_line lines[] = {{0, 3, "a.js", NULL}, {8, 4, "b.js", "inlined"}};
    struct ringside_code_options options = {.size = sizeof options, .tier = "c2", .lines = lines, .line_count = 2};
    AUTO_FREE void *head = NULL;
    change.heap_id = 1;
    bool has_lines = change.kind == RINGSIDE_CODE_METHOD;
    fuzz_require(code_description_create(&head, sizeof change, name ? name : "-", has_lines ? &options : NULL) == 0);
    const struct code_description *description = mempcpy(head, &change, sizeof change);
    write_record(script, POOL_CODE, TYPE_CODE_CHANGE, head, sizeof change + (name ? description->bytes : 0),
                 &(struct record_parts){0});
}

static void change_range(struct buffer *script, uint8_t operation, uint8_t kind, uint32_t id, uint64_t start,
                         uint64_t size, uint64_t other)
{
    struct code_change change = {operation, kind, .range_id = id, .start = start, .size = size, .other = other};
    change_code(script, change, operation <= CODE_PRESENT ? "name" : NULL);
}

static void tell_of_events(struct buffer *script)
{
    describe(script, "sale", ROLE_EVENT);
    describe(script, "request", ROLE_SPAN);
    describe(script, "sales", ROLE_COUNTER);
    describe(script, "stock", ROLE_GAUGE);
    script_add(script, LINK_SEND, 0, &(struct rules_applied){{MESSAGE_RULES_APPLIED, 1}, 1},
               sizeof(struct rules_applied));
    for (unsigned i = 0; i < 4; i++)
        write_event(script, i % 2 * 4, SALE, (struct record_parts){0});
    write_event(script, POOL_MEDIUM, REQUEST,
                (struct record_parts){.flags = RECORD_BEGIN | RECORD_ACTIVITY, .activity = {1}, .span = 5});

    uint8_t frames[128];
    struct stack_writer stack = stack_writer_of(frames, sizeof frames);
    stack_add_address(&stack, 0x1010);
    stack_add_name(&stack, &(struct ringside_frame_name){.name = "main", .file = "a.lua", .line = 3});
    write_event(
        script, POOL_MEDIUM, SALE,
        (struct record_parts){
            .flags = RECORD_INSIDE | RECORD_STACK, .span = 5, .stack = frames, .stack_bytes = (uint32_t)stack.size});
    script_add(script, LINK_DRAIN, 0, NULL, 0);
    write_event(script, POOL_MEDIUM, REQUEST, (struct record_parts){.flags = RECORD_END, .span = 5, .began = 1000});
    write_event(script, POOL_MEDIUM | LINK_SEAL, REQUEST,
                (struct record_parts){.flags = RECORD_END, .span = 6, .parent = 5});

    script_add_scribble(script, LINK_SCRIBBLE, AREA_LOSSES, 8, &(uint64_t){loss_key(43, SALE) + 3}, 8);
    script_add_scribble(script, LINK_SCRIBBLE, AREA_LOSSES_BY_TYPE, sizeof(uint64_t) * SALE, &(uint64_t){9}, 8);
    script_add_scribble(script, LINK_SCRIBBLE, AREA_HEADER, offsetof(struct shared_header, losses_pending),
                        (const uint32_t[]){1, 1, 0, 0}, 16);
    script_add_scribble(script, LINK_SCRIBBLE, AREA_CELLS, 0, (const double[]){1e-320, 2.5}, 16);
    script_add_scribble(script, LINK_SCRIBBLE, AREA_NOTES, 0, "\1\0\0\0\1\0\0\0\x64\0\0\0worker", 18);
}

static void tell_of_code(struct buffer *script)
{
    change_code(script, (struct code_change){.operation = CODE_RUNDOWN_BEGIN}, NULL);
    change_code(script, (struct code_change){.operation = CODE_HEAP, .start = 0x1000, .size = 0x1000}, "heap");
    change_range(script, CODE_PRESENT, RINGSIDE_CODE_METHOD, 1, 0x1000, 0x40, 0);
    change_code(script, (struct code_change){.operation = CODE_RUNDOWN_END}, NULL);
    change_range(script, CODE_LOAD, RINGSIDE_CODE_BLOCK, 2, 0x1100, 0x100, 0);
    change_range(script, CODE_LOAD, RINGSIDE_CODE_STUB, 3, 0x1110, 0x10, 0);
    change_range(script, CODE_LOAD, RINGSIDE_CODE_STUB, 4, 0x11e0, 0x10, 0);
    change_range(script, CODE_MOVE, RINGSIDE_CODE_BLOCK, 2, 0x1400, 0x100, 0x1100);
    change_range(script, CODE_RESIZE, RINGSIDE_CODE_BLOCK, 2, 0x1400, 0x80, 0);
    change_range(script, CODE_LOAD, RINGSIDE_CODE_HELPER, 5, 0x1800, 0x20, 0);
    change_range(script, CODE_UNLOAD, RINGSIDE_CODE_HELPER, 5, 0x1800, 0x20, 0);
}

static void send_messages(struct buffer *script)
{
    static const uint32_t plain[] = {MESSAGE_DOORBELL,      MESSAGE_RESUMED,    MESSAGE_CODE_COPIED,
                                     MESSAGE_THREADS_NAMED, MESSAGE_PGO_MEMORY, MESSAGE_MODULES_BEGIN};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        script_add(script, LINK_SEND, plain[i] == MESSAGE_PGO_MEMORY, &(struct message){plain[i], 1}, 8);
    for (uint64_t round = 1; round <= 3; round++) {
        struct mapping_message mapping = {{MESSAGE_MAPPING, 0}, {round << 20, 4 << 20, 0, 1, round, 0, "/a.so"}};
        struct modules_end end = {{MESSAGE_MODULES_END, 0},
                                  MODULES_LISTED,
                                  {(int64_t)(10 * round), (int64_t)(10 * round + 1), {1, round, 0}, {1, round, 0}, 0}};
        script_add(script, LINK_SEND, 0, &mapping, offsetof(struct mapping_message, mapping.path) + 6);
        script_add(script, LINK_SEND, 0, &end, sizeof end);
        script_add(script, LINK_SEND, 0, &(struct message){MESSAGE_MODULES_BEGIN, 0}, 8);
    }
}

static void add_seed(void (*first)(struct buffer *), void (*second)(struct buffer *))
{
    AUTO_BUFFER script = {0};
    say_hello(&script, HELLO_SUSPENDED);
    first(&script);
    if (second) {
        script_add(&script, LINK_RECONNECT, 0, NULL, 0);
        say_hello(&script, HELLO_KEPT_RULES);
        second(&script);
    }
    script_add(&script, LINK_EXIT, 0, NULL, 0);
    /* The size chooses how the session is read. */
    for (int i = 0; i < (second ? FUZZ_READINGS : 1); i++) {
        fuzz_add_seed(script.bytes, script.length);
        fuzz_put_number(&script, LINK_DRAIN, 1);
    }
}

void link_add_seeds(void)
{
    add_seed(tell_of_events, NULL);
    add_seed(tell_of_code, NULL);
    add_seed(send_messages, NULL);
    add_seed(tell_of_code, tell_of_events);
}

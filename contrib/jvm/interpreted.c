#include "interpreted.h"

#include "hotspot.h"
#include "methods.h"

/* Below the frame pointer, in words. Releases and processors differ in where the bytecode's address is. */
#define METHOD_SLOT 3
#define FIRST_POSITION_SLOT 7
#define LAST_POSITION_SLOT 10

#define HAS_LINE_TABLE 1
#define LONG_LINE_ROW 0xFF
#define MAX_LINE_ROWS 65536
#define FIRST_RELEASE_WITHOUT_ZEROS 20
#define MAX_SYMBOL_BYTES 1024

#define CACHE_ENTRIES 1024
#define NAME_BYTES 320
#define FILE_BYTES 160

static struct {
    intptr_t method_constant_part, constant_size, constant_pool, code_size, flags, name_index, signature_index;
    intptr_t pool_size, pool_holder, pool_file_index, class_name, symbol_length, symbol_bytes;
    unsigned excluded_bytes; /* how many of the lowest byte values a compressed number does without */
} layout;

/* The words of a frame that tell where it is. */
struct position {
    uintptr_t method;
    uintptr_t slots[LAST_POSITION_SLOT - FIRST_POSITION_SLOT + 1];
};

struct description {
    uintptr_t epoch, method, bytecode, line;
    char name[NAME_BYTES];
    char file[FILE_BYTES];
};

#define DESCRIPTION_WORDS (sizeof(struct description) / sizeof(uintptr_t))

/* Describing a frame takes several system calls. `version` is odd while an entry is written. */
static struct {
    uintptr_t version;
    uintptr_t words[DESCRIPTION_WORDS];
} cache[CACHE_ENTRIES];
static uintptr_t epoch = 1;

/* After one failed read every read gives 0. */
struct reader {
    struct ringside_frame *frame;
    bool failed;
};

static uintptr_t read_field(struct reader *reader, uintptr_t base, intptr_t offset, size_t size)
{
    uintptr_t value = 0;
    reader->failed = reader->failed || ringside_frame_read(reader->frame, base + (uintptr_t)offset, &value, size) != 0;
    return reader->failed ? 0 : value;
}

static uintptr_t read_pointer(struct reader *reader, uintptr_t base, intptr_t offset)
{
    uintptr_t pointer = read_field(reader, base, offset, sizeof pointer);
    reader->failed |= pointer == 0 || pointer % sizeof pointer != 0;
    return pointer;
}

/* Returns its length, which is cut to leave room for two more bytes. */
static size_t read_symbol(struct reader *reader, uintptr_t symbol, char *text)
{
    size_t length = read_field(reader, symbol, layout.symbol_length, 2);
    length = length < MAX_SYMBOL_BYTES - 3 ? length : MAX_SYMBOL_BYTES - 3;
    reader->failed = reader->failed || length == 0 ||
                     ringside_frame_read(reader->frame, symbol + (uintptr_t)layout.symbol_bytes, text, length) != 0;
    length = reader->failed ? 0 : length;
    text[length] = '\0';
    return length;
}

static void read_pooled(struct reader *reader, uintptr_t pool, uintptr_t index, char *text)
{
    read_symbol(reader, read_field(reader, pool, layout.pool_size + (intptr_t)(index * sizeof pool), sizeof pool),
                text);
}

/* As JVMTI gives it, so that a method has one name in every tier. */
static void read_class_signature(struct reader *reader, uintptr_t pool, char *text)
{
    uintptr_t class = read_pointer(reader, pool, layout.pool_holder);
    size_t length = read_symbol(reader, read_field(reader, class, layout.class_name, sizeof class), text + 1);
    text[0] = 'L';
    memcpy(text + 1 + length, ";", 2);
    char *hidden = strstr(text, "+0x");
    if (hidden)
        *hidden = '.';
}

/* Up to five bytes, of which the high values continue the number; the sign is in the lowest bit. */
static int32_t read_compressed(struct reader *reader, uintptr_t *at)
{
    uint32_t sum = 0;
    for (unsigned shift = 0, byte = 0xFF; shift <= 24 && byte >= 192; shift += 6) {
        byte = (unsigned)read_field(reader, (*at)++, 0, 1);
        sum += (byte - layout.excluded_bytes) << shift;
    }
    return (int32_t)(sum >> 1 ^ -(sum & 1));
}

/* The table follows the bytecodes, and need not be sorted. */
static uint32_t find_line(struct reader reader, uintptr_t table, uint32_t wanted)
{
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (unsigned row, rows = 0; rows < MAX_LINE_ROWS && (row = (unsigned)read_field(&reader, table++, 0, 1)); rows++) {
        index += row == LONG_LINE_ROW ? (uint32_t)read_compressed(&reader, &table) : row >> 3;
        line += row == LONG_LINE_ROW ? (uint32_t)read_compressed(&reader, &table) : row & 7;
        if (index <= wanted && (!best_line || index > best_index)) {
            best_index = index;
            best_line = line;
        }
    }
    return reader.failed ? 0 : best_line;
}

/* What does not fit is cut between two characters. */
static void copy_text(char *to, size_t capacity, const struct text *text)
{
    size_t length = text->length < capacity ? text->length : capacity - 1;
    while (length > 0 && ((uint8_t)text->bytes[length] & 0xc0) == 0x80)
        length--;
    memcpy(to, text->bytes, length);
    to[length] = '\0';
}

static bool write_names(struct reader *reader, uintptr_t constant_part, struct description *description)
{
    char holder[MAX_SYMBOL_BYTES], name[MAX_SYMBOL_BYTES], signature[MAX_SYMBOL_BYTES];
    struct text text;
    uintptr_t pool = read_pointer(reader, constant_part, layout.constant_pool);
    read_class_signature(reader, pool, holder);
    read_pooled(reader, pool, read_field(reader, constant_part, layout.name_index, 2), name);
    read_pooled(reader, pool, read_field(reader, constant_part, layout.signature_index, 2), signature);
    if (reader->failed || signature[0] != '(' || !method_write_name(&text, holder, name, signature))
        return false;
    copy_text(description->name, sizeof description->name, &text);

    bool has_index = layout.pool_file_index != HOTSPOT_ABSENT;
    uintptr_t file_index = has_index ? read_field(reader, pool, layout.pool_file_index, 2) : 0;
    text_clear(&text);
    if (file_index)
        read_pooled(reader, pool, file_index, name);
    if (file_index && !reader->failed)
        method_write_file(&text, holder, name);
    copy_text(description->file, sizeof description->file, &text);
    return true;
}

static bool describe(struct reader *reader, const struct position *position, struct description *description)
{
    uintptr_t constant_part = read_pointer(reader, position->method, layout.method_constant_part);
    uintptr_t code = constant_part + (uintptr_t)layout.constant_size;
    uintptr_t code_size = read_field(reader, constant_part, layout.code_size, 2);
    description->method = position->method;
    description->bytecode = description->line = 0;
    for (size_t i = 0; i < sizeof position->slots / sizeof *position->slots; i++)
        if (position->slots[i] - code < code_size)
            description->bytecode = position->slots[i];
    /* A native method has no bytecodes. */
    if (reader->failed || (code_size > 0 && !description->bytecode))
        return false;
    if (code_size > 0 && (read_field(reader, constant_part, layout.flags, 1) & HAS_LINE_TABLE))
        description->line = find_line(*reader, code + code_size, (uint32_t)(description->bytecode - code));
    return write_names(reader, constant_part, description);
}

/* ---- The cache ---- */

/* A method has two entries, for two of its places. */
static size_t cache_index(uintptr_t method, size_t way)
{
    return ((method * UINT64_C(0x9E3779B97F4A7C15) >> 40) + way) % CACHE_ENTRIES;
}

static bool recall(size_t index, const struct position *position, struct description *description)
{
    uintptr_t words[DESCRIPTION_WORDS], wanted_epoch = description->epoch;
    uintptr_t version = __atomic_load_n(&cache[index].version, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i < DESCRIPTION_WORDS; i++)
        words[i] = __atomic_load_n(&cache[index].words[i], __ATOMIC_ACQUIRE);
    memcpy(description, words, sizeof words);
    bool same_place = description->bytecode == 0;
    for (size_t i = 0; i < sizeof position->slots / sizeof *position->slots; i++)
        same_place |= position->slots[i] == description->bytecode;
    bool found = version % 2 == 0 && __atomic_load_n(&cache[index].version, __ATOMIC_RELAXED) == version &&
                 description->epoch == wanted_epoch && description->method == position->method && same_place;
    description->epoch = wanted_epoch;
    return found;
}

static void remember(size_t index, const struct description *description)
{
    uintptr_t words[DESCRIPTION_WORDS], version = __atomic_load_n(&cache[index].version, __ATOMIC_RELAXED);
    if (version % 2 != 0 || !__atomic_compare_exchange_n(&cache[index].version, &version, version + 1, false,
                                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    memcpy(words, description, sizeof words);
    for (size_t i = 0; i < DESCRIPTION_WORDS; i++)
        __atomic_store_n(&cache[index].words[i], words[i], __ATOMIC_RELEASE);
    __atomic_store_n(&cache[index].version, version + 2, __ATOMIC_RELEASE);
}

void interpreted_forget_names(void)
{
    __atomic_fetch_add(&epoch, 1, __ATOMIC_SEQ_CST);
}

bool interpreted_add_name(struct ringside_frame *frame)
{
    const intptr_t word = sizeof(uintptr_t);
    struct reader reader = {frame, frame->fp < frame->sp + INTERPRETED_FIXED_WORDS * word};
    struct position position = {.method = read_pointer(&reader, frame->fp, -METHOD_SLOT * word)};
    for (intptr_t slot = FIRST_POSITION_SLOT; slot <= LAST_POSITION_SLOT; slot++)
        position.slots[slot - FIRST_POSITION_SLOT] = read_field(&reader, frame->fp, -slot * word, (size_t)word);
    struct description description = {.epoch = __atomic_load_n(&epoch, __ATOMIC_SEQ_CST)};
    if (reader.failed)
        return false;
    if (!recall(cache_index(position.method, 0), &position, &description) &&
        !recall(cache_index(position.method, 1), &position, &description)) {
        if (!describe(&reader, &position, &description))
            return false;
        remember(cache_index(position.method, (size_t)__builtin_parityl(description.bytecode)), &description);
    }
    struct ringside_frame_name name = {sizeof name,      description.name, NULL,
                                       description.file, "interpreter",    (uint32_t)description.line};
    ringside_frame_add(frame, &name);
    return true;
}

bool interpreted_open(jvmtiEnv *jvmti)
{
    static const struct {
        intptr_t *value;
        const char *type, *field;
    } required[] = {
        {&layout.method_constant_part, "Method", "_constMethod"},
        {&layout.constant_pool, "ConstMethod", "_constants"},
        {&layout.code_size, "ConstMethod", "_code_size"},
        {&layout.name_index, "ConstMethod", "_name_index"},
        {&layout.signature_index, "ConstMethod", "_signature_index"},
        {&layout.pool_holder, "ConstantPool", "_pool_holder"},
        {&layout.class_name, "Klass", "_name"},
        {&layout.symbol_length, "Symbol", "_length"},
        {&layout.symbol_bytes, "Symbol", "_body"},
    };
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        *required[i].value = hotspot_field(required[i].type, required[i].field);
        if (*required[i].value == HOTSPOT_ABSENT)
            return false;
    }
    layout.flags = hotspot_field("ConstMethod", "_flags");
    if (layout.flags == HOTSPOT_ABSENT)
        layout.flags = hotspot_field("ConstMethod", "_flags._flags");
    layout.pool_file_index = hotspot_field("ConstantPool", "_source_file_name_index");
    layout.constant_size = hotspot_type_size("ConstMethod");
    layout.pool_size = hotspot_type_size("ConstantPool");

    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    layout.excluded_bytes =
        (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR >= FIRST_RELEASE_WITHOUT_ZEROS;
    return layout.flags != HOTSPOT_ABSENT && layout.constant_size != HOTSPOT_ABSENT;
}

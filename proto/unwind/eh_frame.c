#include "proto/unwind/eh_frame.h"

/* These bound the time that a corrupt file can take. */
#define MAX_ENTRY_BYTES (64 * KIB)
#define MAX_UNINDEXED_ENTRIES 65536
#define MAX_REMEMBERED_ROWS 4

/* How a pointer is stored: its form in the low bits, and what it is relative to in the high ones. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB128 = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U64 = 0x04,
    POINTER_SIGNED = 0x08,
    POINTER_FORM = 0x0F,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_RELATION = 0x70,
    POINTER_IN_INDEX = 0x3B, /* 4 signed bytes, from the index's start */
};

enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0A,
    CFA_RESTORE_STATE = 0x0B,
    CFA_DEF_CFA = 0x0C,
    CFA_DEF_CFA_REGISTER = 0x0D,
    CFA_DEF_CFA_OFFSET = 0x0E,
    CFA_DEF_CFA_EXPRESSION = 0x0F,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE = 0x2D,
    CFA_GNU_ARGS_SIZE = 0x2E,
    /* These have an operand in their low 6 bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xC0,
};

/* A CIE: what the functions of one object file have in common. */
struct common {
    uint64_t address;
    uint64_t instructions, end;
    uint64_t code_unit, data_unit;
    uint64_t return_column;
    unsigned pointer_encoding;
    bool is_augmented;
    bool is_signal;
};

/* An FDE. */
struct function {
    uint64_t start, size;
    uint64_t instructions, end;
};

struct interpreter {
    struct memory_cursor cursor;
    const struct common *common;
    uint64_t location, goal;
    struct unwind_rule *row;
    struct unwind_rule initial;
    struct unwind_rule remembered[MAX_REMEMBERED_ROWS];
    size_t depth;
};

/* ---- Finding the entry ---- */

static uint64_t read_pointer(struct memory_cursor *cursor, unsigned encoding)
{
    uint64_t origin = (encoding & POINTER_RELATION) == POINTER_FROM_ITSELF ? cursor->at : 0;
    unsigned form = encoding & POINTER_FORM & ~(unsigned)POINTER_SIGNED;
    bool is_signed = encoding & POINTER_SIGNED;
    cursor->failed |= form > POINTER_U64 || (encoding & POINTER_RELATION) > POINTER_FROM_ITSELF;
    if (form == POINTER_ULEB128)
        return origin + (is_signed ? (uint64_t)cursor_sleb128(cursor) : cursor_uleb128(cursor));
    size_t size = form == POINTER_NATIVE || form > POINTER_U64 ? 8 : (size_t)2 << (form - POINTER_U16);
    return origin + (is_signed ? (uint64_t)cursor_signed(cursor, size) : cursor_unsigned(cursor, size));
}

/* Returns where the entry ends. */
static uint64_t read_length(struct memory_cursor *cursor)
{
    uint64_t length = cursor_unsigned(cursor, 4);
    cursor->failed |= length == 0 || length > MAX_ENTRY_BYTES;
    return cursor->at + length;
}

static void read_augmentation(struct memory_cursor *cursor, const char *letters, struct common *common)
{
    uint64_t size = cursor_uleb128(cursor), end = cursor->at + size;
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = (unsigned)cursor_unsigned(cursor, 1);
        else if (*letters == 'P')
            read_pointer(cursor, (unsigned)cursor_unsigned(cursor, 1) & POINTER_FORM);
        else if (*letters == 'L')
            cursor->at++;
        common->is_signal |= *letters == 'S';
    }
    cursor->failed |= size > MAX_ENTRY_BYTES;
    cursor->at = end;
}

static bool read_common(struct unwind_memory *memory, uint64_t address, struct common *common)
{
    struct memory_cursor cursor = {memory, address, false};
    *common = (struct common){.end = read_length(&cursor)};
    uint64_t id = cursor_unsigned(&cursor, 4), version = cursor_unsigned(&cursor, 1);
    char letters[8] = {0};
    for (size_t i = 0; (letters[i] = (char)cursor_unsigned(&cursor, 1)); i++)
        if (i == sizeof letters - 1)
            return false;
    common->code_unit = cursor_uleb128(&cursor);
    common->data_unit = (uint64_t)cursor_sleb128(&cursor);
    common->return_column = version == 1 ? cursor_unsigned(&cursor, 1) : cursor_uleb128(&cursor);
    common->is_augmented = letters[0] == 'z';
    if (common->is_augmented)
        read_augmentation(&cursor, letters + 1, common);
    common->instructions = cursor.at;
    bool sound = !cursor.failed && id == 0 && (version == 1 || version == 3) && (common->is_augmented || !letters[0]);
    common->address = sound ? address : 0;
    return sound;
}

/* `common` is kept if it is the entry's own already. `function->end` is 0 if there is no entry of any kind. */
static bool read_function(struct unwind_memory *memory, uint64_t address, struct common *common,
                          struct function *function)
{
    struct memory_cursor cursor = {memory, address, false};
    uint64_t end = read_length(&cursor), distance = cursor_unsigned(&cursor, 4), owner = address + 4 - distance;
    function->end = cursor.failed ? 0 : end;
    if (distance == 0 || owner == 0 || (owner != common->address && !read_common(memory, owner, common)))
        return false;
    function->start = read_pointer(&cursor, common->pointer_encoding);
    function->size = read_pointer(&cursor, common->pointer_encoding & POINTER_FORM);
    uint64_t skipped = common->is_augmented ? cursor_uleb128(&cursor) : 0;
    function->instructions = cursor.at + skipped;
    return !cursor.failed && skipped <= MAX_ENTRY_BYTES;
}

/* The entry of the last function that starts at or before the address; 0 if there is none. */
static uint64_t search_index(struct unwind_memory *memory, uint64_t index, uint64_t address)
{
    struct memory_cursor cursor = {memory, index, false};
    uint8_t head[4];
    for (size_t i = 0; i < sizeof head; i++)
        head[i] = (uint8_t)cursor_unsigned(&cursor, 1);
    read_pointer(&cursor, head[1] & POINTER_FORM);
    uint64_t low = 0, high = (uint32_t)read_pointer(&cursor, head[2]), rows = cursor.at, entry = 0;
    cursor.failed |= head[0] != 1 || head[3] != POINTER_IN_INDEX;
    while (low < high && !cursor.failed) {
        uint64_t middle = low + (high - low) / 2;
        cursor.at = rows + 8 * middle;
        if (index + (uint64_t)cursor_signed(&cursor, 4) <= address) {
            entry = index + (uint64_t)cursor_signed(&cursor, 4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return cursor.failed ? 0 : entry;
}

static bool find_function(struct unwind_memory *memory, const struct unwind_tables *tables, uint64_t address,
                          struct common *common, struct function *function)
{
    uint64_t entry = tables->index ? search_index(memory, tables->index, address) : tables->frames;
    for (size_t tries = tables->index ? 1 : MAX_UNINDEXED_ENTRIES; entry && tries > 0; tries--, entry = function->end)
        if (read_function(memory, entry, common, function) && address - function->start < function->size)
            return true;
    return false;
}

/* ---- Running its instructions ---- */

/* NULL for a register that is not followed. */
static struct place *column_of(const struct common *common, struct unwind_rule *row, uint64_t number)
{
    return number == common->return_column ? &row->pc
           : number == REGISTER_FP         ? &row->fp
           : number == REGISTER_BASE       ? &row->base
                                           : NULL;
}

static void set_column(struct interpreter *interpreter, uint64_t number, struct place place)
{
    struct unwind_rule *row = interpreter->row;
    if (place.kind == PLACE_MEMORY && place.base == BASE_FRAME && place.offset < 0 && place.offset > -UINT16_MAX)
        row->saved_bytes = (uint16_t)MAX(row->saved_bytes, -place.offset);
    struct place *column = column_of(interpreter->common, row, number);
    if (column)
        *column = place;
}

static void restore_column(struct interpreter *interpreter, uint64_t number)
{
    const struct place *initial = column_of(interpreter->common, &interpreter->initial, number);
    if (initial)
        set_column(interpreter, number, *initial);
}

static struct place place_at(enum place_kind kind, uint64_t base, uint64_t offset)
{
    bool fits = (int64_t)offset == (int32_t)offset && (base < REGISTER_COUNT || base == BASE_FRAME);
    return (struct place){(int32_t)offset, 0, (uint8_t)base, (uint8_t)(fits ? kind : PLACE_TOO_HARD)};
}

static uint64_t read_scaled(struct interpreter *interpreter, bool is_signed)
{
    struct memory_cursor *cursor = &interpreter->cursor;
    return (is_signed ? (uint64_t)cursor_sleb128(cursor) : cursor_uleb128(cursor)) * interpreter->common->data_unit;
}

static struct place read_column_place(struct interpreter *interpreter, unsigned operation)
{
    struct memory_cursor *cursor = &interpreter->cursor;
    switch (operation) {
    case CFA_UNDEFINED:
        return (struct place){.kind = PLACE_NOWHERE};
    case CFA_SAME_VALUE:
        return (struct place){.kind = PLACE_SAME};
    case CFA_REGISTER:
        return place_at(PLACE_VALUE, cursor_uleb128(cursor), 0);
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return place_at(PLACE_VALUE, BASE_FRAME, read_scaled(interpreter, operation == CFA_VAL_OFFSET_SF));
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION: {
        struct place place = expression_place(cursor, interpreter->goal, &(struct place){.base = BASE_FRAME});
        if (operation == CFA_EXPRESSION)
            place.kind = place.kind == PLACE_VALUE ? PLACE_MEMORY : PLACE_TOO_HARD;
        return place;
    }
    default:
        return place_at(PLACE_MEMORY, BASE_FRAME, read_scaled(interpreter, operation == CFA_OFFSET_EXTENDED_SF));
    }
}

static void define_frame(struct interpreter *interpreter, unsigned operation)
{
    struct memory_cursor *cursor = &interpreter->cursor;
    struct place *frame = &interpreter->row->frame;
    uint64_t base = frame->base, offset = (uint64_t)(int64_t)frame->offset;
    if (operation == CFA_DEF_CFA || operation == CFA_DEF_CFA_SF || operation == CFA_DEF_CFA_REGISTER)
        base = cursor_uleb128(cursor);
    if (operation == CFA_DEF_CFA || operation == CFA_DEF_CFA_OFFSET)
        offset = cursor_uleb128(cursor);
    else if (operation != CFA_DEF_CFA_REGISTER)
        offset = read_scaled(interpreter, true);
    *frame = place_at(PLACE_VALUE, base, offset);
}

/* False if the instruction makes no sense. */
static bool execute(struct interpreter *interpreter, unsigned byte)
{
    struct memory_cursor *cursor = &interpreter->cursor;
    unsigned operation = byte >= CFA_ADVANCE_LOC ? byte & CFA_RESTORE : byte, operand = byte & 0x3F;
    switch (operation) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        return true;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb128(cursor);
        return true;
    case CFA_SET_LOC:
        interpreter->location = read_pointer(cursor, interpreter->common->pointer_encoding);
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        operand = (unsigned)cursor_unsigned(cursor, (size_t)1 << (operation - CFA_ADVANCE_LOC1));
        /* fall through */
    case CFA_ADVANCE_LOC:
        interpreter->location += operand * interpreter->common->code_unit;
        return true;
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION: {
        uint64_t number = operation == CFA_OFFSET ? operand : cursor_uleb128(cursor);
        set_column(interpreter, number, read_column_place(interpreter, operation));
        return true;
    }
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore_column(interpreter, operation == CFA_RESTORE ? operand : cursor_uleb128(cursor));
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        define_frame(interpreter, operation);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        interpreter->row->frame = expression_place(cursor, interpreter->goal, NULL);
        return true;
    case CFA_REMEMBER_STATE:
        if (interpreter->depth == MAX_REMEMBERED_ROWS)
            return false;
        interpreter->remembered[interpreter->depth++] = *interpreter->row;
        return true;
    case CFA_RESTORE_STATE:
        if (interpreter->depth == 0)
            return false;
        *interpreter->row = interpreter->remembered[--interpreter->depth];
        return true;
    default:
        return false;
    }
}

static bool run(struct interpreter *interpreter, uint64_t start, uint64_t end)
{
    struct memory_cursor *cursor = &interpreter->cursor;
    for (cursor->at = start; cursor->at < end && interpreter->location <= interpreter->goal;)
        if (!execute(interpreter, (unsigned)cursor_unsigned(cursor, 1)) || cursor->failed)
            return false;
    return true;
}

void eh_frame_find_rule(struct unwind_memory *memory, const struct unwind_tables *tables, uint64_t address,
                        struct unwind_rule *rule)
{
    struct common common = {0};
    struct function function;
    *rule = (struct unwind_rule){.frame.kind = PLACE_TOO_HARD};
    if (!find_function(memory, tables, address, &common, &function))
        return;
    struct interpreter interpreter = {
        .cursor.memory = memory, .common = &common, .location = function.start, .goal = address, .row = rule};
    bool sound = run(&interpreter, common.instructions, common.end);
    interpreter.initial = *rule;
    if (sound && run(&interpreter, function.instructions, function.end))
        rule->kind = common.is_signal ? RULE_SIGNAL : RULE_CALL;
    rule->function_offset = (uint32_t)(address - function.start);
}

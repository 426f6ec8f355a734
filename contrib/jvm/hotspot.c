#include "hotspot.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ABSENT HOTSPOT_ABSENT
#define FREE_SEGMENT 0xff
#define HIGHEST_LEVEL 4

/* Offsets of fields; for the static `heaps`, its address. */
static struct {
    intptr_t heaps, array_length, array_data;
    intptr_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high;
    intptr_t block_size;
    intptr_t blob_name, blob_code_begin, blob_code_end, blob_code_offset, blob_data_offset;
    intptr_t blob_frame_words, blob_frame_complete;
    intptr_t method_level, method, method_constant_part, constant_pool, name_index, signature_index;
    intptr_t pool_size, symbol_length, symbol_bytes;
} layout;

static bool usable;
static const void *library_base;

#define READ(type, base, offset) (*(type const volatile *)((const char *)(base) + (offset)))

/* One of HotSpot's exported tables: rows of `stride` bytes, ended by one with no type name. */
struct table {
    const char *rows;
    uint64_t stride, type_name;
};

static bool read_export(void *library, const char *name, void *value)
{
    const void *symbol = dlsym(library, name);
    if (symbol)
        memcpy(value, symbol, sizeof(uint64_t));
    return symbol != NULL;
}

static struct {
    struct table table;
    uint64_t field_name, is_static, offset, address;
} fields;

static struct {
    struct table table;
    uint64_t size;
} types;

intptr_t hotspot_field(const char *type, const char *field)
{
    const struct table *table = &fields.table;
    for (const char *row = table->rows; READ(char *, row, table->type_name); row += table->stride) {
        if (strcmp(READ(char *, row, table->type_name), type) == 0 &&
            strcmp(READ(char *, row, fields.field_name), field) == 0)
            return READ(intptr_t, row, READ(int32_t, row, fields.is_static) ? fields.address : fields.offset);
    }
    return ABSENT;
}

intptr_t hotspot_type_size(const char *type)
{
    const struct table *table = &types.table;
    for (const char *row = table->rows; READ(char *, row, table->type_name); row += table->stride) {
        if (strcmp(READ(char *, row, table->type_name), type) == 0)
            return READ(intptr_t, row, types.size);
    }
    return ABSENT;
}

static bool read_layout(void *library)
{
    if (!read_export(library, "gHotSpotVMStructs", &fields.table.rows) ||
        !read_export(library, "gHotSpotVMStructEntryArrayStride", &fields.table.stride) ||
        !read_export(library, "gHotSpotVMStructEntryTypeNameOffset", &fields.table.type_name) ||
        !read_export(library, "gHotSpotVMStructEntryFieldNameOffset", &fields.field_name) ||
        !read_export(library, "gHotSpotVMStructEntryIsStaticOffset", &fields.is_static) ||
        !read_export(library, "gHotSpotVMStructEntryOffsetOffset", &fields.offset) ||
        !read_export(library, "gHotSpotVMStructEntryAddressOffset", &fields.address) ||
        !read_export(library, "gHotSpotVMTypes", &types.table.rows) ||
        !read_export(library, "gHotSpotVMTypeEntryArrayStride", &types.table.stride) ||
        !read_export(library, "gHotSpotVMTypeEntryTypeNameOffset", &types.table.type_name) ||
        !read_export(library, "gHotSpotVMTypeEntrySizeOffset", &types.size))
        return false;

    static const struct {
        intptr_t *value;
        const char *type, *field;
    } required[] = {
        {&layout.heaps, "CodeCache", "_heaps"},
        {&layout.array_data, "GrowableArray<int>", "_data"},
        {&layout.heap_memory, "CodeHeap", "_memory"},
        {&layout.heap_segment_map, "CodeHeap", "_segmap"},
        {&layout.heap_segment_shift, "CodeHeap", "_log2_segment_size"},
        {&layout.space_low, "VirtualSpace", "_low"},
        {&layout.space_high, "VirtualSpace", "_high"},
        {&layout.blob_name, "CodeBlob", "_name"},
        {&layout.blob_data_offset, "CodeBlob", "_data_offset"},
        {&layout.method_level, "nmethod", "_comp_level"},
        {&layout.method_constant_part, "Method", "_constMethod"},
        {&layout.constant_pool, "ConstMethod", "_constants"},
        {&layout.name_index, "ConstMethod", "_name_index"},
        {&layout.signature_index, "ConstMethod", "_signature_index"},
        {&layout.symbol_length, "Symbol", "_length"},
        {&layout.symbol_bytes, "Symbol", "_body"},
    };
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        *required[i].value = hotspot_field(required[i].type, required[i].field);
        if (*required[i].value == ABSENT)
            return false;
    }

    /* Releases differ in these: older ones keep addresses in a blob, newer ones offsets. */
    layout.array_length = hotspot_field("GrowableArrayBase", "_len");
    if (layout.array_length == ABSENT)
        layout.array_length = hotspot_field("GenericGrowableArray", "_len");
    layout.method = hotspot_field("nmethod", "_method");
    if (layout.method == ABSENT)
        layout.method = hotspot_field("CompiledMethod", "_method");
    layout.blob_code_begin = hotspot_field("CodeBlob", "_code_begin");
    layout.blob_code_end = hotspot_field("CodeBlob", "_code_end");
    layout.blob_code_offset = hotspot_field("CodeBlob", "_code_offset");
    layout.blob_frame_words = hotspot_field("CodeBlob", "_frame_size");
    layout.blob_frame_complete = hotspot_field("CodeBlob", "_frame_complete_offset");
    layout.block_size = hotspot_type_size("HeapBlock");
    layout.pool_size = hotspot_type_size("ConstantPool");
    bool has_addresses = layout.blob_code_begin != ABSENT && layout.blob_code_end != ABSENT;
    return layout.array_length != ABSENT && layout.method != ABSENT && layout.block_size != ABSENT &&
           layout.pool_size != ABSENT && (has_addresses || layout.blob_code_offset != ABSENT);
}

void hotspot_open(jvmtiEnv *jvmti)
{
    /* A program that embeds the JVM may have loaded it locally, so find the library by one of its functions. */
    Dl_info info;
    if (!dladdr((const void *)(*jvmti)->GetPhase, &info))
        return;
    void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    library_base = info.dli_fbase;
    usable = read_layout(library);
    dlclose(library);
}

/*
 * A heap's map has a byte for each segment: how far to step back towards the first segment of its block. The block may
 * be changing, so no step leaves the committed part of the heap, which never shrinks.
 */
static bool find_in_heap(const char *heap, const char *address, struct hotspot_blob *blob)
{
    const char *low = READ(char *, heap, layout.heap_memory + layout.space_low);
    const char *high = READ(char *, heap, layout.heap_memory + layout.space_high);
    if (address < low || address >= high)
        return false;

    const char *map = READ(char *, heap, layout.heap_segment_map + layout.space_low);
    int shift = READ(int, heap, layout.heap_segment_shift);
    size_t segment = (size_t)(address - low) >> shift;
    for (uint8_t step; (step = READ(uint8_t, map, segment)) != 0; segment -= step) {
        if (step == FREE_SEGMENT || step > segment)
            return false;
    }

    blob->header = low + (segment << shift) + layout.block_size;
    if (blob->header + layout.blob_name >= address)
        return false;
    if (layout.blob_code_offset != ABSENT) {
        blob->code_start = blob->header + READ(int, blob->header, layout.blob_code_offset);
        blob->code_end = blob->header + READ(int, blob->header, layout.blob_data_offset);
    } else {
        blob->code_start = READ(char *, blob->header, layout.blob_code_begin);
        blob->code_end = READ(char *, blob->header, layout.blob_code_end);
    }
    return blob->header < blob->code_start && blob->code_start <= address && address < blob->code_end &&
           blob->code_end <= high;
}

bool hotspot_find_blob(const char *address, struct hotspot_blob *blob)
{
    const char *heaps = usable ? *(char **)layout.heaps : NULL;
    if (!heaps)
        return false;
    char *const *heap = READ(char **, heaps, layout.array_data);
    for (int i = 0; i < READ(int, heaps, layout.array_length); i++) {
        if (find_in_heap(heap[i], address, blob))
            return true;
    }
    return false;
}

const char *hotspot_blob_name(const struct hotspot_blob *blob)
{
    /* Follow the pointer only into the JVM's own constants. */
    const char *name = READ(char *, blob->header, layout.blob_name);
    Dl_info info;
    return dladdr(name, &info) && info.dli_fbase == library_base ? name : NULL;
}

bool hotspot_is_usable(void)
{
    return usable;
}

struct hotspot_frame hotspot_blob_frame(const struct hotspot_blob *blob)
{
    if (layout.blob_frame_words == ABSENT || layout.blob_frame_complete == ABSENT)
        return (struct hotspot_frame){0};
    /* Each is an int in some releases and a short in others. */
    int words = READ(int16_t, blob->header, layout.blob_frame_words);
    int complete = READ(int16_t, blob->header, layout.blob_frame_complete);
    return (struct hotspot_frame){words > 0 ? (size_t)words * sizeof(void *) : 0, blob->code_start + complete};
}

int hotspot_method_level(const struct hotspot_blob *blob)
{
    /* An int in some releases and a byte in others; little-endian either way. */
    uint8_t level = READ(uint8_t, blob->header, layout.method_level);
    return level <= HIGHEST_LEVEL ? level : -1;
}

/* A constant pool's entries follow its header. */
static char *copy_symbol(const char *constant_part, intptr_t index_field)
{
    const char *pool = READ(char *, constant_part, layout.constant_pool);
    size_t index = READ(uint16_t, constant_part, index_field);
    const char *symbol = READ(char *, pool, layout.pool_size + index * sizeof(char *));
    return strndup(symbol + layout.symbol_bytes, READ(uint16_t, symbol, layout.symbol_length));
}

void hotspot_method_name(const struct hotspot_blob *blob, char **name, char **signature)
{
    const char *method = READ(char *, blob->header, layout.method);
    const char *constant_part = method ? READ(char *, method, layout.method_constant_part) : NULL;
    *name = constant_part ? copy_symbol(constant_part, layout.name_index) : NULL;
    *signature = constant_part ? copy_symbol(constant_part, layout.signature_index) : NULL;
}

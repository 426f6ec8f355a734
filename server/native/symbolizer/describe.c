#include "server/native/symbolizer/describe.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "server/base/limits.h"
#include "server/native/wire.h"

static void put_text(struct buffer *reply, const char *text)
{
    if (text)
        buffer_append(reply, text, strnlen(text, LIMIT_NATIVE_NAME_BYTES));
}

void put_string(struct buffer *reply, const char *text)
{
    put_text(reply, text);
    buffer_append(reply, "", 1);
}

/* Without the version that a symbol table may add, as in memcpy@@GLIBC_2.14. The caller frees it. */
static char *without_version(const char *name)
{
    const char *version = strchr(name, '@');
    char *copy = copy_string(name);
    if (version && version > name)
        copy[version - name] = '\0';
    return copy;
}

/* The caller frees it. */
static char *readable_name(const char *name)
{
    char *demangled = name[0] == '_' ? cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
    return demangled ? demangled : copy_string(name);
}

/* libdw has put the folder before some files already. */
static void put_file(struct buffer *reply, const char *folder, const char *file)
{
    size_t length = folder ? strlen(folder) : 0;
    if (file && file[0] != '/' && length > 0 && !(strncmp(file, folder, length) == 0 && file[length] == '/')) {
        put_text(reply, folder);
        put_text(reply, folder[length - 1] == '/' ? "" : "/");
    }
    put_string(reply, file);
}

static void put_frames(struct buffer *reply, const struct source_place *place, const char *outermost)
{
    for (size_t i = 0; i < place->frame_count; i++) {
        const struct source_frame *frame = &place->frames[i];
        AUTO_FREE char *inlined = i + 1 < place->frame_count && frame->function ? readable_name(frame->function) : NULL;
        buffer_append(reply, &frame->line, sizeof frame->line);
        put_string(reply, i + 1 < place->frame_count ? inlined : outermost);
        put_file(reply, place->folder, frame->file);
    }
}

void describe_offset(struct buffer *reply, struct image *image, uint64_t offset)
{
    struct wire_symbol symbol = {0};
    struct source_place place;
    struct function_name function = {0};
    place.frame_count = 0;
    symbol.has_address = image_address_of(image, offset, &symbol.address);
    if (symbol.has_address) {
        const struct interval *range = intervals_find(&image->functions.ranges, symbol.address);
        sources_find(&image->sources, symbol.address - image->dwarf_bias, &place);
        if (range) {
            function = image->functions.items[range->value];
            symbol.offset = symbol.address - range->start;
            symbol.size = range->end - range->start;
        } else if (place.start) {
            function.text = place.frames[place.frame_count - 1].function;
            symbol.offset = symbol.address - image->dwarf_bias - place.start;
            symbol.size = place.end - place.start;
        }
    }
    /* The padding between functions has a line, but it means nothing. */
    symbol.frame_count = function.text ? (uint32_t)place.frame_count : 0;
    place.frame_count = symbol.frame_count;

    AUTO_FREE char *linkage_name = without_version(function.text ? function.text : "");
    AUTO_FREE char *name = readable_name(linkage_name);
    buffer_append(reply, &symbol, sizeof symbol);
    put_text(reply, name);
    put_string(reply, function.is_plt_entry ? "@plt" : NULL);
    put_string(reply, strcmp(name, linkage_name) != 0 && !function.is_plt_entry ? linkage_name : NULL);
    put_frames(reply, &place, name);
}

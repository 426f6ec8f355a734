#include "server/replay/listing.h"

#include <capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#include "server/base/error.h"
#include "server/base/limits.h"
#include "server/replay/compare.h"

#define TEXT_OF(number) #number
#define LIBRARY_OF(major) "libcapstone.so." TEXT_OF(major)
#define COLUMN_WIDTH 54
#define CONTEXT_ROWS 3
#define NO_ROW SIZE_MAX

struct row {
    uint32_t offset;
    uint32_t likeness; /* the same for instructions that differ only in how far a branch goes */
    char text[120];
};

typedef ARRAY_OF(struct row) row_list;

/* ---- Disassembling ---- */

static const struct target {
    const char *name;
    cs_arch architecture;
    cs_mode mode;
    size_t step; /* past what is no instruction */
} targets[] = {
    {"x86_64", CS_ARCH_X86, CS_MODE_64, 1},     {"i386", CS_ARCH_X86, CS_MODE_32, 1},
    {"aarch64", CS_ARCH_ARM64, CS_MODE_ARM, 4}, {"arm", CS_ARCH_ARM, CS_MODE_ARM, 4},
    {"ppc64le", CS_ARCH_PPC, CS_MODE_64, 4},    {"s390x", CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN, 2},
};

static struct {
    typeof(cs_open) *open;
    typeof(cs_disasm) *disassemble;
    typeof(cs_free) *free;
    typeof(cs_close) *close;
} capstone;

/* Not linked in, because relocating its tables would cost every server megabytes, and every command milliseconds. */
static bool load_capstone(void)
{
    static bool was_tried;
    void *library = was_tried ? NULL : dlopen(LIBRARY_OF(CS_API_MAJOR), RTLD_NOW);
    if (library) {
        capstone.open = dlsym(library, "cs_open");
        capstone.disassemble = dlsym(library, "cs_disasm");
        capstone.free = dlsym(library, "cs_free");
        capstone.close = dlsym(library, "cs_close");
    } else if (!was_tried) {
        log_line("code is shown as bytes: %s", dlerror());
    }
    was_tried = true;
    return capstone.open && capstone.disassemble && capstone.free && capstone.close;
}

static bool is_direct_branch(const cs_insn *instruction)
{
    const char *last = strrchr(instruction->op_str, ' ');
    last = last ? last + 1 : instruction->op_str;
    const char *const prefixes[] = {"j", "call", "loop", "b.", "cb", "tb"}, *mnemonic = instruction->mnemonic;
    bool branches = strcmp(mnemonic, "b") == 0 || strcmp(mnemonic, "bl") == 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        branches |= strncmp(mnemonic, prefixes[i], strlen(prefixes[i])) == 0;
    return branches && last[0] && !last[strspn(last, "#0123456789abcdefx")];
}

/* Returns how many bytes it took. `likeness` gets the text less a branch's destination. */
static size_t decode(csh handle, size_t step, struct slice code, size_t offset, struct buffer *text, size_t *likeness)
{
    cs_insn *instruction;
    if (!handle ||
        capstone.disassemble(handle, code.bytes + offset, code.size - offset, offset, 1, &instruction) != 1) {
        step = MIN(step, code.size - offset);
        buffer_append_text(text, ".byte");
        for (size_t i = 0; i < step; i++)
            buffer_printf(text, " %02x", code.bytes[offset + i]);
        *likeness = text->length;
        return step;
    }
    buffer_printf(text, "%s%s%s", instruction->mnemonic, instruction->op_str[0] ? " " : "", instruction->op_str);
    *likeness = is_direct_branch(instruction) ? (size_t)(strrchr(buffer_text(text), ' ') - text->bytes) : text->length;
    size_t size = instruction->size;
    capstone.free(instruction, 1);
    return size;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct ringside_relocation *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static row_list disassemble(const char *target_name, const struct result *result)
{
    csh handle = 0;
    size_t step = 8;
    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++)
        if (strcmp(target->name, target_name) == 0 && load_capstone() &&
            capstone.open(target->architecture, target->mode, &handle) == CS_ERR_OK)
            step = target->step;

    /* Where instructions have a fixed width, a relocation covers the opcode too, and masking would wipe it. */
    AUTO_BUFFER masked = {0};
    result_mask_code(result, &masked);
    struct slice code = {handle && step > 1 ? result->code.bytes : (const uint8_t *)masked.bytes, masked.length};
    size_t count = result_relocation_count(result), next = 0;
    AUTO_FREE struct ringside_relocation *relocations = allocate_zeroed((count + 1) * sizeof *relocations);
    for (size_t i = 0; i < count; i++)
        relocations[i] = result_relocation(result, i);
    qsort(relocations, count, sizeof *relocations, compare_offsets);

    row_list rows = {0};
    AUTO_BUFFER text = {0};
    for (size_t offset = 0, likeness; offset < code.size && rows.count < LIMIT_LISTING_ROWS; text.length = 0) {
        struct row row = {.offset = (uint32_t)offset};
        offset += decode(handle, step, code, offset, &text, &likeness);
        for (; next < count && relocations[next].offset < offset; next++) {
            text.length = likeness;
            buffer_printf(&text, " <%u:%" PRIu64 ">", relocations[next].kind, relocations[next].target);
            likeness = text.length;
        }
        row.likeness = hash_bytes(text.bytes, likeness);
        snprintf(row.text, sizeof row.text, "%s", buffer_text(&text));
        ARRAY_APPEND(&rows, row);
    }
    if (handle)
        capstone.close(&handle);
    return rows;
}

static void note_cut(struct buffer *out, size_t row_count)
{
    if (row_count == LIMIT_LISTING_ROWS)
        buffer_printf(out, "  (only the first %d instructions were read)\n", LIMIT_LISTING_ROWS);
}

void listing_write(struct buffer *out, const char *target, const struct result *result)
{
    row_list rows = disassemble(target, result);
    for (size_t i = 0; i < rows.count; i++)
        buffer_printf(out, "  %04x  %s\n", rows.items[i].offset, rows.items[i].text);
    note_cut(out, rows.count);
    free(rows.items);
}

/* ---- Lining two listings up ---- */

struct pair {
    size_t left, right; /* rows, or NO_ROW */
    bool differs;
};

typedef ARRAY_OF(struct pair) pair_list;

/* The rows between two matches stand beside each other. */
static void pair_unmatched(pair_list *pairs, size_t left, size_t left_end, size_t right, size_t right_end)
{
    for (; left < left_end || right < right_end; left++, right++)
        ARRAY_APPEND(pairs, ((struct pair){left < left_end ? left : NO_ROW, right < right_end ? right : NO_ROW, true}));
}

/* By the longest common subsequence of the next so many rows, half of which are then settled. */
static void pair_window(pair_list *pairs, const row_list *a, const row_list *b, size_t *left, size_t *right)
{
    const struct row *x = a->items + *left, *y = b->items + *right;
    size_t height = MIN(a->count - *left, LIMIT_LISTING_WINDOW), width = MIN(b->count - *right, LIMIT_LISTING_WINDOW);
    AUTO_FREE uint16_t *lengths = allocate_zeroed((height + 1) * (width + 1) * sizeof *lengths);
#define LENGTH(i, j) lengths[(i) * (width + 1) + (j)]
    for (size_t i = height; i-- > 0;)
        for (size_t j = width; j-- > 0;)
            LENGTH(i, j) =
                x[i].likeness == y[j].likeness ? LENGTH(i + 1, j + 1) + 1 : MAX(LENGTH(i + 1, j), LENGTH(i, j + 1));

    size_t i = 0, j = 0, paired_i = 0, paired_j = 0;
    while (i < height && j < width && i + j < LIMIT_LISTING_WINDOW) {
        if (x[i].likeness == y[j].likeness) {
            pair_unmatched(pairs, *left + paired_i, *left + i, *right + paired_j, *right + j);
            ARRAY_APPEND(pairs, ((struct pair){*left + i, *right + j, false}));
            paired_i = ++i;
            paired_j = ++j;
        } else if (LENGTH(i + 1, j) == LENGTH(i, j) &&
                   (i - paired_i <= j - paired_j || LENGTH(i, j + 1) < LENGTH(i, j))) {
            i++;
        } else {
            j++;
        }
    }
#undef LENGTH
    /* Once one listing has run out, nothing more can match. */
    if (*left + i == a->count || *right + j == b->count) {
        i = a->count - *left;
        j = b->count - *right;
    }
    pair_unmatched(pairs, *left + paired_i, *left + i, *right + paired_j, *right + j);
    *left += i;
    *right += j;
}

static pair_list pair_rows(const row_list *a, const row_list *b)
{
    pair_list pairs = {0};
    size_t left = 0, right = 0;
    while (left < a->count && right < b->count) {
        if (a->items[left].likeness == b->items[right].likeness)
            ARRAY_APPEND(&pairs, ((struct pair){left++, right++, false}));
        else
            pair_window(&pairs, a, b, &left, &right);
    }
    pair_unmatched(&pairs, left, a->count, right, b->count);

    /* Branches move with any change of size, which is noise; but where nothing else differs, they are the news. */
    bool any_differs = false;
    for (size_t i = 0; i < pairs.count; i++)
        any_differs |= pairs.items[i].differs;
    for (size_t i = 0; i < pairs.count && !any_differs; i++)
        pairs.items[i].differs = strcmp(a->items[i].text, b->items[i].text) != 0;
    return pairs;
}

static bool is_near_change(const pair_list *pairs, size_t index)
{
    for (size_t i = index > CONTEXT_ROWS ? index - CONTEXT_ROWS : 0; i <= index + CONTEXT_ROWS && i < pairs->count; i++)
        if (pairs->items[i].differs)
            return true;
    return false;
}

static void write_pair(struct buffer *out, const row_list *a, const row_list *b, struct pair pair)
{
    char left[sizeof a->items->text + 16] = "";
    if (pair.left != NO_ROW)
        snprintf(left, sizeof left, "%04x  %s", a->items[pair.left].offset, a->items[pair.left].text);
    const char *mark = !pair.differs ? " " : pair.left == NO_ROW ? ">" : pair.right == NO_ROW ? "<" : "|";
    buffer_printf(out, "  %-*s %s", COLUMN_WIDTH, left, mark);
    if (pair.right != NO_ROW)
        buffer_printf(out, " %04x  %s", b->items[pair.right].offset, b->items[pair.right].text);
    buffer_append_text(out, "\n");
}

void listing_write_side_by_side(struct buffer *out, const char *target, const struct result *base,
                                const struct result *result)
{
    row_list a = disassemble(target, base), b = disassemble(target, result);
    pair_list pairs = pair_rows(&a, &b);
    size_t shown = 0, unshown = 0;
    for (size_t i = 0, next = 0; i < pairs.count; i++) {
        if (shown == LIMIT_LISTING_SHOWN_ROWS) {
            unshown += pairs.items[i].differs;
        } else if (is_near_change(&pairs, i)) {
            buffer_append_text(out, i > next ? "  ...\n" : "");
            write_pair(out, &a, &b, pairs.items[i]);
            next = i + 1;
            shown++;
        }
    }
    if (unshown > 0)
        buffer_printf(out, "  ... and %zu more rows differ\n", unshown);
    note_cut(out, MAX(a.count, b.count));
    free(pairs.items);
    free(a.items);
    free(b.items);
}

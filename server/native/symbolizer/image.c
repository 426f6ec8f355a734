#include "server/native/symbolizer/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "server/native/symbolizer/debug_files.h"
#include "server/native/wire.h"

/* In place of libdw's own search, which would ask debuginfod and knows only our file system. */
static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base, const char *path,
                           const char *link, GElf_Word checksum, char **found_path)
{
    (void)name, (void)base, (void)path;
    Dwarf_Addr dwarf_bias;
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    struct debug_search *search = *context;
    if (!search || dwarf_bias != (Dwarf_Addr)-1) /* it has DWARF, and asks for the supplement */
        return -1;
    search->link = link;
    search->checksum = checksum;
    return debug_file_find(search, found_path);
}

/* dwz moves what several files have in common to another. */
static void open_supplement(struct image *image, Dwarf *dwarf, const char *path, int root)
{
    struct debug_search search = {.root = root, .path = path};
    const void *build_id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &search.link, &build_id);
    if (size <= 0)
        return;
    search.build_id = build_id;
    search.build_id_size = (size_t)size;
    AUTO_FREE char *found_path = NULL;
    image->supplement_fd = debug_file_find(&search, &found_path);
    image->supplement = image->supplement_fd >= 0 ? dwarf_begin(image->supplement_fd, DWARF_C_READ) : NULL;
    if (image->supplement)
        dwarf_setalt(dwarf, image->supplement);
    else
        image->warning = "the file that .gnu_debugaltlink names is missing";
}

static bool is_cut_short(Elf *elf, int fd)
{
    GElf_Ehdr header;
    return !gelf_getehdr(elf, &header) ||
           header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize > file_stamp_of(fd).size;
}

void image_open(struct image *image, int fd, const char *path, int root, bool skip_dwarf)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    *image = (struct image){.session = dwfl_begin(&callbacks), .supplement_fd = -1};
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module =
        image->session && copy >= 0 ? dwfl_report_elf(image->session, path, path, copy, 0, true) : NULL;
    if (!module) {
        if (copy >= 0)
            close(copy);
        image->warning = "the file is corrupt";
        return;
    }
    dwfl_report_end(image->session, NULL, NULL);
    Dwarf_Addr bias;
    image->elf = dwfl_module_getelf(module, &bias);
    if (!image->elf || is_cut_short(image->elf, fd))
        image->warning = "the file is corrupt";
    else if (skip_dwarf)
        image->warning = "its debug information is corrupt, or takes too much time or memory to read";

    struct debug_search search = {.root = root, .path = path};
    int build_id_size = dwfl_module_build_id(module, &search.build_id, &bias);
    search.build_id_size = (size_t)MAX(build_id_size, 0);
    image->build_id = build_id_text(search.build_id, search.build_id_size);

    void **context;
    const char *debug_path = NULL;
    dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = &search;
    functions_read(&image->functions, module);
    Dwarf *dwarf = skip_dwarf ? NULL : dwfl_module_getdwarf(module, &image->dwarf_bias);
    *context = NULL;
    dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, &debug_path);
    if (dwarf)
        open_supplement(image, dwarf, debug_path ? debug_path : path, root);
    sources_read(&image->sources, dwarf);
}

void image_close(struct image *image)
{
    sources_free(&image->sources);
    functions_free(&image->functions);
    free(image->build_id);
    dwfl_end(image->session);
    dwarf_end(image->supplement);
    if (image->supplement_fd >= 0)
        close(image->supplement_fd);
}

bool image_address_of(const struct image *image, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}

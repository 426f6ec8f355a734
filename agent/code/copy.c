#include "agent/code/copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/code/lock.h"
#include "agent/code/table.h"
#include "agent/host.h"

static bool is_live(const struct code_copy *copy)
{
    bool live = false;
    code_lock_politely();
    for (int stubs = 0; stubs <= 1; stubs++) {
        const struct range *range = span_tree_containing(code_table_level(stubs), copy->start);
        live |= range && range->id == copy->range_id && copy->size <= span_end(&range->span) - copy->start;
    }
    code_unlock();
    return live;
}

void code_copy_out(const struct copy_code_request *request, int memfd)
{
    struct stat status;
    /* Only a memfd has seals, and writing to one cannot block. */
    if (fcntl(memfd, F_GET_SEALS) < 0 || fstat(memfd, &status) < 0)
        return;
    uint64_t limit = MIN((uint64_t)status.st_size, host_file_size_limit());
    for (uint64_t i = 0; i < request->count; i++) {
        struct code_copy copy;
        if (pread(memfd, &copy, sizeof copy, (off_t)(request->list_offset + i * sizeof copy)) != sizeof copy)
            return;
        /* The kernel reads the code, so a range that is no longer mapped is an error here, not a crash. */
        if (copy.file_offset <= limit && copy.size <= limit - copy.file_offset && is_live(&copy))
            syscall(SYS_pwrite64, memfd, copy.start, (size_t)copy.size, copy.file_offset);
    }
}

#include "preload/memory/resident.h"

#include "common/files.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "common/task.h"
#include "common/text.h"
#include "preload/state/host.h"
#include "preload/sys/self.h"
#include "preload/unwind/modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum { TOTAL_PER_COUNT = 16, LEAST_TOTAL_BYTES = 4 << 20, PAGE_PRESENT_BIT = 63 };

static WIPED struct {
    int64_t total_bytes;
    uint64_t arena_bytes;
    uint32_t frame_count;
} counted;

/* Of a file, mincore says what is in the page cache, and not what is mapped. */
static uint64_t count_mapped_bytes(long pagemap_fd, struct range range) {
    uint64_t pages[512] = {0};
    uint64_t page_bytes = getauxval(AT_PAGESZ);
    uint64_t count = 0;
    for (uint64_t page = range.start / page_bytes, end = range.end / page_bytes; page < end; page += COUNT_OF(pages)) {
        size_t size = MIN(end - page, COUNT_OF(pages)) * sizeof(*pages);
        long length = SYS(pread64, pagemap_fd, pages, size, page * sizeof(*pages));
        for (long i = 0; i < length / (long)sizeof(*pages); i++)
            count += pages[i] >> PAGE_PRESENT_BIT;
    }
    return count * page_bytes;
}

/* The program itself reads unwind tables only to throw. */
static long count_code_bytes(void *unused) {
    (void)unused;
    long fd = SYS(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    uint64_t bytes = count_mapped_bytes(fd, (struct range){(uintptr_t)self_start, (uintptr_t)wiped_start});
    for (const struct module *module = modules_first(); module; module = module->next)
        bytes += module->link_map ? count_mapped_bytes(fd, module->unwind_tables) : 0;
    SYS(close, fd);
    return (long)bytes;
}

struct ledger_resident resident_read(bool roughly) {
    struct ledger_header *header = ledger.header;
    struct ledger_resident *resident = &header->resident;
    task_read_resident(0, resident);
    int64_t total_bytes = (int64_t)resident->bytes;
    bool counts = !roughly || labs(total_bytes - counted.total_bytes) > counted.total_bytes / TOTAL_PER_COUNT;
    if (counts) {
        counted.total_bytes = total_bytes;
        counted.arena_bytes = arena_resident_bytes((struct range){(uintptr_t)wiped_start, (uintptr_t)wiped_end});
    }
    if (counts && resident->peak_bytes >= LEAST_TOTAL_BYTES && counted.frame_count != header->frame_count) {
        counted.frame_count = header->frame_count;
        long code_bytes = private_fds_run(count_code_bytes, NULL);
        resident->code_bytes = (uint64_t)MAX(code_bytes, 0);
    }
    resident->ledger_bytes = total_bytes ? ledger_file_bytes() : 0;
    resident->arena_bytes = total_bytes ? counted.arena_bytes + ledger_private_bytes() : 0;
    if (counts)
        header->peak_rss_bytes = MAX(header->peak_rss_bytes, ledger_own_peak_bytes(resident));
    return *resident;
}

uint64_t resident_read_total(void) {
    char line[96]; /* "SIZE RESIDENT ...", in pages */
    const char *cursor = files_read("/proc/thread-self/statm", line, sizeof(line)) > 0 ? strchr(line, ' ') : NULL;
    if (!cursor)
        return 0;
    cursor++;
    return text_read_number(&cursor, 10) * getauxval(AT_PAGESZ);
}

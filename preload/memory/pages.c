#include "preload/memory/pages.h"

#include "common/sys.h"
#include "preload/sys/private_fds.h"

#include <string.h>
#include <sys/ioctl.h>

enum { PRESENT_BIT = 63, FILE_BIT = 61, EXCLUSIVE_BIT = 56 };

/* Linux 6.7's PAGEMAP_SCAN, which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};
struct scan_region {
    uint64_t start, end, categories;
};
#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_request)
enum { CATEGORY_ZERO_PAGE = 1 << 5 };

static bool scan_for_zero_page(struct pages *pages) {
    struct scan_region regions[WINDOW_PAGES / 2] = {0};
    struct scan_request request = {.size = sizeof(request),
                                   .start = pages->window.start,
                                   .end = pages->window.end,
                                   .regions = (uintptr_t)regions,
                                   .region_count = COUNT_OF(regions),
                                   .category_mask = CATEGORY_ZERO_PAGE,
                                   .return_mask = CATEGORY_ZERO_PAGE};
    long count = private_fds_is_sandboxed() ? -1 : SYS(ioctl, pages->pagemap_fd, SCAN_PAGEMAP, &request);
    for (long i = 0; i < count; i++)
        memset(pages->states + ((regions[i].start - pages->window.start) >> pages->shift), 0,
               (regions[i].end - regions[i].start) >> pages->shift);
    return count >= 0;
}

/* In pagemap the zero page looks like one that is shared since a fork. */
static void drop_zero_page(struct pages *pages) {
    size_t count = pages_in_window(pages);
    if (!memchr(pages->states, PAGE_RESIDENT | PAGE_SHARED, count) || scan_for_zero_page(pages) || pages->may_share)
        return;
    for (size_t i = 0; i < count; i++)
        pages->states[i] = pages->states[i] == PAGE_RESIDENT;
}

static void read_pagemap(struct pages *pages, enum page_backing backing) {
    uint64_t entries[WINDOW_PAGES] = {0};
    size_t count = pages_in_window(pages);
    SYS(pread64, pages->pagemap_fd, entries, count * sizeof(*entries),
        (pages->window.start >> pages->shift) * sizeof(*entries));
    for (size_t i = 0; i < count; i++)
        if (entries[i] >> PRESENT_BIT && (backing == PAGES_SHARED || !(entries[i] >> FILE_BIT & 1)))
            pages->states[i] = entries[i] >> EXCLUSIVE_BIT & 1 ? PAGE_RESIDENT : PAGE_RESIDENT | PAGE_SHARED;
    if (pages->skips_zero_page && backing != PAGES_SHARED)
        drop_zero_page(pages);
}

void pages_read(struct pages *pages, struct range window, enum page_backing backing) {
    pages->window = window;
    memset(pages->states, 0, pages_in_window(pages));
    bool needs_pagemap = backing == PAGES_ANONYMOUS ? pages->reads_sharing || pages->skips_zero_page
                                                    : backing == PAGES_OF_FILE || !pages->is_copy;
    if (needs_pagemap && pages->pagemap_fd >= 0)
        read_pagemap(pages, backing);
    else if (backing != PAGES_OF_FILE)
        SYS(mincore, window.start, window.end - window.start, pages->states);
}

INLINE bool counts(const struct pages *pages, size_t index, unsigned unwanted) {
    return (pages->states[index] & (PAGE_RESIDENT | unwanted)) == PAGE_RESIDENT;
}

uint64_t pages_count_bytes(const struct pages *pages, struct range range, unsigned unwanted) {
    range = (struct range){MAX(range.start, pages->window.start), MIN(range.end, pages->window.end)};
    if (range.start >= range.end)
        return 0;
    size_t first = (range.start - pages->window.start) >> pages->shift;
    size_t last = (range.end - 1 - pages->window.start) >> pages->shift;
    uintptr_t mask = ((uintptr_t)1 << pages->shift) - 1;
    uint64_t count = 0;
    for (size_t i = first; i <= last; i++)
        count += counts(pages, i, unwanted);
    return (count << pages->shift) - (counts(pages, first, unwanted) ? range.start & mask : 0) -
           (counts(pages, last, unwanted) ? -range.end & mask : 0);
}

/* Which pages of the process are in RAM, a window at a time. Free of malloc, stdio and locks.
 *
 * mincore takes 0.6 ms for a GiB, but counts the kernel's zero page, and of a file tells what is in the page cache.
 * /proc/self/pagemap takes 9 ms, and also tells which pages another process has too. */
#pragma once

#include "preload/sys/arena.h"

enum { WINDOW_BYTES = 2 << 20, WINDOW_PAGES = WINDOW_BYTES >> 12 };

/* PAGE_INHERITED is the caller's to set. */
enum { PAGE_RESIDENT = 1, PAGE_SHARED = 2, PAGE_INHERITED = 4 };

/* Of a file's private mapping, only the pages that were written count. */
enum page_backing { PAGES_ANONYMOUS, PAGES_OF_FILE, PAGES_SHARED };

struct pages {
    long pagemap_fd; /* negative if there is none */
    unsigned shift;
    bool reads_sharing, skips_zero_page;
    bool may_share; /* with a parent or a child, so a shared page need not be the zero page */
    bool is_copy;   /* made by a fork, which left out the page tables of shared memory */
    struct range window;
    unsigned char states[WINDOW_PAGES];
};

/* The range, as far as the next multiple of WINDOW_BYTES. */
INLINE struct range pages_first_window(struct range range) {
    uintptr_t end = (range.start | (WINDOW_BYTES - 1)) + 1;
    return (struct range){range.start, end < range.end ? end : range.end};
}

INLINE size_t pages_in_window(const struct pages *pages) {
    return (pages->window.end - pages->window.start) >> pages->shift;
}

/* What cannot be read is not resident. */
void pages_read(struct pages *pages, struct range window, enum page_backing backing);

/* How much of the range lies in the window, on resident pages that have none of those flags. */
uint64_t pages_count_bytes(const struct pages *pages, struct range range, unsigned unwanted);

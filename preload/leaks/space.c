#include "preload/leaks/space.h"

#include "common/files.h"
#include "common/sys.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

enum { FIRST_CAPACITY = 256, MIN_SKIPPED_BYTES = 256 << 20, PROBE_PAGES = 1 << 15, MOST_FETCHED_BYTES = 256 << 20 };

static bool add_area(const struct area *area, void *context) {
    struct space *space = context;
    size_t count = space->area_count;
    if (count == 0 || (count >= FIRST_CAPACITY && !(count & (count - 1)))) {
        struct area *areas = arena_allocate(MAX(2 * count, (size_t)FIRST_CAPACITY) * sizeof(*areas));
        if (!areas)
            return false;
        if (count)
            memcpy(areas, space->areas, count * sizeof(*areas));
        space->areas = areas;
    }
    space->areas[space->area_count++] = *area;
    return true;
}

int space_init(struct space *space) {
    *space = (struct space){.page_bytes = getauxval(AT_PAGESZ), .pagemap_fd = -1};
    int error = areas_visit(add_area, space);
    if (error)
        return error;
    space->pagemap_fd = (int)SYS(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (space_is_blank(space, (uintptr_t)space)) { /* an emulator's */
        space_deinit(space);
        space->pagemap_fd = -1;
    }
    return 0;
}

void space_deinit(const struct space *space) {
    if (space->pagemap_fd >= 0)
        SYS(close, space->pagemap_fd);
    if (space->copy && space->memory_fd >= 0)
        SYS(close, space->memory_fd);
}

const struct area *space_area_from(const struct space *space, uintptr_t address) {
    size_t low = 0;
    for (size_t high = space->area_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (space->areas[middle].range.end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low < space->area_count ? &space->areas[low] : NULL;
}

struct range space_area_at(const struct space *space, uintptr_t address) {
    const struct area *area = space_area_from(space, address);
    return area && area->readable && area->range.start <= address ? area->range : (struct range){0};
}

bool space_is_blank(struct space *space, uintptr_t address) {
    const size_t entry_bytes = sizeof(*space->window_pages);
    if (space->pagemap_fd < 0)
        return false;
    if (!range_contains(&space->window, address)) {
        uintptr_t page = address / space->page_bytes;
        long length =
            SYS(pread64, space->pagemap_fd, space->window_pages, sizeof(space->window_pages), page * entry_bytes);
        size_t pages = length > 0 ? (size_t)length / entry_bytes : 0;
        space->window = (struct range){page * space->page_bytes, (page + pages) * space->page_bytes};
        if (!pages)
            return false;
    }
    return !(space->window_pages[(address - space->window.start) / space->page_bytes] & PAGE_PRESENT_OR_SWAPPED);
}

/* Linux 6.7's PAGEMAP_SCAN. Returns 0 where it is not known. */
static uintptr_t ask_for_written(const struct space *space, struct range range) {
    enum { IS_PRESENT = 8, IS_SWAPPED = 16 };
    uint64_t found[3] = {0}; /* start, end and categories */
    struct {
        uint64_t size, flags, start, end, walk_end, found, found_count, max_pages;
        uint64_t inverted_mask, all_mask, any_mask, return_mask;
    } scan = {.size = sizeof(scan),
              .start = range.start,
              .end = range.end,
              .found = (uintptr_t)found,
              .found_count = 1,
              .max_pages = 1,
              .any_mask = IS_PRESENT | IS_SWAPPED,
              .return_mask = IS_PRESENT | IS_SWAPPED};
    long count = SYS(ioctl, space->pagemap_fd, _IOWR('f', 16, scan), &scan);
    return count < 0 ? 0 : count ? found[0] : scan.walk_end;
}

/* A figure of a file in /proc, or -1. */
static long read_kib(const char *path, const char *label) {
    char line[64];
    if (files_read_lines(path, (const char *[]){label, NULL}, line, sizeof(line)) <= 0)
        return -1;
    const char *digits = line + strcspn(line, "0123456789");
    return (long)text_read_number(&digits, 10);
}

static long swapped_private_kib(void) {
    return read_kib("/proc/thread-self/status", "\nVmSwap:");
}

/* mincore takes a byte for a page where pagemap takes eight, but it does not see a page that is swapped out. */
static uintptr_t look_for_resident(struct space *space, struct range range) {
    static char none[PROBE_PAGES];
    static unsigned char pages[PROBE_PAGES];
    uintptr_t at = range.start;
    for (size_t count; (count = MIN((range.end - at) / space->page_bytes, sizeof(pages)));
         at += count * space->page_bytes)
        if (SYS(mincore, at, count * space->page_bytes, pages) != 0 || memcmp(pages, none, count) != 0)
            break;
    if (at > range.start && !swapped_private_kib())
        return at;
    space->unskipped = (struct range){range.start, at + PROBE_PAGES * space->page_bytes};
    return range.start;
}

/* Where to go on in a range of one area that follows a blank page. A sanitizer reserves terabytes. */
static uintptr_t skip_blank(struct space *space, struct range range) {
    range.end -= range.end % space->page_bytes;
    if (range.start + MIN_SKIPPED_BYTES > range.end || range.start != space->window.end ||
        range_contains(&space->unskipped, range.start))
        return range.start;
    return ask_for_written(space, range) ?: look_for_resident(space, range);
}

bool space_is_on_disk(struct space *space, const struct area *area) {
    if (area->backing != AREA_FILE)
        return false;
    if (area->unnamed_device && area->unnamed_device != space->asked_device) {
        char word[16], lines[1024];
        struct text text = TEXT_OVER(word);
        text_add(&text, " 0:");
        text_add_number(&text, space->asked_device = area->unnamed_device);
        text_add(&text, " ");
        files_read_lines("/proc/thread-self/mountinfo", (const char *[]){word, NULL}, lines, sizeof(lines));
        space->is_device_in_memory = strstr(lines, " - tmpfs ") || strstr(lines, " - hugetlbfs ");
    }
    return !area->unnamed_device || !space->is_device_in_memory;
}

/* Reading a hole in shared memory would fill it, so absent pages are read only if some of them are in swap. */
static bool may_be_stored(struct space *space, const struct area *area) {
    if (space->shared_reading != SHARED_IF_STORED)
        return false;
    if (space_is_on_disk(space, area))
        return true;
    if (space->shared_swap == SWAP_NOT_ASKED) {
        long swapped_kib = read_kib("/proc/thread-self/smaps_rollup", "\nSwap:");
        space->shared_swap = swapped_kib > 0 && swapped_kib > swapped_private_kib() ? SWAP_USED : SWAP_UNUSED;
    }
    return space->shared_swap == SWAP_USED;
}

static bool is_in_ram(struct space *space, const struct area *area, uintptr_t page) {
    if (!range_contains(&space->in_ram_window, page)) {
        size_t size = MIN(area->range.end - page, sizeof(space->in_ram) * space->page_bytes);
        space->in_ram_window = (struct range){page, page + size};
        if (SYS(mincore, page, size, space->in_ram) != 0)
            memset(space->in_ram, 0, sizeof(space->in_ram));
    }
    return space->in_ram[(page - space->in_ram_window.start) / space->page_bytes] & 1;
}

static bool is_shared_page_read(struct space *space, const struct area *area, uintptr_t address) {
    if (is_in_ram(space, area, address & ~(space->page_bytes - 1)))
        return true;
    if (!may_be_stored(space, area))
        return false;
    bool is_within_limit = space->fetched_bytes < MOST_FETCHED_BYTES;
    *(is_within_limit ? &space->fetched_bytes : &space->unread_bytes) += space->page_bytes;
    return is_within_limit;
}

/* The kernel lets a process read through this file what it has protected from itself. */
static struct range copy_sealed(struct space *space, struct range piece) {
    if (!space->copy && (space->copy = arena_allocate(space->page_bytes)))
        space->memory_fd = (int)SYS(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    size_t size = piece.end - piece.start;
    uintptr_t copy = (uintptr_t)space->copy + piece.start % space->page_bytes;
    if (space->copy && SYS(pread64, space->memory_fd, copy, size, piece.start) == (long)size)
        return (struct range){copy, copy + size};
    space->unread_bytes += size;
    return (struct range){0};
}

struct range space_next_piece(struct space *space, struct range *rest) {
    for (const struct area *area; rest->start < rest->end && (area = space_area_from(space, rest->start));) {
        /* Without pagemap, a sealed page cannot be told from a reservation. */
        rest->start = MAX(rest->start, area->readable || space->pagemap_fd >= 0 ? area->range.start : area->range.end);
        while (rest->start < MIN(rest->end, area->range.end)) {
            struct range piece = {rest->start, MIN((rest->start | (space->page_bytes - 1)) + 1, rest->end)};
            rest->start = piece.end;
            bool ignores_page_table = area->shared && space->shared_reading != SHARED_IF_MAPPED;
            if (ignores_page_table && !is_shared_page_read(space, area, piece.start))
                continue;
            if (!ignores_page_table && space_is_blank(space, piece.start))
                rest->start = skip_blank(space, (struct range){piece.end, MIN(rest->end, area->range.end)});
            else if (area->readable
                         ? arena_is_readable(piece.start) /* it may have a guard, a key, or a file cut short */
                         : (piece = copy_sealed(space, piece)).end != 0)
                return piece;
        }
    }
    return (struct range){0};
}

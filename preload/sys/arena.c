#include "preload/sys/arena.h"

#include "common/sys.h"
#include "preload/sys/cold.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_REGIONS = 512, MIN_REGION_BYTES = 1 << 20, REGION_UNIT_BYTES = 1 << 16, MAX_SMALL_BYTES = 2048 };

/* Not wiped: a child needs the list to unmap them. */
static struct range regions[MAX_REGIONS];
static size_t region_count;

static WIPED struct {
    struct range spare, small;
    size_t total_bytes;
} arena;

void *arena_map(size_t size) {
    long address = SYS(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return address < 0 ? NULL : (void *)address;
}

static struct range add_region(size_t size) {
    size = ROUND_UP(size, REGION_UNIT_BYTES);
    uintptr_t start = region_count < MAX_REGIONS ? (uintptr_t)arena_map(size) : 0;
    if (!start)
        return (struct range){0};
    SYS(madvise, start, size, MADV_WIPEONFORK); /* fork then copies no page tables */
    SYS(madvise, start, size, MADV_NOHUGEPAGE); /* most of it is sparse */
    arena.total_bytes += size;
    regions[region_count] = (struct range){start, start + size};
    BARRIER();
    return regions[region_count++];
}

static uintptr_t take(struct range *spare, size_t size) {
    spare->start += size;
    return spare->start - size;
}

static uintptr_t take_large(size_t size) {
    /* Regions grow with the total, so that their number stays small; but not at a limit on the address space. */
    size_t more = MAX((size_t)MIN_REGION_BYTES, arena.total_bytes / 16);
    struct range from = arena.spare.end - arena.spare.start >= size ? arena.spare : add_region(size + more);
    from = from.start ? from : add_region(size);
    if (!from.start)
        return 0;
    arena.spare = from;
    return take(&arena.spare, size);
}

/* Small pieces lie together, since between large and sparse ones each would have a page to itself. */
void *arena_allocate(size_t size) {
    COLD_SCOPE();
    size = ROUND_UP(size, 64);
    if (size > MAX_SMALL_BYTES)
        return (void *)take_large(size);
    if (arena.small.end - arena.small.start < size) {
        uintptr_t start = take_large(REGION_UNIT_BYTES);
        if (!start)
            return NULL;
        arena.small = (struct range){start, start + REGION_UNIT_BYTES};
    }
    return (void *)take(&arena.small, size);
}

void arena_discard(void *piece, size_t size) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    uintptr_t start = ROUND_UP((uintptr_t)piece, page_bytes);
    uintptr_t end = ((uintptr_t)piece + size) / page_bytes * page_bytes;
    if (start < end)
        SYS(madvise, start, end - start, MADV_DONTNEED);
}

void arena_forget(void) {
    for (; region_count > 0; region_count--)
        SYS(munmap, regions[region_count - 1].start, regions[region_count - 1].end - regions[region_count - 1].start);
}

void arena_advise(int advice) {
    for (size_t i = 0; i < region_count; i++)
        SYS(madvise, regions[i].start, regions[i].end - regions[i].start, advice);
}

const struct range *arena_regions(size_t *count) {
    *count = region_count;
    return regions;
}

size_t arena_count_resident_bytes(struct range range) {
    unsigned char pages[4096] = {0};
    size_t page_bytes = getauxval(AT_PAGESZ);
    size_t count = 0;
    for (uintptr_t at = range.start; at < range.end; at += sizeof(pages) * page_bytes) {
        size_t size = MIN(range.end - at, sizeof(pages) * page_bytes);
        if (SYS(mincore, at, size, pages) != 0)
            continue;
        for (size_t i = 0; i < size / page_bytes; i++)
            count += pages[i] & 1;
    }
    return count * page_bytes;
}

size_t arena_resident_bytes(struct range tables) {
    size_t bytes = arena_count_resident_bytes(tables);
    for (size_t i = 0; i < region_count; i++)
        bytes += arena_count_resident_bytes(regions[i]);
    return bytes;
}

bool arena_is_readable(uintptr_t address) {
    /* The kernel compares the word, and then has no waiter to wake or to move. Every sandbox allows this call. */
    static uint32_t nowhere;
    long result = SYS(futex, address & ~(uintptr_t)7, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &nowhere, 1);
    return result == 0 || result == -EAGAIN;
}

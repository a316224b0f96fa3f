#include "preload/sys/arena.h"

#include "common/sys.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_REGIONS = 512, MIN_REGION_BYTES = 1 << 20, REGION_UNIT_BYTES = 1 << 16, MAX_SMALL_BYTES = 2048 };
enum { SPACE_PER_STEP = 4096, LEAST_STEP_BYTES = 64 << 20, MOST_STEPS = 12, SLACK_PAGES = 7 };
enum { FIXED_NOREPLACE = 0x100000 }; /* before Linux 4.17, the address is only a hint */

/* Not wiped: a child needs the list to unmap them. */
static struct range regions[MAX_REGIONS];
static size_t region_count;

/* A few empty pages, each a mapping of its own while they are held. */
static struct {
    long start;
    bool is_held;
} slack;

static WIPED struct {
    struct range spare, small;
    size_t total_bytes;
} arena;

void *arena_map(size_t size) {
    long address = SYS(mmap, NULL, size, PROT_READ | PROT_WRITE, ARENA_MAP_FLAGS, -1);
    return address < 0 ? NULL : (void *)address;
}

/* A 4096th of the address space is 32 GiB on most machines. A dozen of those stay within what sanitizers allow. */
long arena_map_apart(size_t size, int flags, int fd) {
    uintptr_t step = ROUND_UP((uintptr_t)self_start / SPACE_PER_STEP, MIN_REGION_BYTES);
    uintptr_t wanted = (uintptr_t)self_start / MIN_REGION_BYTES * MIN_REGION_BYTES;
    for (unsigned steps = 0; step >= LEAST_STEP_BYTES && steps < MOST_STEPS; steps++) {
        wanted -= step;
        long address = SYS(mmap, wanted, size, PROT_READ | PROT_WRITE, flags | FIXED_NOREPLACE, fd);
        if (address >= 0)
            return address;
        if (address != -EEXIST)
            break;
    }
    return SYS(mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd);
}

void arena_hold_slack(void) {
    size_t page_bytes = getauxval(AT_PAGESZ);
    slack.start = slack.start ?: SYS(mmap, NULL, SLACK_PAGES * page_bytes, PROT_NONE, ARENA_MAP_FLAGS, -1);
    for (size_t page = 1; slack.start > 0 && !slack.is_held && page < SLACK_PAGES; page += 2)
        SYS(madvise, (size_t)slack.start + page * page_bytes, page_bytes, MADV_RANDOM);
    slack.is_held = true;
}

/* If it fails, the slack is left for the mapping that the caller makes instead. */
bool arena_extend(uintptr_t end, size_t size) {
    size_t page_bytes = getauxval(AT_PAGESZ);
    long address = SYS(mremap, end - page_bytes, page_bytes, page_bytes + size, 0);
    if (address == -ENOMEM && slack.start > 0) {
        SYS(madvise, slack.start, SLACK_PAGES * page_bytes, MADV_NORMAL);
        slack.is_held = false;
        address = SYS(mremap, end - page_bytes, page_bytes, page_bytes + size, 0);
    }
    if (address >= 0 && slack.start)
        arena_hold_slack();
    return address >= 0;
}

static bool add_region(size_t size) {
    long start = region_count < MAX_REGIONS ? arena_map_apart(size, ARENA_MAP_FLAGS, -1) : -ENOMEM;
    if (start < 0)
        return false;
    SYS(madvise, start, size, MADV_WIPEONFORK); /* fork then copies no page tables */
    SYS(madvise, start, size, MADV_NOHUGEPAGE); /* most of it is sparse */
    arena.spare = regions[region_count] = (struct range){(uintptr_t)start, (uintptr_t)start + size};
    BARRIER();
    region_count++;
    return true;
}

static bool grow(size_t size) {
    size = ROUND_UP(size, REGION_UNIT_BYTES);
    if (arena.spare.end && arena_extend(arena.spare.end, size))
        regions[region_count - 1].end = arena.spare.end += size;
    else if (!add_region(size))
        return false;
    arena.total_bytes += size;
    return true;
}

static uintptr_t take(struct range *spare, size_t size) {
    spare->start += size;
    return spare->start - size;
}

static uintptr_t take_large(size_t size) {
    /* It grows by a share of the total, so that it seldom has to; but not at a limit on the address space. */
    size_t more = MAX((size_t)MIN_REGION_BYTES, arena.total_bytes / 16);
    if (arena.spare.end - arena.spare.start < size && !grow(size + more) && !grow(size))
        return 0;
    return take(&arena.spare, size);
}

/* Small pieces lie together, since between large and sparse ones each would have a page to itself. */
void *arena_allocate(size_t size) {
    SLOW_PATH_SCOPE();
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

#include "preload/memory/census_walk.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "preload/memory/census_heap.h"
#include "preload/memory/mappings.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"

#include <errno.h>
#include <fcntl.h>

enum {
    MOST_GUARD_BYTES = 64 << 10,
    MOST_PAGES_TO_GUARD = 4, /* from the start of a stack as the unwinder has it */
    MOST_STACK_BYTES = 64 << 20,
    ARENA_BYTES = 64 << 20, /* glibc aligns the heaps of its other arenas to this */
};

enum owner { OWNER_MAPPING, OWNER_MODULE, OWNER_THREAD, OWNER_PARENT };

static uintptr_t page_bytes_of(const struct census_walk *walk) {
    return (uintptr_t)1 << walk->count.pages.shift;
}

/* `stack` is a mapping's. */
static void add_private_window(struct census_count *count, enum owner owner, uint32_t stack) {
    struct pages *pages = &count->pages;
    uint64_t bytes = pages_count_bytes(pages, pages->window, 0);
    if (owner == OWNER_MAPPING) {
        count->census.mapped_resident_bytes += bytes;
        census_add_share(count, SHARE_MAPPED, stack, bytes);
        census_note_owners(count, stack, true);
    } else if (owner == OWNER_PARENT) {
        for (size_t i = 0; i < pages_in_window(pages); i++)
            pages->states[i] |= pages->states[i] ? PAGE_INHERITED : 0;
        census_add_inherited(count);
        census_note_owners(count, MARKER_UNKNOWN, false);
    } else {
        *(owner == OWNER_MODULE ? &count->census.global_bytes : &count->census.stack_bytes) += bytes;
        if (range_contains(&(struct range){(uintptr_t)self_start, (uintptr_t)wiped_end}, pages->window.start))
            return;
        census_note_owners(count, owner == OWNER_MODULE ? count->globals_stack : count->stacks_stack, true);
        census_note_written(count, PAGE_RESIDENT);
    }
}

/* Returns the address that it has reached. */
static uintptr_t add_range(struct census_walk *walk, const struct area *area, struct range range, enum owner owner,
                           uint32_t stack) {
    struct census_count *count = &walk->count;
    if (range.end - range.start > walk->most_bytes) {
        if (owner == OWNER_MAPPING && !area->shared && area->writable)
            walk->uncounted_stack = stack + 1;
        return range.end;
    }
    if (area->shared && (owner != OWNER_MAPPING || area->backing != AREA_MEMORY_FILE))
        return range.end;
    do {
        struct range window = pages_first_window(range);
        pages_read(&count->pages, window,
                   area->shared                        ? PAGES_SHARED
                   : area->backing >= AREA_MEMORY_FILE ? PAGES_OF_FILE
                                                       : PAGES_ANONYMOUS);
        if (area->shared)
            census_add_share(count, SHARE_SHARED, stack, pages_count_bytes(&count->pages, window, 0));
        else
            add_private_window(count, owner, stack);
        range.start = window.end;
    } while (range.start < range.end && !census_must_stop(count));
    return range.start;
}

/* The end of the library's own memory if that holds the range's start; else 0, with the range cut short of it. */
static uintptr_t skip_own(struct range *range) {
    size_t count;
    const struct range *regions = arena_regions(&count);
    for (size_t i = 0; i <= count; i++) {
        struct range own = i < count ? regions[i] : (struct range){(uintptr_t)wiped_start, (uintptr_t)wiped_end};
        if (range_contains(&own, range->start))
            return own.end;
        range->end = range_contains(range, own.start) ? own.start : range->end;
    }
    return 0;
}

/* A thread's stack lies just after its guard. The kernel may have joined it with what follows. */
static uintptr_t end_of_stack(const struct census_walk *walk, const struct area *area) {
    const struct area *guard = &walk->previous;
    if (area->backing == AREA_FIRST_STACK)
        return area->range.end;
    if (guard->readable || guard->range.end != area->range.start || guard->backing != AREA_ANONYMOUS ||
        guard->range.end - guard->range.start > MOST_GUARD_BYTES || area->range.start % ARENA_BYTES == 0)
        return 0;
    for (const struct thread *thread = process.threads; thread; thread = thread->next)
        if (range_contains(&area->range, thread->unwinder.walker.stack.end))
            return MIN(ROUND_UP(thread->unwinder.walker.stack.end + 1, page_bytes_of(walk)), area->range.end);
    return process.foreign_allocator || area->range.end - area->range.start > MOST_STACK_BYTES ? 0 : area->range.end;
}

/* From glibc 2.42 on a guard is only a mark on a page, and the kernel joins stacks with all their neighbours. Returns
 * the end of such a stack if it holds the range's start; else 0, with the range cut short of it. */
static uintptr_t skip_marked_stack(struct range *range, uintptr_t page_bytes) {
    struct range lowest = {range->end, 0};
    for (const struct thread *thread = process.threads; thread; thread = thread->next) {
        struct range stack = thread->unwinder.walker.stack;
        if (!thread->entry->end_ns && range_contains(range, stack.end) && stack.start < lowest.start)
            lowest = stack;
    }
    bool is_guarded = false; /* one in a block of the heap is not */
    for (uintptr_t below = 1; lowest.end && !is_guarded && below <= MOST_PAGES_TO_GUARD; below++)
        is_guarded = !arena_is_readable(lowest.start - below * page_bytes);
    lowest.start &= ~(page_bytes - 1);
    if (is_guarded && lowest.start <= range->start)
        return ROUND_UP(lowest.end + 1, page_bytes);
    range->end = is_guarded ? lowest.start : range->end;
    return 0;
}

/* Counts the first stretch of the range that has one owner, and returns the address that it has reached. */
static uintptr_t add_stretch(struct census_walk *walk, const struct area *area, struct range range,
                             uintptr_t stack_end) {
    const struct span *span = mappings_from(range.start);
    uintptr_t page_bytes = page_bytes_of(walk);
    uintptr_t own_end = skip_own(&range);
    if (own_end)
        return own_end;
    if (span && span->range.start < range.start + page_bytes) {
        range.end = MIN(ROUND_UP(span->range.end, page_bytes), range.end);
        return add_range(walk, area, range, OWNER_MAPPING, span->stack);
    }
    range.end = span ? MIN(span->range.start & ~(page_bytes - 1), range.end) : range.end;
    uintptr_t module_end = area->backing == AREA_BREAK ? 0 : ROUND_UP(objects_range_of(range.start).end, page_bytes);
    if (!module_end && !stack_end && area->backing == AREA_ANONYMOUS && area->writable)
        stack_end = skip_marked_stack(&range, page_bytes);
    if (module_end > range.start || stack_end > range.start) {
        range.end = MIN(module_end ?: stack_end, range.end);
        return area->executable ? range.end : add_range(walk, area, range, module_end ? OWNER_MODULE : OWNER_THREAD, 0);
    }
    if (area->backing > AREA_BREAK || area->shared || !area->writable)
        return walk->count.is_child ? add_range(walk, area, range, OWNER_PARENT, 0) : range.end;
    enum census_place place = area->backing == AREA_BREAK       ? PLACE_BREAK
                              : area->range.start % ARENA_BYTES ? PLACE_OTHER
                                                                : PLACE_ARENA;
    return range.end - range.start > walk->most_bytes ? range.end : census_count_heap(&walk->count, range, place);
}

static bool add_area(const struct area *area, void *context) {
    struct census_walk *walk = context;
    if (area->range.end <= walk->reached)
        return !census_must_stop(&walk->count);
    uintptr_t stack_end = area->writable ? end_of_stack(walk, area) : 0;
    struct range rest = {area->readable ? MAX(area->range.start, walk->reached) : area->range.end, area->range.end};
    for (bool goes_on = true; goes_on && rest.start < rest.end; goes_on = !census_must_stop(&walk->count))
        rest.start = add_stretch(walk, area, rest, stack_end);
    walk->reached = MIN(rest.start, rest.end);
    if (rest.start < rest.end)
        return false;
    walk->previous = *area;
    return !census_must_stop(&walk->count);
}

static long step(void *argument) {
    struct census_walk *walk = argument;
    struct census_count *count = &walk->count;
    census_begin_step(count, count->step.limit_ns);
    count->pages.pagemap_fd = SYS(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (count->pages.reads_sharing && count->census.sharing != SHARING_REFUSED)
        count->census.sharing = count->pages.pagemap_fd < 0 ? SHARING_REFUSED : SHARING_READ;
    count->notes_written &= count->pages.pagemap_fd >= 0;
    int error = areas_visit_from(walk->reached, add_area, walk);
    if (count->pages.pagemap_fd >= 0)
        SYS(close, count->pages.pagemap_fd);
    return error;
}

/* Where the kernel cannot list areas from an address on, a step may be used up in finding its place again. */
enum walk_result census_walk_step(struct census_walk *walk, uint64_t limit_ns) {
    uintptr_t start = walk->reached;
    walk->count.step.limit_ns = limit_ns;
    long error = private_fds_run(step, walk);
    return !error ? WALK_DONE : error == -ENOMEM && walk->reached > start ? WALK_PAUSED : WALK_FAILED;
}

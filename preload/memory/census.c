#include "preload/memory/census.h"

#include "common/private_fds.h"
#include "common/sys.h"
#include "preload/memory/census_heap.h"
#include "preload/memory/mappings.h"
#include "preload/state/host.h"
#include "preload/sys/areas.h"
#include "preload/sys/clock.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum {
    LEAST_BYTES = 4 << 20,
    LARGE_BYTES = 64 << 20, /* so much takes longer to touch than a census does, however short the run */
    LEAST_UNKNOWN_BYTES = 512 << 10,
    TOTAL_PER_UNKNOWN = 25,
    LEAST_AGE_NS = 100000000,
    TIME_PER_COST = 1000,
    TOTAL_PER_CHANGE = 20,
    MOST_GUARD_BYTES = 64 << 10,
    MOST_PAGES_TO_GUARD = 4, /* from the start of a stack as the unwinder has it */
    MOST_STACK_BYTES = 64 << 20,
    ARENA_BYTES = 64 << 20, /* glibc aligns the heaps of its other arenas to this */
    LEAST_FREE_BYTES = 8 << 20,
    PAGE_PRESENT_BIT = 63,
    PAGE_FILE_BIT = 61,
};

static WIPED struct {
    struct ledger_census *largest, *latest, *of_scan;
    uint64_t largest_bytes, latest_bytes;
    uint64_t spent_ns;
    struct map shares;
} censuses;

/* Not wiped: what the parent had when it forked. */
static struct { uint64_t heap_bytes, mapped_bytes; } inherited, bequeathed;

struct survey {
    struct census_count count;
    long pagemap_fd;
    uint64_t most_bytes; /* of a range that is counted page by page; a larger one is mostly a reservation */
    uint32_t uncounted_stack;
    struct area previous;
};

void census_note_fork(void) {
    if (!process.recording)
        return;
    bequeathed.heap_bytes = inherited.heap_bytes + (uint64_t)MAX(PEEK(ledger.header->peak.live_bytes), 0);
    bequeathed.mapped_bytes = inherited.mapped_bytes + (uint64_t)PEEK(ledger.header->mapped_bytes);
}

void census_begin_child(void) {
    inherited = bequeathed;
}

/* Of a file's private mapping, the pages that the process has written. */
static uint64_t count_written_bytes(const struct survey *survey, struct range range) {
    uint64_t pages[512] = {0};
    uint64_t page_bytes = survey->count.page_bytes;
    uint64_t count = 0;
    for (uint64_t page = range.start / page_bytes, end = range.end / page_bytes; page < end; page += COUNT_OF(pages)) {
        size_t size = MIN(end - page, COUNT_OF(pages)) * sizeof(*pages);
        long length = SYS(pread64, survey->pagemap_fd, pages, size, page * sizeof(*pages));
        for (long i = 0; i < length / (long)sizeof(*pages); i++)
            count += pages[i] >> PAGE_PRESENT_BIT & ~(pages[i] >> PAGE_FILE_BIT) & 1;
    }
    return count * page_bytes;
}

static uint64_t count_bytes(const struct survey *survey, const struct area *area, struct range range) {
    if (range.end - range.start > survey->most_bytes)
        return 0;
    if (area->shared)
        return area->backing == AREA_MEMORY_FILE ? arena_count_resident_bytes(range) : 0;
    return area->backing >= AREA_MEMORY_FILE ? count_written_bytes(survey, range) : arena_count_resident_bytes(range);
}

static void add_span(struct survey *survey, const struct area *area, struct range range, uint32_t stack) {
    uint64_t bytes = count_bytes(survey, area, range);
    if (range.end - range.start > survey->most_bytes && !area->shared && area->writable)
        survey->uncounted_stack = stack + 1;
    survey->count.census->mapped_resident_bytes += area->shared ? 0 : bytes;
    census_add_share(&survey->count, area->shared ? SHARE_SHARED : SHARE_MAPPED, stack, bytes);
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
static uintptr_t end_of_stack(const struct survey *survey, const struct area *area) {
    const struct area *guard = &survey->previous;
    if (area->backing == AREA_FIRST_STACK)
        return area->range.end;
    if (guard->readable || guard->range.end != area->range.start || guard->backing != AREA_ANONYMOUS ||
        guard->range.end - guard->range.start > MOST_GUARD_BYTES || area->range.start % ARENA_BYTES == 0)
        return 0;
    for (const struct thread *thread = process.threads; thread; thread = thread->next)
        if (range_contains(&area->range, thread->unwinder.walker.stack.end))
            return MIN(ROUND_UP(thread->unwinder.walker.stack.end + 1, survey->count.page_bytes), area->range.end);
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

/* Counts the first stretch of the range that has one owner, and returns its end. */
static uintptr_t add_stretch(struct survey *survey, const struct area *area, struct range range, uintptr_t stack_end) {
    struct ledger_census *census = survey->count.census;
    const struct span *span = mappings_from(range.start);
    uintptr_t page_bytes = survey->count.page_bytes;
    uintptr_t own_end = skip_own(&range);
    if (own_end)
        return own_end;
    if (span && span->range.start < range.start + page_bytes) {
        range.end = MIN(ROUND_UP(span->range.end, page_bytes), range.end);
        add_span(survey, area, range, span->stack);
        return range.end;
    }
    range.end = span ? MIN(span->range.start & ~(page_bytes - 1), range.end) : range.end;
    uintptr_t module_end = area->backing == AREA_BREAK ? 0 : ROUND_UP(objects_range_of(range.start).end, page_bytes);
    if (!module_end && !stack_end && area->backing == AREA_ANONYMOUS && area->writable)
        stack_end = skip_marked_stack(&range, page_bytes);
    if (module_end > range.start || stack_end > range.start) {
        range.end = MIN(module_end ?: stack_end, range.end);
        *(module_end ? &census->global_bytes : &census->stack_bytes) +=
            area->executable ? 0 : count_bytes(survey, area, range);
    } else if (area->backing <= AREA_BREAK && !area->shared && area->writable &&
               range.end - range.start <= survey->most_bytes) {
        enum census_place place = area->backing == AREA_BREAK       ? PLACE_BREAK
                                  : area->range.start % ARENA_BYTES ? PLACE_OTHER
                                                                    : PLACE_ARENA;
        census_count_heap(&survey->count, range, place);
    }
    return range.end;
}

static bool add_area(const struct area *area, void *context) {
    struct survey *survey = context;
    uintptr_t stack_end = area->writable ? end_of_stack(survey, area) : 0;
    for (struct range rest = area->range; area->readable && rest.start < rest.end;)
        rest.start = add_stretch(survey, area, rest, stack_end);
    survey->previous = *area;
    return true;
}

static void keep_largest_shares(struct ledger_census *census) {
    const struct map_table *table = censuses.shares.table;
    for (size_t i = 0; table && i <= table->mask; i++) {
        struct ledger_share *least = census->shares;
        int64_t bytes = table->entries[i].key ? (int64_t)(uintptr_t)table->entries[i].value : 0;
        for (struct ledger_share *share = least; bytes && share < census->shares + LEDGER_CENSUS_SHARES; share++)
            least = share->bytes < least->bytes ? share : least;
        if (bytes > least->bytes)
            *least = (struct ledger_share){(uint32_t)table->entries[i].key, (uint32_t)(table->entries[i].key >> 32) - 1,
                                           bytes};
    }
}

static uint64_t private_bytes_of(const struct ledger_resident *resident) {
    return resident->bytes - MIN(resident->bytes, resident->shared_bytes + resident->arena_bytes);
}

static uint64_t size_of(const struct ledger_resident *resident) {
    return private_bytes_of(resident) + resident->memory_file_bytes -
           MIN(resident->memory_file_bytes, resident->ledger_bytes);
}

/* Blocks that came while nothing was recorded cannot be told from free memory. */
static uint64_t count_unrecorded_bytes(void) {
    const struct ledger_header *header = ledger.header;
    bool is_partial = ledger_has_window(header) || process.was_paused || header->lost[LOST_HEAP] ||
                      !(header->settings.events & EVENT_HEAP) || host.own_malloc;
    return is_partial ? INT64_MAX : inherited.heap_bytes + inherited.heap_bytes / 4;
}

static long survey_areas(void *argument) {
    struct survey *survey = argument;
    survey->pagemap_fd = SYS(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    int error = areas_visit(add_area, survey);
    if (survey->pagemap_fd >= 0)
        SYS(close, survey->pagemap_fd);
    return error;
}

static void take(struct ledger_census *census, const struct ledger_resident *resident, bool is_thorough) {
    *census = (struct ledger_census){.heap_bytes = (uint64_t)MAX(ledger.header->peak.live_bytes, 0),
                                     .mapped_bytes = (uint64_t)ledger.header->mapped_bytes,
                                     .private_bytes = private_bytes_of(resident),
                                     .thorough = is_thorough};
    struct survey survey = {{census, &censuses.shares, getauxval(AT_PAGESZ), is_thorough,
                             .has_unrecorded = count_unrecorded_bytes() > LEAST_BYTES},
                            .most_bytes = 8 * resident->bytes + (UINT64_C(4) << 30)};
    map_clear(&censuses.shares);
    census->time_ns = private_fds_run(survey_areas, &survey) ? 0 : clock_now_ns();
    census_flush_share(&survey.count);
    uint64_t known_bytes =
        census->allocator_bytes + census->mapped_resident_bytes + census->stack_bytes + census->global_bytes;
    uint64_t left_bytes = census->private_bytes - MIN(known_bytes, census->private_bytes);
    /* What is left is in the range that was too large to count, or else in the mappings of a parent. */
    left_bytes = survey.uncounted_stack ? left_bytes : MIN(left_bytes, inherited.mapped_bytes);
    census->mapped_resident_bytes += left_bytes;
    census_add_share(&survey.count, SHARE_MAPPED, survey.uncounted_stack - !!survey.uncounted_stack, left_bytes);
    census_flush_share(&survey.count);
    census->unrecorded_bytes = MIN(count_unrecorded_bytes(), census->allocator_bytes);
    keep_largest_shares(census);
}

static void store(struct ledger_census *slot, struct ledger_census *census) {
    uint64_t time_ns = census->time_ns;
    if (!slot)
        return;
    census->head = slot->head;
    census->time_ns = slot->time_ns = 0;
    BARRIER();
    *slot = *census;
    STORE(slot->time_ns, time_ns);
}

static struct ledger_census *slot_at(struct ledger_census **slot) {
    uint32_t ref = *slot ? 0 : LEDGER_ADD(RECORD_CENSUS, struct ledger_census);
    return *slot = ref ? ledger_at(ref) : *slot;
}

static uint64_t held_bytes(void) {
    return (uint64_t)(MAX(ledger.header->peak.live_bytes, 0) + ledger.header->mapped_bytes);
}

static bool is_worth_it(const struct ledger_resident *resident, uint64_t now_ns) {
    bool is_mostly_absent = size_of(resident) >= LEAST_BYTES && held_bytes() > 2 * size_of(resident);
    return resident->bytes >= LEAST_BYTES &&
           (size_of(resident) >= LARGE_BYTES || is_mostly_absent || now_ns >= ledger.header->start_ns + LEAST_AGE_NS);
}

void census_consider(const struct ledger_resident *resident, bool is_due) {
    uint64_t now_ns = clock_now_ns();
    uint64_t bytes = size_of(resident);
    uint64_t step_bytes = censuses.latest_bytes / TOTAL_PER_CHANGE;
    /* A doubling always gets a census, since the peak may not last. */
    bool is_affordable =
        censuses.spent_ns * (is_due ? TIME_PER_COST / 20 : TIME_PER_COST) <= now_ns - ledger.header->start_ns ||
        bytes > 2 * censuses.largest_bytes;
    if (!is_worth_it(resident, now_ns) || !is_affordable ||
        (uint64_t)labs((int64_t)(bytes - censuses.latest_bytes)) <= step_bytes)
        return;
    struct ledger_census census;
    take(&census, resident, false);
    store(slot_at(bytes > censuses.largest_bytes ? &censuses.largest : &censuses.latest), &census);
    censuses.largest_bytes = MAX(censuses.largest_bytes, bytes);
    censuses.latest_bytes = bytes;
    censuses.spent_ns += MIN(clock_now_ns() - now_ns, 1000000 + bytes / 100); /* not what preemption adds */
}

static bool can_be_thorough(void) {
    return !process.sparse && count_unrecorded_bytes() < LEAST_FREE_BYTES;
}

void census_take_last(const struct ledger_resident *resident) {
    bool is_asked = ledger.header->settings.events & EVENT_RETENTION;
    bool is_much_unknown = resident->bytes >= 2 * (uint64_t)LEAST_BYTES &&
                           private_bytes_of(resident) >
                               held_bytes() + MAX(resident->bytes / TOTAL_PER_UNKNOWN, (uint64_t)LEAST_UNKNOWN_BYTES);
    if (!is_asked && !is_much_unknown && !is_worth_it(resident, clock_now_ns()))
        return;
    uint64_t in_use_bytes = (uint64_t)(MAX(ledger.header->peak.live_bytes, 0) * 3 / 2 + ledger.header->mapped_bytes);
    struct ledger_census census;
    take(&census, resident,
         can_be_thorough() && (is_asked || private_bytes_of(resident) >= in_use_bytes + LEAST_FREE_BYTES));
    store(slot_at(&censuses.latest), &census);
}

struct ledger_census *census_reserve(void) {
    return slot_at(&censuses.of_scan);
}

void census_take_thoroughly(struct ledger_census *slot, const struct ledger_resident *resident) {
    struct ledger_census census;
    take(&census, resident, can_be_thorough());
    store(slot, &census);
}

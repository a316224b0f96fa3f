/* When a census is taken, and which are kept. */
#include "preload/memory/census.h"

#include "preload/memory/census_walk.h"
#include "preload/memory/forks.h"
#include "preload/memory/resident.h"
#include "preload/state/host.h"
#include "preload/state/state.h"
#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    LEAST_BYTES = 4 << 20,
    LARGE_BYTES = 64 << 20, /* so much takes longer to touch than a census does, however short the run */
    LEAST_UNKNOWN_BYTES = 512 << 10,
    TOTAL_PER_UNKNOWN = 25,
    LEAST_AGE_NS = 100000000,
    TIME_PER_COST = 1000,
    TIME_PER_PRESSING_COST = 50, /* for a change that has lasted, or that no census comes near */
    TOTAL_PER_CHANGE = 20,
    TOTAL_PER_DRIFT = 10, /* of the heap and mappings during a census, which is then of no one moment */
    LEAST_FREE_BYTES = 8 << 20,
    STEP_NS = 500000, /* a sleep may take one at each end */
    REST_PER_STEP = 2,
    TIME_TO_EXEC_NS = 20000000,
    FORKS_INTERVAL_NS = 100000000, /* between looks at heirs, and at a child's page faults */
    LEAST_FAULT_BYTES = 1 << 20,
};

enum occasion { IN_STEPS, AT_END, IN_COPY };

WIPED uint64_t census_due_ns;

static WIPED struct {
    struct ledger_census *largest, *latest, *of_scan;
    uint64_t largest_bytes, latest_bytes, most_tried_bytes;
    uint64_t spent_ns, rest_ns; /* no census takes its first step before the latter */
    bool is_under_way;
    uint64_t size_bytes;  /* when that one began */
    uint64_t fault_bytes; /* when a child's last one began */
    struct {
        int64_t heirs;
        uint64_t held_bytes;
    } noting, noted; /* when the census began that is noting the owners of pages, and the last that did */
    struct census_walk walk;
} censuses;

static uint64_t size_of(const struct ledger_resident *resident) {
    return ledger_private_rss_bytes(resident) + resident->memory_file_bytes -
           MIN(resident->memory_file_bytes, resident->ledger_bytes);
}

static uint64_t held_bytes(void) {
    return (uint64_t)(MAX(ledger.header->peak.live_bytes, 0) + ledger.header->mapped_bytes);
}

static uint64_t distance(uint64_t a, uint64_t b) {
    return (uint64_t)labs((int64_t)(a - b));
}

/* Blocks that came while nothing was recorded cannot be told from free memory. */
static bool has_unrecorded(void) {
    const struct ledger_header *header = ledger.header;
    return ledger_has_window(header) || process.was_paused || header->lost[LOST_HEAP] ||
           !(header->settings.events & EVENT_HEAP) || host.own_malloc;
}

static bool is_child(void) {
    return ledger.header->forked_from[0];
}

/* A page takes a fault to be copied, so this bounds what a child can have copied. */
static uint64_t read_fault_bytes(void) {
    struct rusage usage = {0};
    SYS(getrusage, RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt) * getauxval(AT_PAGESZ);
}

static bool is_young(uint64_t now_ns) {
    return now_ns < ledger.header->start_ns + LEAST_AGE_NS;
}

static bool has_new_heirs(void) {
    return forks_count_heirs() > censuses.noted.heirs;
}

static uint32_t stack_named(const char *label) {
    return stacks_child(MARKER_UNKNOWN, code_label(label));
}

static void plan_notes(struct census_count *count, enum occasion occasion, bool notes_owners) {
    if (count->is_child) {
        censuses.fault_bytes = read_fault_bytes();
        count->pages.reads_sharing = censuses.fault_bytes >= LEAST_FAULT_BYTES || !is_young(clock_now_ns());
    }
    if (!notes_owners)
        return;
    count->notes_owners = true;
    count->keeps_owners = occasion == AT_END; /* by then the blocks of the fork may have given way to others */
    count->globals_stack = stack_named("[globals]");
    count->stacks_stack = stack_named("[thread stacks]");
    count->free_stack = stack_named("[free blocks]");
    censuses.noting.heirs = forks_count_heirs();
    censuses.noting.held_bytes = held_bytes();
}

static void rewind_walk(struct ledger_census census) {
    struct census_walk *walk = &censuses.walk;
    walk->count.census = (struct ledger_census){.heap_bytes = census.heap_bytes,
                                                .mapped_bytes = census.mapped_bytes,
                                                .private_bytes = census.private_bytes,
                                                .thorough = census.thorough};
    memset(walk->count.shares, 0, sizeof(walk->count.shares));
    walk->reached = walk->uncounted_stack = 0;
    walk->previous = (struct area){0};
}

static void begin(const struct ledger_resident *resident, enum occasion occasion, bool is_thorough, bool notes_owners) {
    struct census_count *count = &censuses.walk.count;
    censuses.is_under_way = true;
    censuses.size_bytes = size_of(resident);
    censuses.walk.most_bytes = 8 * resident->bytes + (UINT64_C(4) << 30);
    count->has_unrecorded = has_unrecorded();
    count->is_child = is_child();
    count->notes_owners = false;
    count->pages = (struct pages){.shift = (unsigned)__builtin_ctzll(getauxval(AT_PAGESZ)),
                                  .may_share = occasion == IN_COPY || is_child() || forks_count_heirs(),
                                  .is_copy = occasion == IN_COPY};
    if (occasion != IN_COPY)
        plan_notes(count, occasion, notes_owners);
    rewind_walk((struct ledger_census){.heap_bytes = (uint64_t)MAX(ledger.header->peak.live_bytes, 0),
                                       .mapped_bytes = (uint64_t)ledger.header->mapped_bytes,
                                       .private_bytes = ledger_private_rss_bytes(resident),
                                       .thorough = is_thorough});
}

/* What is left is in a range that was too large to count. And a child cannot tell its allocator's new free pages from
 * the inherited ones that it wrote, except that it inherited no more than its parent had. */
static void conclude(struct census_walk *walk) {
    struct census_count *count = &walk->count;
    struct ledger_census *census = &count->census;
    uint64_t left_bytes = census->private_bytes - MIN(census_known_bytes(census), census->private_bytes);
    uint64_t most_bytes = MAX(forks_heritage.most_bytes, census->still_shared_bytes);
    if (walk->uncounted_stack) {
        census->mapped_resident_bytes += left_bytes;
        census_add_share(count, SHARE_MAPPED, walk->uncounted_stack - 1, left_bytes);
    } else if (census->inherited_bytes < most_bytes) {
        census->inherited_bytes = MIN(census->inherited_bytes + left_bytes, most_bytes);
    }
    if (census->sharing == SHARING_READ && census->inherited_bytes > most_bytes) {
        census->allocator_bytes += census->inherited_bytes - most_bytes;
        census->inherited_bytes = most_bytes;
    }
    census->unrecorded_bytes = count->has_unrecorded ? census->allocator_bytes : 0;
    census->time_ns = clock_now_ns();
    census_keep_largest_shares(count);
}

/* The zero page is told apart only once it has shown itself, since that is slow. */
static enum walk_result advance(uint64_t limit_ns) {
    struct census_count *count = &censuses.walk.count;
    /* Once the parent has gone, no page is shared with it. */
    count->notes_written = count->pages.reads_sharing && forks_has_parent();
    enum walk_result result = census_walk_step(&censuses.walk, limit_ns);
    if (count->notes_written && count->census.sharing == SHARING_READ)
        ledger.header->fault_bytes = read_fault_bytes();
    if (result != WALK_FAILED && census_has_surplus(count)) {
        count->pages.skips_zero_page = true;
        rewind_walk(count->census);
        return WALK_PAUSED;
    }
    if (result == WALK_DONE)
        conclude(&censuses.walk);
    if (result == WALK_DONE && count->notes_owners)
        censuses.noted = censuses.noting;
    censuses.is_under_way = result == WALK_PAUSED;
    return result;
}

static void store(struct ledger_census *slot) {
    struct ledger_census *census = &censuses.walk.count.census;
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

static void await_forks(uint64_t now_ns) {
    bool is_wanted = has_new_heirs() || forks_heritage.most_bytes >= LEAST_BYTES;
    STORE(census_due_ns, is_wanted ? now_ns + FORKS_INTERVAL_NS : 0);
}

static void take_step(uint64_t start_ns) {
    const struct census_count *count = &censuses.walk.count;
    uint64_t begun_bytes = count->census.heap_bytes + count->census.mapped_bytes;
    bool has_drifted = distance(held_bytes(), begun_bytes) > MAX(begun_bytes, censuses.size_bytes) / TOTAL_PER_DRIFT;
    if (has_drifted && !count->notes_owners) {
        censuses.is_under_way = false;
    } else if (advance(STEP_NS) == WALK_DONE && !has_drifted) {
        store(slot_at(censuses.size_bytes > censuses.largest_bytes ? &censuses.largest : &censuses.latest));
        censuses.largest_bytes = MAX(censuses.largest_bytes, censuses.size_bytes);
        censuses.latest_bytes = censuses.size_bytes;
    }
    uint64_t now_ns = clock_now_ns();
    uint64_t cost_ns = MIN(now_ns - start_ns, 2 * (uint64_t)STEP_NS); /* not what preemption adds */
    censuses.spent_ns += cost_ns;
    censuses.rest_ns = now_ns + REST_PER_STEP * cost_ns;
    /* Owners that are being freed cannot wait. */
    bool is_urgent = count->notes_owners && held_bytes() < begun_bytes - begun_bytes / 100;
    if (censuses.is_under_way)
        STORE(census_due_ns, is_urgent ? 1 : censuses.rest_ns);
    else
        await_forks(now_ns);
}

static void begin_steps(const struct ledger_resident *resident, uint64_t now_ns, bool notes_owners) {
    begin(resident, IN_STEPS, false, notes_owners);
    censuses.most_tried_bytes = MAX(censuses.most_tried_bytes, censuses.size_bytes);
    if (now_ns >= censuses.rest_ns)
        take_step(now_ns);
    else
        STORE(census_due_ns, censuses.rest_ns);
}

static bool is_affordable(uint64_t now_ns, uint64_t time_per_cost) {
    return censuses.spent_ns * time_per_cost <= now_ns - ledger.header->start_ns;
}

static bool wants_owners(uint64_t now_ns) {
    return has_new_heirs() &&
           (!censuses.noting.heirs || held_bytes() > censuses.noting.held_bytes + censuses.noting.held_bytes / 4 ||
            is_affordable(now_ns, TIME_PER_COST));
}

/* Copying a page does not change the resident size. */
static bool may_have_copied(uint64_t now_ns) {
    uint64_t last_bytes = censuses.fault_bytes;
    uint64_t new_bytes = forks_heritage.most_bytes >= LEAST_BYTES ? read_fault_bytes() - last_bytes : 0;
    return new_bytes >= MAX(last_bytes / TOTAL_PER_CHANGE, (uint64_t)LEAST_FAULT_BYTES) &&
           (new_bytes >= last_bytes || is_affordable(now_ns, TIME_PER_PRESSING_COST));
}

static void take_turn(void *unused) {
    (void)unused;
    uint64_t now_ns = clock_now_ns();
    if (ledger.header->written || !(ledger.header->settings.events & (EVENT_HEAP | EVENT_MMAP)))
        STORE(census_due_ns, 0);
    if (!census_due_ns || now_ns < census_due_ns)
        return;
    if (censuses.is_under_way) {
        take_step(now_ns);
    } else if (wants_owners(now_ns) || may_have_copied(now_ns)) {
        struct ledger_resident resident = resident_read(true);
        begin_steps(&resident, now_ns, has_new_heirs());
    } else {
        await_forks(now_ns);
    }
}

void census_continue(void) {
    slow_path_run(take_turn, NULL);
}

static bool is_worth_it(const struct ledger_resident *resident, uint64_t now_ns) {
    bool is_mostly_absent = size_of(resident) >= LEAST_BYTES && held_bytes() > 2 * size_of(resident);
    return resident->bytes >= LEAST_BYTES &&
           (size_of(resident) >= LARGE_BYTES || is_mostly_absent || !is_young(now_ns));
}

void census_consider(const struct ledger_resident *resident, bool is_due) {
    uint64_t now_ns = clock_now_ns();
    uint64_t bytes = size_of(resident);
    bool may_soon_exec = is_child() && is_young(now_ns) && held_bytes() < LEAST_BYTES;
    bool is_current = censuses.is_under_way && (censuses.walk.count.notes_owners ||
                                                distance(bytes, censuses.size_bytes) <= bytes / TOTAL_PER_DRIFT);
    /* A doubling always gets a census, since the peak may not last. */
    bool is_pressing = is_due || bytes > 2 * censuses.largest_bytes;
    bool may_begin = is_affordable(now_ns, is_pressing ? TIME_PER_PRESSING_COST : TIME_PER_COST) ||
                     bytes > 2 * censuses.most_tried_bytes;
    if (is_worth_it(resident, now_ns) && may_begin && !may_soon_exec && !is_current &&
        distance(bytes, censuses.latest_bytes) > censuses.latest_bytes / TOTAL_PER_CHANGE)
        begin_steps(resident, now_ns, false);
}

static bool can_be_thorough(void) {
    return !process.sparse && !has_unrecorded() && forks_heritage.heap_bytes * 5 / 4 < LEAST_FREE_BYTES;
}

static bool take_whole(void) {
    enum walk_result result = WALK_PAUSED;
    while (result == WALK_PAUSED)
        result = advance(0);
    return result == WALK_DONE;
}

void census_take_last(const struct ledger_resident *resident) {
    uint64_t private_bytes = ledger_private_rss_bytes(resident);
    bool is_asked = ledger.header->settings.events & EVENT_RETENTION;
    bool is_much_unknown =
        resident->bytes >= 2 * (uint64_t)LEAST_BYTES &&
        private_bytes > held_bytes() + MAX(resident->bytes / TOTAL_PER_UNKNOWN, (uint64_t)LEAST_UNKNOWN_BYTES);
    bool is_for_forks = has_new_heirs() || (forks_has_parent() && read_fault_bytes() >= LEAST_FAULT_BYTES);
    if (!is_asked && !is_much_unknown && !is_for_forks && !is_worth_it(resident, clock_now_ns()))
        return;
    uint64_t in_use_bytes = (uint64_t)(MAX(ledger.header->peak.live_bytes, 0) * 3 / 2 + ledger.header->mapped_bytes) +
                            forks_heritage.most_bytes;
    begin(resident, AT_END, can_be_thorough() && (is_asked || private_bytes >= in_use_bytes + LEAST_FREE_BYTES),
          has_new_heirs());
    if (take_whole())
        store(slot_at(&censuses.latest));
}

struct ledger_census *census_reserve(void) {
    return slot_at(&censuses.of_scan);
}

void census_take_thoroughly(struct ledger_census *slot, const struct ledger_resident *resident) {
    begin(resident, IN_COPY, can_be_thorough(), false);
    if (take_whole())
        store(slot);
}

void census_note_fork(void) {
    uint64_t none = 0;
    if (process.recording && forks_note_fork())
        SWAP_IF(census_due_ns, none, clock_now_ns() + TIME_TO_EXEC_NS);
}

void census_begin_child(void) {
    forks_begin_child();
    if (forks_heritage.most_bytes >= LEAST_BYTES)
        census_due_ns = clock_now_ns() + TIME_TO_EXEC_NS;
}

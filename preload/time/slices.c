#include "preload/time/slices.h"

#include "common/sys.h"
#include "preload/sys/slow_path.h"
#include "preload/time/sleeps.h"

enum {
    LONG_NS = 1000000,
    LONG_GAP_NS = 10000000,
    TRACED_NS = 1000,
    TRACED_GAP_NS = 1000000,
    RECENT_BUDGET = 600,
    TRACED_BUDGET = 1 << 18,
    SLOWEST_BUDGET = 300,
    RESERVE = 150, /* beyond each budget, for the first few of threads that come late */
    FEW = 3,
    SLOWEST_OF_THREAD = 16,
    SLOWEST_OF_STACK = 5,
    SLOWEST_OF_REST = 32,
};

struct slices_limits slices_limits;

static WIPED struct {
    uint32_t recent_count, slowest_count;
    struct slices_list rest; /* the slowest of threads that were refused room. Under the slow-path lock. */
    uint64_t rest_floor_ns;
} slices;

static bool is_traced(void) {
    return ledger.header->settings.events & EVENT_TRACE;
}

void slices_init(void) {
    slices_limits =
        is_traced() ? (struct slices_limits){TRACED_NS, TRACED_GAP_NS} : (struct slices_limits){LONG_NS, LONG_GAP_NS};
}

static struct ledger_slice *slice_at(uint32_t ref) {
    return ledger_at(ref);
}

/* The longer a list, the more it must leave to the others. */
static bool take_from_budget(const struct slices_list *list, uint32_t *used, uint32_t budget) {
    return (list->count < FEW ? PEEK(*used) < budget + RESERVE : PEEK(*used) + 2 * list->count < budget) &&
           ADD(*used, 1);
}

static struct ledger_slice *insert(struct slices_list *list, uint32_t ref) {
    if (!ref)
        return NULL;
    slice_at(ref)->next = list->last ? slice_at(list->last)->next : ref;
    if (list->last)
        slice_at(list->last)->next = ref;
    list->last = ref;
    list->count++;
    return slice_at(ref);
}

static void store(struct ledger_slice *slot, struct ledger_slice slice) {
    uint64_t start_ns = slice.start_ns;
    slice.next = slot->next;
    slice.start_ns = 0;
    STORE(slot->start_ns, 0);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *slot = slice;
    STORE(slot->start_ns, start_ns);
}

static void add_recent(struct thread *thread, const struct ledger_slice *slice) {
    struct slices_list *list = &thread->slices.recent;
    struct ledger_slice *slot = NULL;
    if (take_from_budget(list, &slices.recent_count, is_traced() ? TRACED_BUDGET : RECENT_BUDGET))
        slot = insert(list, tally_add(&thread->tallies, RECORD_SLICE, 0));
    thread->entry->dropped_slices += !slot && thread->entry->dropped_slices < UINT32_MAX;
    if (!slot && list->last)
        slot = slice_at(list->last = slice_at(list->last)->next);
    if (slot)
        store(slot, *slice);
}

struct rivals {
    struct ledger_slice *least_alike;         /* of the same stack */
    struct ledger_slice *least, *least_spare; /* the latter is not the slowest of its stack */
    unsigned alike_count;
};

static struct ledger_slice *lesser(struct ledger_slice *known, struct ledger_slice *other) {
    return known && known->duration_ns <= other->duration_ns ? known : other;
}

static struct rivals find_rivals(const struct slices_list *list, uint32_t stack) {
    struct ledger_slice *all[SLOWEST_OF_REST];
    struct rivals rivals = {0};
    for (uint32_t i = 0, ref = list->last; i < MIN(list->count, COUNT_OF(all)); ref = all[i++]->next) {
        struct ledger_slice *slice = all[i] = slice_at(ref);
        rivals.least = lesser(rivals.least, slice);
        if (slice->head.stack == stack) {
            rivals.least_alike = lesser(rivals.least_alike, slice);
            rivals.alike_count++;
        }
        for (uint32_t j = 0; j < i; j++)
            if (all[j]->head.stack == slice->head.stack)
                rivals.least_spare = lesser(rivals.least_spare, lesser(all[j], slice));
    }
    return rivals;
}

/* In a list that cannot grow. A stack's first slice takes the place of another stack's second, however long. */
static bool displace(const struct rivals *rivals, const struct ledger_slice *slice) {
    struct ledger_slice *slot = rivals->alike_count >= SLOWEST_OF_STACK ? rivals->least_alike : rivals->least_spare ?: rivals->least_alike ?: rivals->least;
    bool wins = slot && (slot->duration_ns < slice->duration_ns ||
                         (!rivals->alike_count && rivals->least_spare && slice->duration_ns >= LONG_NS));
    if (wins)
        store(slot, *slice);
    return wins;
}

static void add_to_rest(const struct ledger_slice *slice) {
    SLOW_PATH_SCOPE();
    struct rivals rivals = find_rivals(&slices.rest, slice->head.stack);
    struct ledger_slice *slot = NULL;
    if (slices.rest.count < SLOWEST_OF_REST && rivals.alike_count < SLOWEST_OF_STACK)
        slot = insert(&slices.rest, LEDGER_ADD(RECORD_SLICE, struct ledger_slice));
    if (slot)
        store(slot, *slice);
    else
        displace(&rivals, slice);
    if (rivals.least)
        STORE(slices.rest_floor_ns, MIN(rivals.least->duration_ns, (uint64_t)LONG_GAP_NS));
}

static void add_slowest(struct thread *thread, const struct ledger_slice *slice) {
    struct slices_list *list = &thread->slices.slowest;
    if (slice->head.stack == thread->slices.refused_stack && slice->duration_ns <= thread->slices.refused_ns)
        return;
    thread->slices.refused_ns = 0;
    struct rivals rivals = find_rivals(list, slice->head.stack);
    bool deserves_room = list->count < SLOWEST_OF_THREAD && rivals.alike_count < SLOWEST_OF_STACK;
    struct ledger_slice *slot = NULL;
    if (deserves_room && take_from_budget(list, &slices.slowest_count, SLOWEST_BUDGET))
        slot = insert(list, tally_add(&thread->tallies, RECORD_SLICE, 0));
    if (slot) {
        store(slot, *slice);
        return;
    }
    /* The slow-path lock is expensive, so only for a slice that stands out in its own thread. */
    if (deserves_room && slice->duration_ns > MAX(PEEK(slices.rest_floor_ns), (uint64_t)LONG_NS) &&
        (!rivals.least_alike || slice->duration_ns > rivals.least_alike->duration_ns))
        add_to_rest(slice);
    if (!displace(&rivals, slice) && !deserves_room) {
        thread->slices.refused_stack = slice->head.stack;
        thread->slices.refused_ns = slice->duration_ns;
    }
}

static uint64_t sum_of(const struct thread *thread, enum histogram_kind kind) {
    uint32_t ref = thread->entry->histograms[kind];
    return ref ? ((const struct ledger_histogram *)ledger_at(ref))->sum : 0;
}

static uint32_t microseconds_between(uint64_t before_ns, uint64_t after_ns) {
    return after_ns > before_ns ? (uint32_t)MIN((after_ns - before_ns) / 1000, UINT32_MAX) : 0;
}

static void note_what_came_before(struct thread *thread, struct ledger_slice *slice) {
    struct slices_sums *before = &thread->slices.before;
    struct slices_sums now = {sum_of(thread, HISTOGRAM_ON_CPU), sum_of(thread, HISTOGRAM_OFF_CPU),
                              sum_of(thread, HISTOGRAM_ALLOC_SIZE)};
    slice->ran_us = microseconds_between(before->ran_ns, now.ran_ns);
    slice->blocked_us = microseconds_between(before->blocked_ns + slice->duration_ns, now.blocked_ns);
    slice->alloc_bytes = now.alloc_bytes - before->alloc_bytes;
    *before = now;
}

void slices_add(struct thread *thread, struct ledger_slice slice) {
    slice.head = (struct ledger_record){RECORD_SLICE, 1, thread->tallies.thread, slice.head.stack};
    if (slice.duration_ns >= slices_limits.long_ns) {
        if (slice.kind != WAIT_NONE && slice.kind < WAIT_KINDS)
            note_what_came_before(thread, &slice);
        add_recent(thread, &slice);
    }
    if (slice.duration_ns >= LONG_NS || slice.duration_ns < slices_limits.long_ns)
        add_slowest(thread, &slice);
}

void slices_add_scope(struct thread *thread, uint32_t name, uint64_t since_ns, uint64_t now_ns) {
    if (now_ns > since_ns)
        slices_add(thread, (struct ledger_slice){.head.stack = name,
                                                 .kind = SLICE_SCOPE,
                                                 .start_ns = since_ns,
                                                 .duration_ns = now_ns - since_ns});
}

void slices_add_gap(struct thread *thread, uint64_t now_ns) {
    uint64_t since_ns = MAX(thread->sleeps.last_call_ns, ledger.header->window_start_ns);
    if (!(PEEK(process.events) & EVENT_BLOCKING) || process.was_paused || now_ns < since_ns + slices_limits.long_gap_ns)
        return;
    bool slept = sleeps_read_usage(false).switches > thread->sleeps.usage.switches;
    slices_add(thread, (struct ledger_slice){.head.stack = !slept && thread->slices.sampled_ns > since_ns
                                                               ? thread->slices.sampled_stack
                                                               : MARKER_UNKNOWN,
                                             .kind = slept ? SLICE_UNSEEN_SLEEP : WAIT_NONE,
                                             .start_ns = since_ns,
                                             .duration_ns = now_ns - since_ns});
}

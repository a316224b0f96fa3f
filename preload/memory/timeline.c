#include "preload/memory/timeline.h"

#include "preload/memory/census.h"
#include "preload/memory/resident.h"
#include "preload/state/changes.h"
#include "preload/state/levels.h"
#include "preload/state/thread.h"
#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"

#include <stdlib.h>

enum {
    TIME_PER_COST = 400,
    HEAD_START_NS = 200000000, /* of that time, so that a short run gets some points */
    COST_PER_CPU_TIME = 4,     /* at most; a helper thread may do a part of the work */
    MOST_FIRST_GAP_NS = 40000000,
    AGE_PER_GAP = 32,
    LEAST_INTERVAL_NS = 2000000,
    LEAST_CHANGE_BYTES = 64 << 10,
    LARGE_CHANGE_BYTES = 4 << 20, /* may be the last for long, so it does not wait until a point is due */
    HIGHEST_PER_CHANGE = 64,
    JOINT_PEAK_PER_MOVE = 256,
    LEAST_MOVE_BYTES = 1 << 10,
    JOINT_PEAK_PER_SURVEY = 50,
    LEAST_SURVEY_BYTES = 256 << 10,
    TOTAL_PER_FEW_MAPPINGS = 100,
    LEAST_PLATEAU_NS = 4000000,
    PLATEAU_PER_COST = 20,
    RESIDENT_PER_CHANGE = 50,
    TIME_PER_COMPARISON = 200,
    MOST_PRICE_NS = 50000000, /* of a comparison, which preemption may have drawn out */
};

WIPED struct timeline_limits timeline_limits;

static WIPED struct {
    struct ledger_point *points[LEDGER_POINTS]; /* by time */
    unsigned count;
    uint64_t due_ns;
    uint64_t cost_ns;        /* of the last point */
    uint64_t compare_ns;     /* when a thread that wakes may next read the resident size; not under the lock */
    uint64_t resident_bytes; /* at the last look */
    uint64_t changed_ns;     /* roughly; not under the lock */
    int64_t seen_bytes, highest_bytes; /* the rough total at the last look, and at any */
    struct ledger_point *joint_peak;
    int64_t surveyed_bytes; /* the joint peak's total when it was last read in full */
} timeline;

static bool is_wanted(void) {
    return ledger.header->settings.events & (EVENT_HEAP | EVENT_MMAP) && !ledger.header->written;
}

/* Without what threads have not published. */
static int64_t rough_total_bytes(void) {
    return PEEK(ledger.header->peak.live_bytes) + PEEK(ledger.header->mapped_bytes);
}

static int64_t least_change_bytes(void) {
    return MAX(PEEK(timeline.highest_bytes) / HIGHEST_PER_CHANGE, LEAST_CHANGE_BYTES);
}

static void survey(struct ledger_point *point) {
    changes_take_in();
    levels_read(point);
}

static void store(struct ledger_point *slot, struct ledger_point point) {
    uint64_t time_ns = point.time_ns;
    point.head = slot->head;
    point.time_ns = slot->time_ns = 0;
    BARRIER();
    *slot = point;
    STORE(slot->time_ns, time_ns);
}

static struct ledger_point *add_slot(void) {
    uint32_t ref = LEDGER_ADD(RECORD_POINT, struct ledger_point);
    return ref ? ledger_at(ref) : NULL;
}

static int64_t share_of(const struct ledger_point *point, const struct ledger_share *like) {
    for (const struct ledger_share *share = point->shares; share < point->shares + LEDGER_SHARES; share++)
        if (share->stack == like->stack && share->mapped == like->mapped)
            return share->bytes;
    return 0;
}

static int64_t distance_bytes(const struct ledger_point *a, const struct ledger_point *b) {
    return labs(a->heap_bytes - b->heap_bytes) + labs(a->mapped_bytes - b->mapped_bytes) +
           labs((int64_t)(a->resident.bytes - b->resident.bytes));
}

static bool is_news(const struct ledger_point *point) {
    const struct ledger_point *last = timeline.count ? timeline.points[timeline.count - 1] : NULL;
    /* A point holds until the next, so the joint peak needs one after it. */
    if (!last || (timeline.joint_peak && timeline.joint_peak->time_ns > last->time_ns))
        return true;
    int64_t change_bytes = distance_bytes(point, last);
    for (const struct ledger_share *share = point->shares; share < point->shares + LEDGER_SHARES; share++)
        change_bytes = share->bytes ? MAX(change_bytes, share->bytes - share_of(last, share)) : change_bytes;
    return change_bytes >= least_change_bytes() / 2 || labs((int64_t)(point->resident.bytes - last->resident.bytes)) >
                                                           (int64_t)last->resident.bytes / RESIDENT_PER_CHANGE;
}

/* Takes out the point whose loss changes the area under the graph least. */
static struct ledger_point *evict(void) {
    struct ledger_point **points = timeline.points;
    uint64_t joint_peak_ns = timeline.joint_peak ? timeline.joint_peak->time_ns : 0;
    unsigned chosen = 1;
    unsigned __int128 least = ~(unsigned __int128)0;
    for (unsigned i = 1; i + 1 < timeline.count; i++) {
        unsigned __int128 area = (unsigned __int128)(points[i + 1]->time_ns - points[i]->time_ns) *
                                 (uint64_t)(distance_bytes(points[i], points[i - 1]) + least_change_bytes() / 2);
        bool ends_joint_peak = points[i - 1]->time_ns <= joint_peak_ns && joint_peak_ns < points[i]->time_ns;
        if (area < least && !ends_joint_peak) {
            least = area;
            chosen = i;
        }
    }
    struct ledger_point *slot = points[chosen];
    timeline.count--;
    for (unsigned i = chosen; i < timeline.count; i++)
        points[i] = points[i + 1];
    return slot;
}

/* With `since_ns`, the point is dated back to the start of a sleep, and is not charged to the time budget. */
static void take_point(void *since_ns) {
    uint64_t now_ns = clock_now_ns();
    if (!since_ns && !timeline_is_affordable(now_ns))
        return;
    if (!is_wanted()) {
        STORE(timeline_limits.affordable_ns, UINT64_MAX);
        return;
    }
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    STORE(timeline.seen_bytes, rough_total_bytes());
    STORE(timeline.highest_bytes, MAX(timeline.highest_bytes, timeline.seen_bytes));
    struct ledger_point point = {.time_ns = now_ns, .resident = resident_read(!since_ns)};
    STORE(timeline.resident_bytes, point.resident.bytes);
    if (since_ns) {
        uint64_t last_ns = timeline.count ? timeline.points[timeline.count - 1]->time_ns : 0;
        point.time_ns =
            MAX(*(const uint64_t *)since_ns, MAX(last_ns, timeline.joint_peak ? timeline.joint_peak->time_ns : 0) + 1);
    }
    survey(&point);
    struct ledger_point *slot = !is_news(&point) ? NULL : timeline.count < LEDGER_POINTS ? add_slot() : evict();
    if (slot)
        store(timeline.points[timeline.count++] = slot, point);
    STORE(ledger.header->seen_ns, now_ns);

    uint64_t age_ns = now_ns - ledger.header->start_ns;
    uint64_t paid_ns = MAX(timeline_limits.affordable_ns, now_ns - MIN(now_ns, (uint64_t)HEAD_START_NS));
    /* Time lost to preemption is no cost of ours, and must not leave a long gap. */
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    STORE(timeline.cost_ns, MIN(clock_now_ns() - now_ns, cpu_ns * COST_PER_CPU_TIME));
    uint64_t price_ns = MIN(timeline.cost_ns * TIME_PER_COST, MOST_FIRST_GAP_NS + age_ns / AGE_PER_GAP);
    STORE(timeline_limits.affordable_ns, paid_ns + (since_ns ? 0 : price_ns));
    STORE(timeline.due_ns, now_ns + MAX(age_ns / LEDGER_POINTS, (uint64_t)LEAST_INTERVAL_NS));
    census_consider(&point.resident, since_ns);
}

void timeline_note_change(void) {
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns != PEEK(timeline.changed_ns))
        STORE(timeline.changed_ns, now_ns);
    census_note_time(now_ns);
    bool is_large =
        labs(rough_total_bytes() - PEEK(timeline.seen_bytes)) >= MAX(PEEK(timeline.seen_bytes), LARGE_CHANGE_BYTES);
    if (is_large ? timeline_is_affordable(clock_now_ns())
                 : now_ns >= MAX(PEEK(timeline.due_ns), ledger.header->start_ns + LEAST_INTERVAL_NS) &&
                       timeline_is_affordable(now_ns))
        slow_path_run(take_point, NULL);
}

/* In a threaded process, taking a point waits for a helper thread with signals blocked. A signal that was meant to end
 * the first thread's sleep would go to another thread meanwhile, so the first thread takes its point when it wakes. */
bool timeline_note_sleep(uint64_t now_ns) {
    if (local.thread->tid == process.pid && PEEK(process.threads)->next)
        return false;
    bool has_stepped = census_note_time(now_ns);
    if (now_ns < MAX(PEEK(timeline.due_ns), ledger.header->start_ns + LEAST_INTERVAL_NS) &&
        labs(rough_total_bytes() - PEEK(timeline.seen_bytes)) < least_change_bytes())
        return has_stepped;
    slow_path_run(take_point, NULL);
    return true;
}

/* A program touches its memory with no call, so only the kernel knows. */
static bool has_resident_moved(uint64_t now_ns) {
    if (now_ns < PEEK(timeline.compare_ns))
        return false;
    STORE(timeline.compare_ns, now_ns + LEAST_PLATEAU_NS);
    int64_t bytes = (int64_t)resident_read_total();
    uint64_t price_ns = MIN((clock_now_ns() - now_ns) * TIME_PER_COMPARISON, (uint64_t)MOST_PRICE_NS);
    RAISE_TO(timeline.compare_ns, now_ns + price_ns);
    return bytes && labs(bytes - (int64_t)PEEK(timeline.resident_bytes)) > bytes / RESIDENT_PER_CHANGE;
}

void timeline_note_wake(uint64_t since_ns, uint64_t now_ns) {
    census_note_time(now_ns);
    if (now_ns < since_ns + MAX((uint64_t)LEAST_PLATEAU_NS, PEEK(timeline.cost_ns) * PLATEAU_PER_COST) || !is_wanted())
        return;
    if (labs(rough_total_bytes() - PEEK(timeline.seen_bytes)) < least_change_bytes() && !has_resident_moved(now_ns))
        return;
    uint64_t from_ns = MAX(since_ns, PEEK(timeline.changed_ns));
    slow_path_run(take_point, &from_ns);
}

/* With next to no mappings the joint peak is the heap's peak, whose stacks the ledger has anyway. Otherwise they are
 * read afresh each time that the total has grown by a fiftieth. */
static void move_joint_peak(void *argument) {
    int64_t heap_bytes = *(const int64_t *)argument;
    int64_t mapped_bytes = ledger.header->mapped_bytes;
    int64_t total_bytes = heap_bytes + mapped_bytes;
    if (total_bytes <= timeline_limits.joint_peak_bytes)
        return;
    ledger.header->joint_peak_bytes = total_bytes;
    STORE(timeline_limits.joint_peak_bytes, total_bytes + MAX(total_bytes / JOINT_PEAK_PER_MOVE, LEAST_MOVE_BYTES));
    struct ledger_point *joint_peak = timeline.joint_peak = timeline.joint_peak ?: add_slot();
    if (!joint_peak)
        return;
    STORE(timeline.highest_bytes, MAX(timeline.highest_bytes, total_bytes));
    STORE(timeline.seen_bytes, total_bytes);
    struct ledger_point point = {.time_ns = clock_now_ns(), .mapped_bytes = mapped_bytes};
    point.is_heap_peak = mapped_bytes <= total_bytes / TOTAL_PER_FEW_MAPPINGS;
    if (joint_peak->time_ns && joint_peak->is_heap_peak == point.is_heap_peak &&
        total_bytes - timeline.surveyed_bytes < MAX(total_bytes / JOINT_PEAK_PER_SURVEY, LEAST_SURVEY_BYTES)) {
        if (point.is_heap_peak) {
            joint_peak->mapped_bytes = mapped_bytes;
            STORE(joint_peak->time_ns, point.time_ns);
        }
        return;
    }
    timeline.surveyed_bytes = total_bytes;
    point.resident = resident_read(true);
    if (!point.is_heap_peak)
        survey(&point);
    store(joint_peak, point);
    census_consider(&point.resident, false);
}

void timeline_move_joint_peak(int64_t heap_bytes) {
    if (is_wanted())
        slow_path_run(move_joint_peak, &heap_bytes);
}

void timeline_note_end(void) {
    if (!is_wanted())
        return;
    struct ledger_resident resident = resident_read(false);
    census_take_last(&resident);
    ledger.header->resident_ns = ledger.header->end_ns;
}

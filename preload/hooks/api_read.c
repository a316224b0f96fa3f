/* These read the ledger as the analyzer would, with no lock, so a stats page holds up no worker. */
#include "preload/hooks/api_read.h"

#include "common/counter_read.h"
#include "preload/counters/counter_names.h"
#include "preload/counters/counters.h"
#include "preload/life/gate.h"
#include "preload/state/epoch.h"

#include <string.h>

#define SAME_EVENT(name) ((int)PROF_EVENT_##name == (int)EVENT_##name)
_Static_assert(SAME_EVENT(HEAP) && SAME_EVENT(MMAP) && SAME_EVENT(LOCKS) && SAME_EVENT(BLOCKING) && SAME_EVENT(LEAKS) &&
                   SAME_EVENT(CPU) && SAME_EVENT(ALLOC_LATENCY) && SAME_EVENT(WALL) && SAME_EVENT(TRACE) &&
                   SAME_EVENT(LOCK_ORDER) && SAME_EVENT(RETENTION) && SAME_EVENT(LIFETIMES) && SAME_EVENT(PYTHON),
               "prof.h has released these bits");

/* NULL when the process is not profiled. Passing a gate starts the image, and opens or closes the window if due. */
static const struct ledger_view *current_view(void) {
    { GATE_SCOPE(GATE_ALWAYS); }
    if (PEEK(process.next_change_ns) && clock_now_ns() >= PEEK(process.next_change_ns))
        epoch_update_gates(false);
    return LOAD(process.started) && process.recording ? ledger_view() : NULL;
}

static int hand_over(void *to, size_t size, const void *from, size_t own_size) {
    memset(to, 0, size);
    memcpy(to, from, MIN(size, own_size));
    return 0;
}

struct counter_sum {
    struct prof_counter row;
    uint64_t scopes;
};

static void add_counter(struct counter_sum *sum, const struct ledger_view *view, const struct ledger_counter *live,
                        uint64_t now_ns) {
    struct ledger_counter counter = counter_read(view, live, now_ns);
    struct prof_counter *row = &sum->row;
    sum->scopes += counter.begun;
    row->name = counters_name(live);
    row->calls += counter.begun + counter.counted + counter.pool.alloc_count;
    row->time_ns += counter.time_ns;
    row->mean_ns = sum->scopes ? row->time_ns / sum->scopes : 0;
    row->max_ns = MAX(row->max_ns, counter.max_ns);
    row->blocked_ns += counter.blocked_ns;
    row->alloc_bytes += counter.alloc_bytes + counter.pool.alloc_bytes;
    row->live_count += counter_excess(counter.pool.alloc_count, counter.pool.freed_count);
    row->live_bytes += counter_excess(counter.pool.alloc_bytes, counter.pool.freed_bytes);
    row->unfinished += counter_excess(counter.begun, counter.ended);
}

int api_read_counter(const char *name, struct prof_counter *counter, size_t size) {
    const struct ledger_view *view = current_view();
    if (!view)
        return libprof_absent(counter, size);
    struct counter_sum sum = {.row.name = ""};
    struct name wanted = name_of(name);
    uint64_t now_ns = clock_now_ns();
    LEDGER_EACH (view, RECORD_COUNTER, const struct ledger_counter, live)
        if (LOAD(live->name) && name_is_at(wanted, live->name))
            add_counter(&sum, view, live, now_ns);
    return hand_over(counter, size, &sum.row, sizeof(sum.row));
}

size_t api_read_counters(struct prof_counter *counters, size_t capacity, size_t size) {
    const struct ledger_view *view = current_view();
    if (!view)
        return 0;
    size_t count = 0;
    uint64_t now_ns = clock_now_ns();
    LEDGER_EACH (view, RECORD_COUNTER, const struct ledger_counter, live) {
        if (!LOAD(live->name) || count++ >= capacity)
            continue;
        const struct ledger_thread *thread = ledger_at(live->entry);
        struct counter_sum sum = {.row.tid = thread->tid};
        memcpy(sum.row.thread, thread->name, sizeof(sum.row.thread) - 1);
        add_counter(&sum, view, live, now_ns);
        hand_over((char *)counters + (count - 1) * size, size, &sum.row, sizeof(sum.row));
    }
    return count;
}

enum { ALL_THREADS = -1, NO_THREAD = LEDGER_MAX_THREADS };

static bool is_of(int thread, const struct ledger_record *record) {
    return thread == ALL_THREADS || record->thread == thread;
}

static void add_balance(struct prof_totals *totals, const struct ledger_site *site, int64_t for_peak) {
    totals->live_count += site->live_count;
    totals->live_bytes += (uint64_t)site->live_bytes;
    totals->peak_bytes += (uint64_t)ledger_site_peak_bytes(site, for_peak);
}

static struct prof_totals sum_heap(const struct ledger_view *view, int thread) {
    struct prof_totals totals = {0};
    int64_t for_peak = ledger_stamp_peak_bytes(view->header->peak.stamp);
    LEDGER_EACH (view, RECORD_SITE, const struct ledger_site, site) {
        if (!is_of(thread, &site->head))
            continue;
        totals.alloc_count += site->alloc_count;
        totals.alloc_bytes += site->alloc_bytes;
        add_balance(&totals, site, for_peak);
        for (uint32_t ref = LOAD(site->next); ref; ref = ((const struct ledger_site *)ledger_at(ref))->next)
            add_balance(&totals, ledger_at(ref), for_peak);
    }
    /* While threads run, a free can be read without its allocation. */
    totals.live_count = counter_excess((uint64_t)(int32_t)totals.live_count, 0);
    totals.live_bytes = counter_excess(totals.live_bytes, 0);
    totals.peak_bytes = counter_excess(totals.peak_bytes, 0);
    return totals;
}

int api_read_totals(int own_thread, struct prof_totals *totals, size_t size) {
    const struct ledger_view *view = current_view();
    if (!view)
        return libprof_absent(totals, size);
    int own = local.image == process.image && local.thread ? local.thread->tallies.thread : NO_THREAD;
    int thread = own_thread ? own : ALL_THREADS;
    struct prof_totals all = sum_heap(view, ALL_THREADS);
    struct prof_totals sum = own_thread ? sum_heap(view, own) : all;
    if (all.live_bytes > all.peak_bytes) /* a peak is noted at the first free after it */
        sum.peak_bytes = sum.live_bytes;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, entry) {
        if (is_of(thread, &entry->head)) {
            sum.blocked_ns += counter_thread_sum(view, entry, HISTOGRAM_OFF_CPU);
            sum.lock_wait_ns += counter_thread_sum(view, entry, HISTOGRAM_LOCK_WAIT);
        }
    }
    const struct ledger_header *header = view->header;
    sum.heap_is_exact = PEEK(process.events) & EVENT_HEAP && !header->settings.sample_bytes && !header->own_malloc &&
                        !PEEK(header->lost[LOST_HEAP]) && own != NO_THREAD;
    return hand_over(totals, size, &sum, sizeof(sum));
}

int api_read_settings(struct prof_settings *result, size_t size) {
    const struct ledger_view *view = current_view();
    if (!view)
        return libprof_absent(result, size);
    const struct ledger_settings *set = &view->header->settings;
    const struct prof_settings own = {
        .version = LIBPROF_VERSION,
        .output = ledger_view_text(view, view->header->output).bytes,
        .recording = (PEEK(process.events) & EVENT_COUNTERS) != 0,
        .paused = PEEK(process.paused),
        .events = set->events,
        .sample_bytes = set->sample_bytes,
        .cpu_hz = set->cpu_hz,
        .min_wait_ns = set->min_wait_ns,
        .max_wait_ns = set->max_wait_ns,
        .delay_ns = set->delay_ns,
        .duration_ns = set->duration_ns,
        .depth = set->depth,
    };
    return hand_over(result, size, &own, sizeof(own));
}

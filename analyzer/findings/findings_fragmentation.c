/* Memory that is free and yet resident: why it stays, and what would return it. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings_draft.h"
#include "analyzer/memory/memory.h"
#include "analyzer/memory/residence.h"

enum {
    LEAST_BYTES = 8 << 20,
    RESIDENT_PER_LEAST = 4,
    LEAST_NS = 100000000,
    FREE_PER_LEAST_CAUSE = 5,
    LEAST_ARENAS = 3
};

/* Whether at least half as much was free at that point. Mappings that were larger then may explain a larger RSS. */
static bool is_alike(const struct residence *residence, const struct point *point) {
    int64_t more_bytes = point->rss_bytes ? point->rss_bytes - residence->point->rss_bytes : 0;
    more_bytes -= CLAMP(point->mapped_bytes - residence->point->mapped_bytes, 0, MAX(more_bytes, 0));
    return point->heap_bytes - residence->point->heap_bytes - more_bytes <= residence->bytes[PART_FREE] / 2;
}

/* Nearly every program frees much just before it ends or trims, and is none the worse. */
static bool has_lasted(const struct residence *residence) {
    const struct process *process = residence->process;
    const struct point *first = residence->point, *end = first;
    while (first > process->points && is_alike(residence, first - 1))
        first--;
    while (end + 1 < process->points + process->point_count && is_alike(residence, end))
        end++;
    return (g_str_equal(process->ending.kind, "running") && is_alike(residence, end) &&
            end + 1 == process->points + process->point_count) ||
           end->time_ns - first->time_ns >= MAX(LEAST_NS, process_span_ns(process) / 20);
}

static bool is_fragmented(const struct residence *residence) {
    return residence->census &&
           residence->bytes[PART_FREE] >= MAX(LEAST_BYTES, residence_own_bytes(residence) / RESIDENT_PER_LEAST);
}

static void say_pinned(struct findings *findings, const struct residence *residence) {
    struct view *view = findings->view;
    g_autoptr(GArray) samples = samples_of_process(view, residence->process, &metrics[METRIC_PINNED_BYTES]);
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    if (!sites->len)
        return;
    const struct site *top = sites->pdata[0];
    int64_t live_bytes = 0;
    ROWS_EACH (residence->process, TABLE_HEAP, row)
        if (row->heap.live_bytes && view_place(view, view_site(view, residence->process, row->stack)) == top->place)
            live_bytes += row->heap.live_bytes;
    SAY(findings,
        "; %s is pinned by live blocks on the same pages, %s of that by %s from %s: allocate what lives long apart "
        "from the rest, or move it",
        BYTES_TEXT(MIN(sites_total(sites), residence->bytes[PART_FREE])), SHARE_TEXT(top->value, sites_total(sites)),
        BYTES_TEXT(live_bytes), top->place);
    accuse_site(findings, top);
}

/* malloc_trim leaves the top of any arena but the first. */
static void say_causes(struct findings *findings, const struct residence *residence, const struct census *census) {
    int64_t least_bytes = residence->bytes[PART_FREE] / FREE_PER_LEAST_CAUSE;
    int64_t whole_bytes =
        MIN(census->free_page_bytes - census->arena_top_bytes, residence->bytes[PART_FREE] - census->pinned_bytes);
    int64_t apart_bytes = census->arena_free_bytes - census->largest_arena_free_bytes;
    if (census->pinned_bytes >= least_bytes)
        say_pinned(findings, residence);
    if (whole_bytes >= least_bytes && residence_is_of_glibc(residence->process))
        SAY(findings, "; malloc_trim(0) would return about %s", BYTES_TEXT(whole_bytes));
    else if (whole_bytes >= least_bytes)
        SAY(findings, "; up to %s is whole pages, which the allocator could purge or release", BYTES_TEXT(whole_bytes));
    if (census->arenas >= LEAST_ARENAS && apart_bytes >= least_bytes)
        SAY(findings,
            "; %s arenas each keep their own, and with MALLOC_ARENA_MAX=1 threads that take turns would reuse up to %s",
            COUNT_TEXT(census->arenas), BYTES_TEXT(apart_bytes));
    else if (census->arena_top_bytes >= least_bytes)
        SAY(findings, "; %s is at the top of threads' arenas, which MALLOC_TRIM_THRESHOLD_=131072 would return",
            BYTES_TEXT(census->arena_top_bytes));
}

bool findings_add_fragmentation(struct findings *findings, const struct process *process) {
    struct residence residence = residence_last(process);
    bool is_pinned =
        is_fragmented(&residence) && residence.census->pinned_bytes >= residence_own_bytes(&residence) / 4 * 3;
    if (!is_pinned && !(is_fragmented(&residence) && has_lasted(&residence))) {
        residence = residence_largest(process);
        if (!is_fragmented(&residence) || residence.bytes[PART_FREE] < residence_own_bytes(&residence) / 2 ||
            !has_lasted(&residence))
            return false;
    }
    SAY(findings, "%s of the %s in RAM", BYTES_TEXT(residence.bytes[PART_FREE]),
        BYTES_TEXT(residence_own_bytes(&residence)));
    say_process(findings, process);
    SAY(findings, " at %s was free but resident", MOMENT_TEXT(residence.point->time_ns));
    const struct census *thorough = timeline_thorough_census(process, residence.point);
    if (thorough)
        say_causes(findings, &residence, thorough);
    else
        SAY(findings, "; `analyzer --pid PID --scan` at such a time says what pins it and what would return it");
    conclude(findings, "fragmentation", findings->function ? &metrics[METRIC_PINNED_BYTES] : NULL);
    return true;
}

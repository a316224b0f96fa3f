/* Memory that is free and yet resident: why it stays, and what would return it. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/rules.h"
#include "analyzer/memory/memory.h"
#include "analyzer/memory/residence.h"

/* Whether about as much was free at that point. Mappings that were larger then may explain a larger RSS. */
static bool is_alike(const struct residence *residence, const struct point *point) {
    int64_t more_bytes = point->rss_bytes ? point->rss_bytes - residence->point->rss_bytes : 0;
    more_bytes -= CLAMP(point->mapped_bytes - residence->point->mapped_bytes, 0, MAX(more_bytes, 0));
    return point->heap_bytes - residence->point->heap_bytes - more_bytes <=
           PERCENT_OF(residence->bytes[PART_FREE], FRAGMENTATION_OVER_PERCENT_OF_FREE);
}

/* When the program began to free its memory for the end, or else ended. A trim gains nothing from then on. */
static int64_t teardown_ns(const struct residence *residence) {
    const struct process *process = residence->process;
    const struct point *point = &process->points[process->point_count - 1];
    int64_t time_ns = MIN(point->time_ns, process->ending.time_ns ?: INT64_MAX);
    for (; point > process->points; point--) {
        int64_t fall_bytes = point_total_bytes(point - 1) - point_total_bytes(point);
        bool is_long = time_ns - point[-1].time_ns >= FRAGMENTATION_LEAST_NS;
        if (fall_bytes > (is_long ? PERCENT_OF(residence->bytes[PART_FREE], FRAGMENTATION_FALL_PERCENT_OF_FREE) : 0))
            time_ns = MIN(time_ns, point[-1].time_ns);
        else if (is_long || fall_bytes < -FRAGMENTATION_LEAST_RISE_BYTES)
            break;
    }
    return time_ns;
}

static bool has_lasted(const struct residence *residence) {
    const struct process *process = residence->process;
    const struct point *first = residence->point, *end = first;
    while (first > process->points && is_alike(residence, first - 1))
        first--;
    while (end + 1 < process->points + process->point_count && is_alike(residence, end))
        end++;
    bool is_running = g_str_equal(process->ending.kind, "running");
    if (is_running && is_alike(residence, end) && end + 1 == process->points + process->point_count)
        return true;
    return MIN(end->time_ns, is_running ? INT64_MAX : teardown_ns(residence)) - first->time_ns >=
           MAX(FRAGMENTATION_LEAST_NS, PERCENT_OF(process_span_ns(process), FRAGMENTATION_LEAST_PERCENT_OF_LIFE));
}

static bool is_fragmented(const struct residence *residence, int least_percent) {
    return residence->census &&
           residence->bytes[PART_FREE] >=
               MAX(FRAGMENTATION_LEAST_BYTES, PERCENT_OF(residence_own_bytes(residence), least_percent));
}

static void blame_pinning_site(struct finding *finding, struct view *view, const struct residence *residence) {
    struct fragmentation_finding *fragmentation = &finding->fragmentation;
    g_autoptr(GArray) samples = samples_of_process(view, residence->process, &metrics[METRIC_PINNED_BYTES]);
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    if (!sites->len)
        return;
    const struct site *top = sites->pdata[0];

    ROWS_EACH (residence->process, TABLE_HEAP, row)
        if (row->heap.live_bytes && view_place(view, view_site(view, residence->process, row->stack)) == top->place)
            fragmentation->pinning_bytes += row->heap.live_bytes;
    fragmentation->pinned_bytes = MIN(sites_total(sites), residence->bytes[PART_FREE]);
    fragmentation->pinning = (struct site_share){top->location, NULL, top->value, sites_total(sites)};
    finding_blame_site(finding, view, top);
    finding->metric = finding->function ? &metrics[METRIC_PINNED_BYTES] : NULL;
}

/* malloc_trim leaves the top of any arena but the first. */
static void find_causes(struct finding *finding, struct view *view, const struct residence *residence,
                        const struct census *census) {
    struct fragmentation_finding *fragmentation = &finding->fragmentation;
    int64_t least_bytes = PERCENT_OF(residence->bytes[PART_FREE], FRAGMENTATION_CAUSE_PERCENT_OF_FREE);
    int64_t whole_bytes =
        MIN(census->free_page_bytes - census->arena_top_bytes, residence->bytes[PART_FREE] - census->pinned_bytes);
    int64_t apart_bytes = census->arena_free_bytes - census->largest_arena_free_bytes;
    if (census->pinned_bytes >= least_bytes)
        blame_pinning_site(finding, view, residence);
    if (whole_bytes >= least_bytes && has_lasted(residence))
        fragmentation->whole_page_bytes = whole_bytes;
    fragmentation->is_glibc = residence_is_of_glibc(residence->process);
    fragmentation->arenas = census->arenas;
    if (census->arenas >= FRAGMENTATION_LEAST_ARENAS && apart_bytes >= least_bytes)
        fragmentation->other_arena_bytes = apart_bytes;
    else if (census->arena_top_bytes >= least_bytes)
        fragmentation->arena_top_bytes = census->arena_top_bytes;
}

static bool ends_fragmented(const struct residence *last) {
    return is_fragmented(last, FRAGMENTATION_AT_END_PERCENT_OF_RSS) &&
           (last->census->pinned_bytes >= PERCENT_OF(residence_own_bytes(last), FRAGMENTATION_PINNED_PERCENT_OF_RSS) ||
            has_lasted(last));
}

bool findings_add_fragmentation(struct view *view, GArray *list, const struct process *process) {
    struct residence residence = residence_last(process);
    if (!ends_fragmented(&residence)) {
        residence = residence_largest(process);
        if (!is_fragmented(&residence, FRAGMENTATION_AT_PEAK_PERCENT_OF_RSS) || !has_lasted(&residence))
            return false;
    }
    const struct census *thorough = timeline_thorough_census(process, residence.point);
    struct finding finding = {FINDING_FRAGMENTATION, .process = process,
                              .fragmentation = {residence.point->time_ns, residence.bytes[PART_FREE],
                                                residence_own_bytes(&residence), .needs_scan = !thorough}};
    if (thorough)
        find_causes(&finding, view, &residence, thorough);
    g_array_append_val(list, finding);
    return true;
}

/* What was live in a stretch of the run, as the timeline has it. */
#include "analyzer/cut/cut_rows.h"
#include "analyzer/derive/peaks.h"
#include "analyzer/profile/build.h"
#include "analyzer/profile/metric.h"
#include "analyzer/profile/timeline.h"

/* A point holds until the next, so the last one before the stretch moves to its start. */
static void cut_points(struct process *process) {
    size_t count = 0;
    for (size_t i = 0; i < process->point_count; i++) {
        struct point point = process->points[i];
        bool is_replaced = i + 1 < process->point_count && process->points[i + 1].time_ns <= process->from_ns;
        point.time_ns = MAX(point.time_ns, process->from_ns);
        if (is_replaced || point.time_ns > process->to_ns)
            g_array_unref(point.shares);
        else
            process->points[count++] = point;
    }
    process->point_count = count;
}

/* Puts a point's shares in place of one column. The timeline keeps no threads. */
static void set_level(struct process *process, enum table table, size_t offset, const struct point *point) {
    struct rows *rows = &process->tables[table];
    bool mapped = table == TABLE_MAPPINGS;
    ROWS_EACH (process, table, row)
        G_STRUCT_MEMBER(int64_t, row, offset) = 0;
    int64_t rest_bytes = !point ? 0 : mapped ? point->mapped_bytes : point->heap_bytes;
    if (!rest_bytes)
        return;
    rows->rows = g_renew(struct row, rows->rows, rows->count + point->shares->len + 1);
    for (unsigned i = 0; i <= point->shares->len && rest_bytes; i++) {
        const struct share *share = i < point->shares->len ? &g_array_index(point->shares, struct share, i) : NULL;
        if (share && share->mapped != mapped)
            continue;
        struct row *row = &rows->rows[rows->count++];
        *row = (struct row){NONE, share ? share->stack : process_add_marker(process, SMALLER_STACKS),
                            NONE, KIND_OTHER,
                            NONE, .other_stack = NONE};
        G_STRUCT_MEMBER(int64_t, row, offset) = share ? MIN(share->bytes, rest_bytes) : rest_bytes;
        rest_bytes -= G_STRUCT_MEMBER(int64_t, row, offset);
    }
}

void cut_levels(struct process *process, int64_t whole_peak_bytes) {
    bool has_timeline = process->point_count;
    cut_points(process);
    const struct point *last = NULL, *peak = NULL;
    for (size_t i = 0; i < process->point_count; i++) {
        last = &process->points[i];
        peak = peak && peak->heap_bytes >= last->heap_bytes ? peak : last;
    }
    peaks_narrow(process);
    uint32_t *vague = has_timeline ? &process->cut.threadless : &process->cut.unknown;
    if (!peak || peak->heap_bytes != whole_peak_bytes) {
        set_level(process, TABLE_HEAP, offsetof(struct row, heap.peak_bytes), peak);
        *vague |= METRIC_BIT(METRIC_PEAK_BYTES);
    }
    if (process->to_ns >= process->duration_ns)
        return;
    *vague |= METRIC_BIT(METRIC_LIVE_BYTES) | METRIC_BIT(METRIC_MAPPED_BYTES);
    process->cut.unknown |= METRIC_BIT(METRIC_LIVE_COUNT) | METRIC_BIT(METRIC_PINNED_BYTES);
    set_level(process, TABLE_HEAP, offsetof(struct row, heap.live_count), NULL);
    set_level(process, TABLE_HEAP, offsetof(struct row, heap.live_bytes), last);
    set_level(process, TABLE_MAPPINGS, offsetof(struct row, mappings.mapped_bytes), last);
}

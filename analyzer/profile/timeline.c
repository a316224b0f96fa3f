#include "analyzer/profile/timeline.h"

const struct point *timeline_largest_point(const struct process *process) {
    const struct point *peak = process->point_count ? process->points : NULL;
    for (size_t i = 1; i < process->point_count; i++)
        if (point_total_bytes(&process->points[i]) > point_total_bytes(peak))
            peak = &process->points[i];
    return peak;
}

int64_t timeline_heap_peak_bytes(const struct process *process) {
    int64_t bytes = 0;
    ROWS_EACH (process, TABLE_HEAP, row)
        bytes += row->heap.peak_bytes;
    return bytes;
}

const struct census *timeline_thorough_census(const struct process *process, const struct point *point) {
    const struct census *last = NULL;
    ARRAY_EACH (const struct census, process->censuses, census)
        if (census->thorough && (!last || census->time_ns > last->time_ns))
            last = census;
    return last && ABS(last->heap_bytes - point->heap_bytes) <= point->heap_bytes / 10 + (1 << 20) ? last : NULL;
}

int64_t timeline_resolution_ns(const struct process *process, int64_t from_ns, int64_t to_ns) {
    int64_t step_ns = 0;
    for (size_t i = 0; i < process->point_count; i++) {
        int64_t before_ns = i ? process->points[i - 1].time_ns : 0;
        if (process->points[i].time_ns > from_ns && before_ns < to_ns)
            step_ns = MAX(step_ns, process->points[i].time_ns - before_ns);
    }
    return step_ns;
}

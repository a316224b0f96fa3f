#include "analyzer/derive/peaks.h"

#include "analyzer/profile/timeline.h"

enum {
    TOTAL_PER_FEW_MAPPINGS = 100, /* as in preload/memory/timeline.c */
    FILES_PER_LIBPROF_CODE = 2,   /* libprof's part of the resident files is taken to be at most half */
};

void peaks_add_row(GArray *rows, int32_t stack, int64_t bytes) {
    g_array_append_vals(rows, &(struct row){NONE, stack, NONE, KIND_OTHER, NONE, NONE, .heap.peak_bytes = bytes}, 1);
}

static int64_t less_tables_bytes(const struct point *point) {
    return MAX(point->rss_bytes - point->profiler_bytes, 0);
}

/* The recorded peak is the kernel's high-water mark less libprof's tables, its code and the unwind tables that it read.
 * A point names only libprof's tables, by a count that may be stale. So whatever the points have above that peak is
 * libprof's too. A process that was killed last read the mark some time before its end, and there the points decide. */
void peaks_derive(struct process *process) {
    struct peaks *peaks = &process->peaks;
    *peaks = (struct peaks){.resident_bytes = process->peak_rss_bytes, .joint_bytes = process->joint_peak_bytes};
    int64_t most_bytes = 0;
    for (size_t i = 0; i < process->point_count; i++)
        most_bytes = MAX(most_bytes, less_tables_bytes(&process->points[i]));
    if (peaks->resident_bytes && process->point_count && !process->points[process->point_count - 1].rss_bytes)
        peaks->resident_bytes = MAX(peaks->resident_bytes, most_bytes);
    int64_t limit_bytes = peaks->resident_bytes ?: most_bytes;
    for (size_t i = 0; i < process->point_count; i++) {
        struct point *point = &process->points[i];
        int64_t disk_bytes = MIN(point->file_bytes - point->shared_bytes, less_tables_bytes(point));
        int64_t code_bytes = MAX(MIN(most_bytes - limit_bytes, disk_bytes / FILES_PER_LIBPROF_CODE), 0);
        point->program_rss_bytes = MIN(less_tables_bytes(point) - code_bytes, limit_bytes);
        point->program_file_bytes = MIN(point->file_bytes - code_bytes, point->program_rss_bytes);
    }
}

void peaks_narrow(struct process *process) {
    int64_t most_bytes = 0;
    for (size_t i = 0; i < process->point_count; i++)
        most_bytes = MAX(most_bytes, process->points[i].program_rss_bytes);
    process->peaks.resident_bytes = MIN(process->peaks.resident_bytes, most_bytes);
    process->peaks.joint_bytes = 0;
}

/* With next to no mappings it is the heap's peak, of which every stack is known. */
static void derive_joint(struct process *process) {
    struct peaks *peaks = &process->peaks;
    g_clear_pointer(&peaks->joint.shares, g_array_unref);
    const struct point *point = timeline_largest_point(process);
    if (!point)
        return;
    int64_t heap_bytes = timeline_heap_peak_bytes(process);
    int64_t rest_bytes = peaks->joint_bytes = MAX(MAX(point_total_bytes(point), peaks->joint_bytes), heap_bytes);
    bool is_heap_peak = heap_bytes == rest_bytes ||
                        (heap_bytes == point->heap_bytes && point->mapped_bytes <= rest_bytes / TOTAL_PER_FEW_MAPPINGS);
    peaks->joint = *point;
    GArray *shares = peaks->joint.shares = g_array_new(FALSE, FALSE, sizeof(struct share));
    if (is_heap_peak) {
        ROWS_EACH (process, TABLE_HEAP, row)
            if (row->heap.peak_bytes)
                g_array_append_vals(shares, &(struct share){row->stack, false, row->heap.peak_bytes}, 1);
        rest_bytes -= heap_bytes;
        peaks->joint.heap_bytes = heap_bytes;
        peaks->joint.mapped_bytes = MIN(point->mapped_bytes, rest_bytes);
    }
    ARRAY_EACH (const struct share, point->shares, share) {
        int64_t bytes = share->mapped || !is_heap_peak ? MIN(share->bytes, rest_bytes) : 0;
        if (bytes)
            g_array_append_vals(shares, &(struct share){share->stack, share->mapped, bytes}, 1);
        rest_bytes -= bytes;
    }
}

static void fill_joint_table(struct process *process) {
    if (!process->peaks.joint.shares || !process_has_event(process, "heap") || !process_has_event(process, "mmap"))
        return;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    int64_t rest_bytes = process->peaks.joint_bytes;
    ARRAY_EACH (const struct share, process->peaks.joint.shares, share) {
        peaks_add_row(rows, share->stack, share->bytes);
        rest_bytes -= share->bytes;
    }
    peaks_add_row(rows, process_add_marker(process, SMALLER_STACKS), rest_bytes);
    process_set_rows(process, TABLE_JOINT_PEAK, rows);
}

static void fill_resident_table(struct process *process) {
    if (!process->peaks.resident_bytes)
        return;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    peaks_add_row(rows, process_add_marker(process, "[whole process]"), process->peaks.resident_bytes);
    process_set_rows(process, TABLE_RESIDENT, rows);
}

void peaks_derive_tables(struct process *process) {
    derive_joint(process);
    fill_joint_table(process);
    fill_resident_table(process);
}

void peaks_raise_resident(struct process *process, int64_t bytes) {
    for (size_t i = 0; i < process->point_count; i++)
        bytes = MAX(bytes, process->points[i].program_rss_bytes);
    process->peaks.resident_bytes = MAX(process->peaks.resident_bytes, bytes);
    fill_resident_table(process);
}

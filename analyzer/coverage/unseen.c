#include "analyzer/coverage/unseen.h"

#include "analyzer/base/words.h"
#include "analyzer/memory/memory.h"

#include <string.h>

enum {
    MIB = 1 << 20,
    BLOCK_OVERHEAD_BYTES = 32, /* glibc's most, but for a mapped block, which may round up by a thirty-second */
    THREAD_BYTES = 256 << 10,  /* its cache of freed blocks at most, or a usual stack */
    LEAST_SUBALLOCATED_BYTES = 256 << 10,
    LEAST_RESIDENT_BYTES = 16 * MIB,
};

static G_GNUC_PRINTF(4, 5) void add(GArray *all, enum unseen_kind kind, int64_t bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_array_append_vals(all, &(struct unseen){kind, bytes, words_intern_exact(text)}, 1);
}

/* Other processes have heap that is rightly not on record, or figures too rough to compare. */
static bool is_recorded_whole(const struct process *process) {
    return process_has_event(process, "heap") && !*process->forked_from && !process->own_malloc &&
           !process->settings.sample_bytes && !process_has_window(process) && !process->paused_ns &&
           process_span_ns(process) == process->duration_ns;
}

/* The innermost frame outside the C and C++ runtimes, or NONE. */
static int32_t mapper_of(struct name_list *list, const struct process *process, int32_t stack) {
    for (; stack != NONE; stack = process->stacks[stack].parent) {
        const struct frame *frame = &process->frames[process->stacks[stack].frame];
        if (!frame->label && !name_list_has_runtime(list, frame->module))
            return process->stacks[stack].frame;
    }
    return NONE;
}

/* Only the code that maps counts: an extension that Python calls may have an allocator of its own. */
static bool is_managed(struct view *view, const struct process *process, int32_t stack) {
    struct name_list *list = view_name_list(view);
    int32_t frame = mapper_of(list, process, stack);
    const struct module *module = frame == NONE ? NULL : process->frames[frame].module;
    if (!module || module == process->python.module || name_list_has(list, NAME_MANAGED, module->name))
        return module;
    const struct frame_names *found = names_of_frame(view->profile->names, process, frame);
    return name_list_has(list, NAME_MANAGED, found->locations[0]->function->name);
}

static const char *allocator_in(struct view *view, const struct process *process, int32_t stack) {
    struct name_list *list = view_name_list(view);
    for (; stack != NONE; stack = process->stacks[stack].parent) {
        const struct frame_names *found = names_of_frame(view->profile->names, process, process->stacks[stack].frame);
        for (size_t i = 0; i < found->count; i++) {
            const struct location *location = found->locations[i];
            if (location->function->kind == FUNCTION_NAMED && !name_list_has_runtime(list, location->module) &&
                name_list_has(list, NAME_ALLOCATOR, location->function->name))
                return location->function->name;
        }
    }
    return NULL;
}

static bool find_allocator(GArray *all, struct view *view, const struct process *process) {
    const struct point *peak = timeline_largest_point(process);
    const char *function = NULL;
    int64_t bytes = 0;
    for (unsigned i = 0; peak && peak->mapped_bytes >= MIB && i < peak->shares->len; i++) {
        const struct share *share = &g_array_index(peak->shares, struct share, i);
        const char *name = share->mapped && !is_managed(view, process, share->stack)
                               ? allocator_in(view, process, share->stack)
                               : NULL;
        bytes += name ? share->bytes : 0;
        function = function ?: name;
    }
    if (bytes < MIB || process->own_malloc)
        return false;
    bytes = MIN(bytes, process->peaks.resident_bytes ?: bytes);
    add(all, UNSEEN_ALLOCATOR, bytes,
        "has an allocator linked in (%s), whose blocks, up to %s, show only as mappings and are not searched for "
        "leaks; " UNSEEN_ALLOCATOR_CURE,
        function, BYTES_TEXT(bytes));
    return true;
}

/* A process that reports its pools has accounted for such memory. */
static void find_suballocated(GArray *all, struct view *view, const struct process *process) {
    int64_t most_bytes = MAX(process->usage.suballocated_static_bytes, process->usage.suballocated_raw_bytes);
    int64_t bytes = quantity_add(process->usage.suballocated_static_bytes, process->usage.suballocated_raw_bytes);
    const struct row *largest = NULL;
    ROWS_EACH (process, TABLE_MAPPINGS, row) {
        if (!row->mappings.suballocated_bytes || is_managed(view, process, row->stack))
            continue;
        bytes = quantity_add(bytes, row->mappings.suballocated_bytes);
        largest = row->mappings.suballocated_bytes > most_bytes ? row : largest;
        most_bytes = MAX(most_bytes, row->mappings.suballocated_bytes);
    }
    if (bytes < LEAST_SUBALLOCATED_BYTES || metric_recorded_by(&metrics[METRIC_POOL_LIVE_BYTES], process))
        return;
    g_autofree char *where =
        largest ? g_strconcat("mapped in ", view_place(view, view_site(view, process, largest->stack)), NULL)
                : g_strdup(most_bytes == process->usage.suballocated_static_bytes ? "in a static array"
                                                                                  : "from inline system calls");
    add(all, UNSEEN_SUBALLOCATED, bytes,
        "probably has an allocator of its own: %s %s looks divided into blocks, which are neither counted as heap nor "
        "searched for leaks; --allocator records them",
        BYTES_TEXT(bytes), where);
}

static void find_blocks(GArray *all, const struct process *process) {
    int64_t overhead_bytes = (int64_t)(process->thread_count + 1) * THREAD_BYTES;
    ROWS_EACH (process, TABLE_HEAP, row)
        overhead_bytes = quantity_add(overhead_bytes, MIN(row->heap.live_count, INT32_MAX) * BLOCK_OVERHEAD_BYTES +
                                                          row->heap.live_bytes / BLOCK_OVERHEAD_BYTES);
    int64_t bytes = process->usage.allocator_extra_bytes;
    if (bytes / 2 > overhead_bytes)
        add(all, UNSEEN_BLOCKS, bytes,
            "ended with %s more from malloc than libprof saw it take; probably a library calls the allocator by its "
            "address, or large alignments waste that much",
            BYTES_TEXT(bytes));
}

/* A heap may well take twice its size in overhead and free memory, and tiny blocks more. */
static void find_resident(GArray *all, const struct process *process) {
    int64_t most_bytes = 0, file_bytes = 0, mapped_bytes = 0, heap_bytes = 0, blocks = 0;
    for (size_t i = 0; i < process->point_count; i++) {
        const struct point *point = &process->points[i];
        most_bytes =
            MAX(most_bytes, point->rss_bytes - point->profiler_bytes - point->file_bytes + point->shared_bytes);
        mapped_bytes = MAX(mapped_bytes, point->mapped_bytes);
        file_bytes = MAX(file_bytes, point->file_bytes);
    }
    /* What came and went between two points shows only in the kernel's peak, as files that were mapped do. */
    most_bytes = MAX(most_bytes, MAX(process->peaks.resident_bytes - file_bytes, 0) - process->usage.file_map_bytes);
    ROWS_EACH (process, TABLE_HEAP, row) {
        heap_bytes += row->heap.peak_bytes;
        blocks += row->heap.alloc_count;
    }
    heap_bytes = MIN(heap_bytes, most_bytes);
    mapped_bytes = MAX(mapped_bytes, MIN(process->peaks.joint_bytes, most_bytes) - heap_bytes);
    int64_t bytes = most_bytes - heap_bytes - mapped_bytes - MIN(process->usage.static_bytes, most_bytes);
    int64_t usual_bytes =
        heap_bytes + MIN(blocks, heap_bytes / 8) * BLOCK_OVERHEAD_BYTES + (int64_t)process->thread_count * THREAD_BYTES;
    if (bytes - usual_bytes >= LEAST_RESIDENT_BYTES)
        add(all, UNSEEN_RESIDENT, bytes,
            "had %s in RAM beyond its heap, mappings and globals; probably shared memory, deep stacks, free memory "
            "that the allocator keeps, or inline system calls",
            BYTES_TEXT(bytes));
}

GArray *unseen_in_process(struct view *view, const struct process *process) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct unseen));
    if (process->usage.namespace_loads)
        add(all, UNSEEN_NAMESPACE, process->peaks.resident_bytes ?: INT64_MAX,
            "loaded a library by dlmopen, which has a heap of its own where libprof sees nothing");
    const struct doubted_entry *entry = &process->doubted_entries[false];
    if (entry->reason && process_has_event(process, "heap"))
        add(all, UNSEEN_ALLOCATOR, process->peaks.resident_bytes ?: INT64_MAX, "has an allocator whose %s %s",
            entry->name, entry->reason);
    else if (process_has_event(process, "heap") && !find_allocator(all, view, process))
        find_suballocated(all, view, process);
    if (is_recorded_whole(process))
        find_blocks(all, process);
    if (is_recorded_whole(process) && process_has_event(process, "mmap") && process->usage.page_bytes)
        find_resident(all, process);
    return all;
}

int64_t unseen_reach(const struct unseen *unseen, const struct metric *metric) {
    enum table table = metric->sources[0].table;
    bool is_amount_held = metric->unit == UNIT_BYTES && metric != &metrics[METRIC_ALLOC_BYTES];
    if (metric_is_of_blocks(metric))
        return unseen->kind == UNSEEN_RESIDENT ? 0 : is_amount_held ? unseen->bytes : INT64_MAX;
    if (table == TABLE_JOINT_PEAK)
        return unseen->kind == UNSEEN_ALLOCATOR || unseen->kind == UNSEEN_SUBALLOCATED ? 0 : unseen->bytes;
    return table == TABLE_MAPPINGS && (unseen->kind == UNSEEN_NAMESPACE || unseen->kind == UNSEEN_RESIDENT)
               ? unseen->bytes
               : 0;
}

#include "analyzer/derive/derive.h"

#include "analyzer/derive/holders.h"
#include "analyzer/derive/lock_order.h"
#include "analyzer/derive/peaks.h"
#include "analyzer/derive/sizes.h"
#include "analyzer/derive/unfinished.h"
#include "analyzer/derive/wall.h"
#include "analyzer/profile/timeline.h"

static void derive_wakes(struct process *process) {
    struct rows *wakes = &process->tables[TABLE_WAKES];
    int32_t unknown_stack = process_add_marker(process, "[unknown waker]");
    wakes->rows = g_new(struct row, process->tables[TABLE_WAITS].count);
    ROWS_EACH (process, TABLE_WAITS, row) {
        if (!kind_has_waker(row->kind))
            continue;
        struct row *wake = &wakes->rows[wakes->count++];
        *wake = *row;
        wake->thread = row->other_thread;
        wake->stack = row->other_stack == NONE ? unknown_stack : row->other_stack;
        wake->other_thread = row->thread;
        wake->other_stack = row->stack;
    }
}

static void derive_pinned(struct process *process) {
    const struct census *last =
        process->point_count ? timeline_thorough_census(process, &process->points[process->point_count - 1]) : NULL;
    if (!last)
        return;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    int64_t rest_bytes = last->pinned_bytes;
    ARRAY_EACH (const struct share, last->shares[SHARE_PINNED], share) {
        peaks_add_row(rows, share->stack, MIN(share->bytes, rest_bytes));
        rest_bytes -= MIN(share->bytes, rest_bytes);
    }
    peaks_add_row(rows, process_add_marker(process, SMALLER_STACKS), rest_bytes);
    process_set_rows(process, TABLE_PINNED, rows);
}

void derive_tables(struct process *process) {
    for (int table = TABLE_WAKES; table < TABLES; table++)
        if (table != TABLE_COPIED) /* which is of several processes, and is not cut */
            process_set_rows(process, table, g_array_new(FALSE, FALSE, sizeof(struct row)));
    holders_derive(process);
    derive_wakes(process);
    peaks_derive_tables(process);
    process_set_rows(process, TABLE_CYCLES, lock_order_rows(process->cycles));
    derive_pinned(process);
    wall_derive(process);
}

void derive_process(struct process *process) {
    unfinished_derive(process);
    g_ptr_array_unref(process->cycles);
    process->cycles = lock_order_find_cycles(process, NULL, NULL, &process->may_have_more_cycles);
    sizes_derive(process);
    peaks_derive(process);
    derive_tables(process);
}

#include "analyzer/derive/derive.h"

#include "analyzer/base/words.h"
#include "analyzer/derive/lock_order.h"
#include "analyzer/memory/memory.h"

int32_t derive_leaves(struct process *process, const char *marker, const GArray *parents) {
    int32_t alone = derive_marker_stack(process, marker);
    int32_t frame = process->stacks[alone].frame;
    int32_t first = (int32_t)process->stack_count;
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + parents->len);
    for (unsigned i = 0; i < parents->len; i++)
        process->stacks[process->stack_count++] = (struct stack){g_array_index(parents, int32_t, i), frame};
    return first;
}

int32_t derive_inner_frames(struct process *process, const char *marker, int32_t stack) {
    struct stack inner = process->stacks[stack];
    if (inner.parent == NONE)
        return stack;
    int32_t outer = derive_marker_stack(process, marker);
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + 2);
    process->stacks[process->stack_count++] = (struct stack){outer, process->stacks[inner.parent].frame};
    process->stacks[process->stack_count++] = (struct stack){outer + 1, inner.frame};
    return outer + 2;
}

int32_t derive_marker_stack(struct process *process, const char *marker) {
    process->frames = g_renew(struct frame, process->frames, process->frame_count + 1);
    process->stacks = g_renew(struct stack, process->stacks, process->stack_count + 1);
    process->frames[process->frame_count] = (struct frame){.label = words_intern_exact(marker)};
    process->stacks[process->stack_count] = (struct stack){NONE, (int32_t)process->frame_count++};
    return (int32_t)process->stack_count++;
}

static const struct thread *find_owner(const struct thread *waiter) {
    THREADS_EACH (waiter->process, thread)
        for (size_t i = 0; thread->tid == waiter->waiting.owner_tid && i < thread->hold_count; i++)
            if (thread->holds[i].address == waiter->waiting.address)
                return thread;
    return NULL;
}

/* No wrapper saw an earlier hold begin, but a holder that is asleep has had the lock since it fell asleep. */
static void blame_earlier_holds(struct process *process, int64_t *wait_left_ns) {
    struct rows *blame = &process->tables[TABLE_BLAME];
    THREADS_EACH (process, waiter) {
        const struct thread *owner = kind_is_lock(waiter->waiting.kind) ? find_owner(waiter) : NULL;
        if (!owner || owner->waiting.kind == KIND_RUNNING)
            continue;
        int64_t *left_ns = &wait_left_ns[waiter->waiting.lock + 1];
        int64_t time_ns = MIN(*left_ns, MIN(waiter->waiting.kept_ns, owner->waiting.kept_ns));
        *left_ns -= time_ns;
        blame->rows = g_renew(struct row, blame->rows, blame->count + 1);
        if (time_ns > 0)
            blame->rows[blame->count++] = (struct row){(int32_t)(owner - process->threads),
                                                       owner->waiting.stack,
                                                       waiter->waiting.lock,
                                                       owner->waiting.kind,
                                                       NONE,
                                                       NONE,
                                                       .blame.blame_ns = time_ns};
    }
}

/* Blame may exceed the wait, since the two are read at different moments. */
static void complete_blame(struct process *process) {
    /* By lock plus one, since a row may have none. */
    size_t count = process->lock_count + 1;
    g_autofree int64_t *wait_ns = g_new0(int64_t, count);
    g_autofree int64_t *blame_ns = g_new0(int64_t, count);
    ROWS_EACH (process, TABLE_WAITS, row)
        if (kind_is_lock(row->kind))
            wait_ns[row->lock + 1] += row->waits.wait_ns;
    ROWS_EACH (process, TABLE_BLAME, row) {
        blame_ns[row->lock + 1] += row->blame.blame_ns;
        row->thread = row->other_thread == NONE ? row->thread : row->other_thread;
        row->other_thread = NONE;
    }

    ROWS_EACH (process, TABLE_BLAME, row) {
        int64_t *wait_left_ns = &wait_ns[row->lock + 1], *blame_left_ns = &blame_ns[row->lock + 1];
        int64_t recorded_ns = row->blame.blame_ns;
        if (*blame_left_ns > *wait_left_ns)
            row->blame.blame_ns = quantity_scale(recorded_ns, *wait_left_ns, *blame_left_ns);
        *wait_left_ns -= row->blame.blame_ns;
        *blame_left_ns -= recorded_ns;
    }

    if (process->attached)
        blame_earlier_holds(process, wait_ns);
    struct rows *blame = &process->tables[TABLE_BLAME];
    int32_t stack = process->unknown_holder_stack = derive_marker_stack(process, "[unknown holder]");
    blame->rows = g_renew(struct row, blame->rows, blame->count + count);
    for (size_t i = 0; i < count; i++)
        if (wait_ns[i] > 0)
            blame->rows[blame->count++] =
                (struct row){NONE, stack, (int32_t)i - 1, KIND_OTHER, NONE, NONE, .blame.blame_ns = wait_ns[i]};
}

static void derive_wakes(struct process *process) {
    struct rows *wakes = &process->tables[TABLE_WAKES];
    int32_t unknown_stack = derive_marker_stack(process, "[unknown waker]");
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

static void add_peak(GArray *rows, int32_t stack, int64_t bytes) {
    g_array_append_vals(rows, &(struct row){NONE, stack, NONE, KIND_OTHER, NONE, NONE, .heap.peak_bytes = bytes}, 1);
}

static void set_rows(struct process *process, enum table table, GArray *rows) {
    process->tables[table].count = rows->len;
    process->tables[table].rows = (struct row *)(void *)g_array_free(rows, FALSE);
}

/* With next to no mappings it is the heap's peak, of which every stack is known. */
static void derive_joint_peak(struct process *process) {
    const struct point *peak = memory_joint_peak(process);
    if (!peak || !process_has_event(process, "heap") || !process_has_event(process, "mmap"))
        return;
    int64_t heap_bytes = memory_heap_peak_bytes(process);
    int64_t rest_bytes = MAX(MAX(memory_total_bytes(peak), process->joint_peak_bytes), heap_bytes);
    bool is_heap_peak =
        heap_bytes == rest_bytes || (heap_bytes == peak->heap_bytes && peak->mapped_bytes <= rest_bytes / 100);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    ROWS_EACH (process, TABLE_HEAP, row)
        if (is_heap_peak && row->heap.peak_bytes)
            add_peak(rows, row->stack, row->heap.peak_bytes);
    rest_bytes -= is_heap_peak ? heap_bytes : 0;
    for (unsigned i = 0; i < peak->shares->len; i++) {
        const struct share *share = &g_array_index(peak->shares, struct share, i);
        int64_t bytes = share->mapped || !is_heap_peak ? MIN(share->bytes, rest_bytes) : 0;
        add_peak(rows, share->stack, bytes);
        rest_bytes -= bytes;
    }
    add_peak(rows, derive_marker_stack(process, SMALLER_STACKS), rest_bytes);
    set_rows(process, TABLE_JOINT_PEAK, rows);
}

void derive_resident(struct process *process) {
    if (!process->peak_rss_bytes)
        return;
    g_free(process->tables[TABLE_RESIDENT].rows);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    add_peak(rows, derive_marker_stack(process, "[whole process]"), process->peak_rss_bytes);
    set_rows(process, TABLE_RESIDENT, rows);
}

static void derive_cycles(struct process *process) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    POINTERS_EACH (const GArray, process->cycles, cycle) {
        const struct order *last = &g_array_index(cycle, struct order, cycle->len - 1);
        struct row row = {last->nest->thread, last->taken->stack, NONE, KIND_OTHER, NONE, NONE, .waits.count = 1};
        g_array_append_val(rows, row);
    }
    set_rows(process, TABLE_CYCLES, rows);
}

static void derive_pinned(struct process *process) {
    const struct census *last =
        process->point_count ? memory_thorough_census(process, &process->points[process->point_count - 1]) : NULL;
    if (!last)
        return;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    int64_t rest_bytes = last->pinned_bytes;
    ARRAY_EACH (const struct share, last->shares[SHARE_PINNED], share) {
        add_peak(rows, share->stack, MIN(share->bytes, rest_bytes));
        rest_bytes -= MIN(share->bytes, rest_bytes);
    }
    add_peak(rows, derive_marker_stack(process, SMALLER_STACKS), rest_bytes);
    set_rows(process, TABLE_PINNED, rows);
}

void derive_tables(struct process *process) {
    for (int table = STORED_TABLES; table < TABLES; table++) {
        g_free(process->tables[table].rows);
        process->tables[table] = (struct rows){0};
    }
    complete_blame(process);
    derive_wakes(process);
    derive_joint_peak(process);
    derive_resident(process);
    derive_cycles(process);
    derive_pinned(process);
}

void derive_earlier_holds(struct process *process) {
    g_autoptr(GHashTable) held = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) by_tid = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) waiters = g_ptr_array_new();
    for (size_t index = 0; process->attached && index < process->thread_count; index++) {
        struct thread *thread = &process->threads[index];
        g_hash_table_insert(by_tid, &thread->tid, thread);
        for (size_t i = 0; i < thread->hold_count; i++)
            g_hash_table_add(held, &thread->holds[i].address);
    }
    THREADS_EACH (process, thread)
        if (kind_is_lock(thread->waiting.kind) && g_hash_table_contains(by_tid, &thread->waiting.owner_tid) &&
            !g_hash_table_contains(held, &thread->waiting.address) &&
            g_hash_table_add(held, (void *)&thread->waiting.address))
            g_ptr_array_add(waiters, (void *)thread);
    POINTERS_EACH (const struct thread, waiters, waiter) {
        struct thread *owner = g_hash_table_lookup(by_tid, &waiter->waiting.owner_tid);
        owner->holds = g_renew(struct held_lock, owner->holds, owner->hold_count + 1);
        owner->holds[owner->hold_count++] =
            (struct held_lock){waiter->waiting.lock, NONE, waiter->waiting.address, false};
    }
}

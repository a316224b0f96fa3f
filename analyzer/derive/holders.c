#include "analyzer/derive/holders.h"

static const struct thread *find_owner(const struct thread *waiter) {
    THREADS_EACH (waiter->process, thread)
        for (size_t i = 0; thread->tid == waiter->waiting.owner_tid && i < thread->hold_count; i++)
            if (thread->holds[i].address == waiter->waiting.address)
                return thread;
    return NULL;
}

static void add_holder(GArray *rows, int32_t thread, int32_t stack, int32_t lock, int kind, int64_t time_ns) {
    g_array_append_vals(rows, &(struct row){thread, stack, lock, kind, NONE, NONE, .blame.blame_ns = time_ns},
                        time_ns > 0);
}

/* No wrapper saw an earlier hold begin, but a holder that is asleep has had the lock since it fell asleep. */
static void blame_earlier_holds(const struct process *process, int64_t *wait_left_ns, GArray *rows) {
    THREADS_EACH (process, waiter) {
        const struct thread *owner = kind_is_lock(waiter->waiting.kind) ? find_owner(waiter) : NULL;
        if (!owner || owner->waiting.kind == KIND_RUNNING)
            continue;
        int64_t *left_ns = &wait_left_ns[waiter->waiting.lock + 1];
        int64_t time_ns = MIN(*left_ns, MIN(waiter->waiting.kept_ns, owner->waiting.kept_ns));
        *left_ns -= time_ns;
        add_holder(rows, thread_index(owner), owner->waiting.stack, waiter->waiting.lock, owner->waiting.kind, time_ns);
    }
}

/* Blame may exceed the wait, since the two are read at different moments. */
void holders_derive(struct process *process) {
    /* By lock plus one, since a row may have none. */
    size_t count = process->lock_count + 1;
    g_autofree int64_t *wait_ns = g_new0(int64_t, count);
    g_autofree int64_t *blame_ns = g_new0(int64_t, count);
    ROWS_EACH (process, TABLE_WAITS, row)
        if (kind_is_lock(row->kind))
            wait_ns[row->lock + 1] += row->waits.wait_ns;
    ROWS_EACH (process, TABLE_BLAME, row)
        blame_ns[row->lock + 1] += row->blame.blame_ns;

    GArray *rows = process_copy_rows(process, TABLE_BLAME);
    ARRAY_EACH (struct row, rows, row) {
        int64_t *wait_left_ns = &wait_ns[row->lock + 1], *blame_left_ns = &blame_ns[row->lock + 1];
        int64_t recorded_ns = row->blame.blame_ns;
        if (*blame_left_ns > *wait_left_ns)
            row->blame.blame_ns = quantity_scale(recorded_ns, *wait_left_ns, *blame_left_ns);
        *wait_left_ns -= row->blame.blame_ns;
        *blame_left_ns -= recorded_ns;
    }
    if (process->attached)
        blame_earlier_holds(process, wait_ns, rows);
    process->unknown_holder_stack = process_add_marker(process, "[unknown holder]");
    for (size_t i = 0; i < count; i++)
        add_holder(rows, NONE, process->unknown_holder_stack, (int32_t)i - 1, KIND_OTHER, wait_ns[i]);
    process_set_rows(process, TABLE_HOLDERS, rows);
}

#include "analyzer/derive/unfinished.h"

#include "analyzer/profile/slice.h"

/* In a process that was attached to, a lock may have been taken unseen. Its mutex then says who holds it. */
static void add_earlier_holds(struct process *process) {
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

static struct slice unfinished_wait(const struct thread *thread) {
    return (struct slice){thread,
                          thread->waiting.kept_since_ns,
                          thread->waiting.kept_ns,
                          .kind = thread->waiting.kind,
                          .stack = thread->waiting.stack,
                          .lock = thread->waiting.lock,
                          .cause_thread = NONE,
                          .cause_stack = NONE,
                          .holding = thread->hold_count > 0,
                          .unfinished = true};
}

static void blame_holder(struct slice *slice, GHashTable *holders) {
    const struct thread *holder = g_hash_table_lookup(holders, &slice->thread->waiting.address);
    if (!holder || !kind_is_lock(slice->kind) || holder->waiting.kind == KIND_RUNNING)
        return;
    slice->cause_thread = thread_index(holder);
    slice->cause_stack = holder->waiting.stack;
    slice->cause_ns = MIN(slice->duration_ns, thread_waiting_ns(holder));
}

/* Ctrl-C reaches a whole group. A shell's handler ends its wait, as another's death does, just before it dies itself.
 */
static void restore_last_wait(struct thread *thread) {
    enum { DYING_NS = 200000000, LEAST_NS = 1000000000 };
    const struct process *process = thread->process;
    if (thread->ended || !g_str_equal(process->ending.kind, "signal"))
        return;
    const struct slice *slice = slice_last_before(thread, process->duration_ns - DYING_NS);
    if (!slice || slice->unfinished || slice->duration_ns < LEAST_NS ||
        slice_end_ns(slice) < process->duration_ns - DYING_NS ||
        (slice->kind != KIND_CHILD && slice->kind != KIND_READ && slice->kind != KIND_WRITE &&
         slice->kind != KIND_FILE_LOCK) ||
        thread->waiting.kind != KIND_RUNNING)
        return;
    thread->waiting = (typeof(thread->waiting)){slice->kind, slice->stack, NONE, .since_ns = slice->start_ns};
    ROWS_EACH (process, TABLE_CHANNELS, row)
        if (process_thread(process, row->thread) == thread && row->stack == slice->stack)
            thread->waiting.channel = row->channel;
}

void unfinished_derive(struct process *process) {
    add_earlier_holds(process);
    GArray *slices = process->slices;
    g_autoptr(GHashTable) holders = g_hash_table_new(g_int64_hash, g_int64_equal);
    THREADS_EACH (process, thread)
        for (size_t i = 0; i < thread->hold_count; i++)
            g_hash_table_insert(holders, &thread->holds[i].address, (void *)thread);
    THREADS_EACH (process, thread) {
        struct slice slice = unfinished_wait(thread);
        blame_holder(&slice, holders);
        if (slice_is_wait(&slice) && slice.duration_ns)
            g_array_append_val(slices, slice);
    }
    g_array_sort(slices, slice_compare);
    unsigned count = 0;
    ARRAY_EACH (const struct slice, slices, slice) {
        const struct slice *last = count ? &g_array_index(slices, struct slice, count - 1) : NULL;
        if (!last || slice_compare(last, slice) || last->scope != slice->scope)
            g_array_index(slices, struct slice, count++) = *slice;
    }
    g_array_set_size(slices, count);
    for (size_t i = 0; i < process->thread_count; i++)
        restore_last_wait(&process->threads[i]);
}

#include "analyzer/cut/cut.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/cut/cut_rows.h"
#include "analyzer/derive/derive.h"
#include "analyzer/profile/timeline.h"

/* One that lies across an edge keeps its true time and length. */
static void cut_slices(struct process *process) {
    unsigned count = 0;
    ARRAY_EACH (const struct slice, process->slices, slice)
        if (slice_end_ns(slice) > process->from_ns && slice->start_ns < process->to_ns)
            g_array_index(process->slices, struct slice, count++) = *slice;
    g_array_set_size(process->slices, count);
}

static void cut_thread(struct thread *thread) {
    const struct process *process = thread->process;
    int64_t end_ns = thread->count > 1 ? process->duration_ns : quantity_add(thread->start_ns, thread->lifetime_ns);
    int64_t within_ns = MAX(MIN(end_ns, process->to_ns) - MAX(thread->start_ns, process->from_ns), 0);
    if (within_ns < end_ns - thread->start_ns) {
        thread->lifetime_ns = quantity_scale(thread->lifetime_ns, within_ns, end_ns - thread->start_ns);
        thread->most_runqueue_ns = MAX(thread->runqueue_ns, 0);
        thread->cpu_ns = thread->runqueue_ns = -1;
    }
    if (process->to_ns < process->duration_ns) {
        thread->waiting.kind = KIND_RUNNING;
        thread->hold_count = 0;
    }
}

static void cut_process(struct process *process) {
    if (process_span_ns(process) >= process->duration_ns)
        return;
    process->cut.by_history = true;
    cut_slices(process);
    cut_rows_by_history(process);
    cut_levels(process, timeline_heap_peak_bytes(process));
    for (size_t i = 0; i < process->thread_count; i++)
        cut_thread(&process->threads[i]);
    derive_tables(process);
}

static void warn_of_coarse_rows(struct profile *profile) {
    int64_t wait_ns[2] = {0}, bytes[2] = {0}; /* with a thread, and with none */
    PROCESSES_EACH (profile, process) {
        ROWS_EACH (process, TABLE_WAITS, row)
            wait_ns[row->thread == NONE] += row->waits.blocked_ns;
        ROWS_EACH (process, TABLE_HEAP, row)
            bytes[row->thread == NONE] += row->heap.alloc_bytes;
    }
    if (wait_ns[1] > wait_ns[0] / 20 || bytes[1] > bytes[0] / 20)
        profile_warn(profile,
                     "In this stretch %s of the waiting and %s of the allocated bytes are under " SMALLER_STACKS
                     ", with no callers and in no thread's figures; the trace event keeps more.",
                     SHARE_TEXT(wait_ns[1], wait_ns[0] + wait_ns[1]), SHARE_TEXT(bytes[1], bytes[0] + bytes[1]));
}

struct profile *cut_to_stretch(const struct profile *whole, int64_t from_ns, int64_t to_ns, GError **error) {
    g_autoptr(Profile) profile = profile_create_like(whole);
    profile->uncut = whole;
    int64_t run_ns = 0, split_ns = 0, step_ns = 0;
    PROCESSES_EACH (whole, original) {
        run_ns = MAX(run_ns, original->offset_ns + original->to_ns);
        int64_t own_from_ns = MAX(from_ns - original->offset_ns, 0);
        int64_t own_to_ns = to_ns ? MIN(to_ns - original->offset_ns, original->to_ns) : original->to_ns;
        if (own_from_ns >= own_to_ns)
            continue;
        struct process *process = process_copy(original);
        process->from_ns = own_from_ns;
        process->to_ns = own_to_ns;
        cut_process(process);
        step_ns = MAX(step_ns, timeline_resolution_ns(original, own_from_ns, own_to_ns));
        split_ns = MAX(split_ns, MAX(process->cut.from_period_ns, process->cut.to_period_ns));
        profile_add_process(profile, process);
    }
    if (!profile->processes->len) {
        error_set(error, "no process ran in the stretch that --from and --to choose; the run took %s",
                  TIME_TEXT(run_ns));
        return NULL;
    }
    profile_warn(
        profile,
        "Cut to the stretch from %s to %s, at a resolution of %s for what adds up and of %s for the levels of memory. "
        "Leaks, histograms, acquisitions, counters and pools are not cut.",
        MOMENT_TEXT(from_ns), MOMENT_TEXT(to_ns ? MIN(to_ns, run_ns) : run_ns), TIME_TEXT(MAX(split_ns, 1000000)),
        TIME_TEXT(MAX(step_ns, 1000000)));
    warn_of_coarse_rows(profile);
    return g_steal_pointer(&profile);
}

struct profile *cut_to_processes(const struct profile *profile, void *const *processes, size_t count) {
    struct profile *some = profile_create_like(profile);
    some->unseen_child_bytes = 0;
    g_ptr_array_set_free_func(some->processes, NULL);
    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(some->processes, processes[i]);
        g_hash_table_insert(some->process_by_id, (void *)((const struct process *)processes[i])->id, processes[i]);
    }
    return some;
}

static int64_t gained(int64_t now, int64_t before) {
    return now < 0 || before < 0 ? -1 : MAX(now - before, 0);
}

static void subtract_thread(struct thread *thread, const struct thread *before) {
    thread->lifetime_ns = gained(thread->lifetime_ns, before->lifetime_ns);
    thread->cpu_ns = gained(thread->cpu_ns, before->cpu_ns);
    thread->runqueue_ns = gained(thread->runqueue_ns, before->runqueue_ns);
    for (int kind = 0; kind < DISTRIBUTIONS; kind++)
        histogram_subtract(&thread->histograms[kind], &before->histograms[kind]);
}

static void subtract_counter(struct counter *counter, const struct process *before) {
    for (const struct counter *old = before->counters; old && old < before->counters + before->counter_count; old++) {
        if (old->exact_name != counter->exact_name || thread_index(old->thread) != thread_index(counter->thread))
            continue;
        struct counter now = *counter;
        for (int i = 0; i < COUNTER_AMOUNTS; i++)
            counter->amounts[i] = gained(counter->amounts[i], old->amounts[i]);
        counter->unfinished = now.unfinished;
        counter->max_ns = MIN(now.max_ns, counter->time_ns);
        counter->pool_live_count = now.pool_live_count;
        counter->pool_live_bytes = now.pool_live_bytes;
    }
}

/* A process's threads, stacks and locks keep their places from one reading to the next. */
static void subtract_process(struct profile *profile, struct process *process, const struct process *before) {
    process->from_ns = MIN(before->duration_ns, process->to_ns);
    int64_t step_ns = timeline_resolution_ns(process, process->from_ns, process->to_ns);
    cut_slices(process);
    cut_rows_since(process, before);
    cut_levels(process, timeline_heap_peak_bytes(process));
    for (size_t i = 0; i < before->thread_count; i++)
        subtract_thread(&process->threads[i], &before->threads[i]);
    for (size_t i = 0; i < MIN(before->lock_count, process->lock_count); i++) {
        process->locks[i].acquired = gained(process->locks[i].acquired, before->locks[i].acquired);
        histogram_subtract(&process->locks[i].wait, &before->locks[i].wait);
        histogram_subtract(&process->locks[i].hold, &before->locks[i].hold);
    }
    for (size_t i = 0; i < process->counter_count; i++)
        subtract_counter(&process->counters[i], before);
    derive_tables(process);
    profile_warn(profile,
                 "Cut to the %s from %s on, exactly for what adds up and at a resolution of %s for the peaks of "
                 "memory. The stacks of pools are not cut.",
                 TIME_TEXT(process_span_ns(process)), MOMENT_TEXT(process->from_ns), TIME_TEXT(MAX(step_ns, 1000000)));
}

struct profile *cut_since(const struct profile *later, const struct process *before) {
    struct profile *profile = profile_create_like(later);
    profile->uncut = later;
    profile->is_delta = true;
    PROCESSES_EACH (later, original) {
        struct process *process = process_copy(original);
        /* Any other is an image that began since. */
        if (process->id == before->id && before->thread_count <= process->thread_count)
            subtract_process(profile, process, before);
        profile_add_process(profile, process);
    }
    return profile;
}

#include "analyzer/cut/copy.h"

#define COPY_OF(items, count) g_memdup2(items, (count) * sizeof(*(items)))

static void copy_threads(struct process *copy, const struct process *process) {
    copy->nobody.process = copy;
    copy->threads = COPY_OF(process->threads, process->thread_count);
    for (struct thread *thread = copy->threads; thread && thread < copy->threads + copy->thread_count; thread++) {
        thread->process = copy;
        thread->holds = COPY_OF(thread->holds, thread->hold_count);
        memset(thread->histograms, 0, sizeof(thread->histograms));
    }
    copy->slices = g_array_copy(process->slices);
    ARRAY_EACH (struct slice, copy->slices, slice)
        slice->thread =
            slice->thread == &process->nobody ? &copy->nobody : copy->threads + (slice->thread - process->threads);
    copy->locks = COPY_OF(process->locks, process->lock_count);
    for (struct lock *lock = copy->locks; lock && lock < copy->locks + copy->lock_count; lock++) {
        lock->wait.buckets = COPY_OF(lock->wait.buckets, lock->wait.bucket_count);
        lock->hold.buckets = COPY_OF(lock->hold.buckets, lock->hold.bucket_count);
    }
}

static struct process *copy_process(const struct process *process) {
    struct process *copy = COPY_OF(process, 1);
    copy_threads(copy, process);
    for (int table = 0; table < TABLES; table++)
        copy->tables[table].rows = COPY_OF(process->tables[table].rows, process->tables[table].count);
    copy->points = COPY_OF(process->points, process->point_count);
    for (size_t i = 0; i < copy->point_count; i++)
        g_array_ref(copy->points[i].shares);
    copy->periods = g_array_copy(process->periods);
    ARRAY_EACH (struct period, copy->periods, period)
        g_array_ref(period->rows);
    copy->settings.events = COPY_OF(process->settings.events, g_strv_length((char **)process->settings.events) + 1);
    copy->modules = g_memdup2(process->modules, process->module_count * sizeof(void *));
    copy->frames = COPY_OF(process->frames, process->frame_count);
    copy->stacks = COPY_OF(process->stacks, process->stack_count);
    copy->unfolded = process->unfolded ? g_hash_table_ref(process->unfolded) : NULL;
    copy->folder = g_strdup(process->folder);
    json_incref(copy->source);

    copy->nests = g_array_new(FALSE, FALSE, sizeof(struct nest));
    copy->censuses = g_array_new(FALSE, FALSE, sizeof(struct census));
    copy->retainers = g_array_new(FALSE, FALSE, sizeof(struct retainer));
    copy->cycles = g_ptr_array_new();
    copy->loss_count = copy->unprofiled_count = copy->counter_count = 0;
    copy->losses = NULL;
    copy->unprofiled = NULL;
    copy->counters = NULL;
    copy->source_text = NULL;
    return copy;
}

struct profile *copy_profile(const struct profile *profile, int64_t from_ns, int64_t to_ns) {
    struct profile *copy = profile_create(profile->names);
    copy->is_copy = true;
    g_hash_table_unref(copy->interpreters);
    copy->interpreters = g_hash_table_ref(profile->interpreters);
    PROCESSES_EACH (profile, process)
        if (process->offset_ns < to_ns && process->offset_ns + process->to_ns > from_ns)
            profile_add_process(copy, copy_process(process));
    return copy;
}

#include "analyzer/figures/threads.h"

#include "analyzer/causes/lock_waits.h"
#include "analyzer/figures/idleness.h"
#include "analyzer/figures/samples.h"

int64_t threads_remainder_ns(const struct thread *thread, int64_t blocked_ns) {
    int64_t awake_ns = quantity_add(MAX(thread->cpu_ns, 0), MAX(thread->runqueue_ns, 0));
    return thread->lifetime_ns - quantity_add(awake_ns, blocked_ns);
}

/* A thread that has been woken waits for a CPU while it is still in its call, so the kernel's run-queue time and
 * the blocked time overlap. What exceeds the lifetime is taken to be that. */
static void explain(struct thread_summary *summary) {
    int64_t remainder_ns = threads_remainder_ns(summary->thread, summary->blocked_ns);
    summary->unexplained_ns = MAX(remainder_ns, 0);
    summary->overlap_ns = CLAMP(-remainder_ns, 0, MAX(summary->runqueue_ns, 0));
    summary->runqueue_ns -= summary->overlap_ns;
}

static void summarise_process(struct view *view, const struct process *process, GArray *result) {
    g_autofree struct thread_summary *summaries = g_new0(struct thread_summary, process->thread_count + 1);
    ROWS_EACH (process, TABLE_WAITS, row) {
        if (row->thread == NONE)
            continue;
        struct thread_summary *summary = &summaries[row->thread];
        int64_t idle_part_ns = idleness_ns(view, process, row);
        summary->blocked_ns += row->waits.blocked_ns;
        summary->estimated_ns += row->waits.estimated_ns;
        summary->idle_ns += idle_part_ns;
        bool is_for_lock = lock_waits_classify(view, process, row).lock_class >= LOCK_CLASS_INFERRED;
        summary->lock_ns += is_for_lock ? row->waits.blocked_ns - idle_part_ns : 0;
    }
    for (int metric = 0; metric < METRICS; metric++) {
        g_autoptr(GArray) samples = samples_of_process(view, process, &metrics[metric]);
        SAMPLES_EACH (samples, sample)
            if (sample->row->thread != NONE)
                summaries[sample->row->thread].totals[metric] += sample->value;
    }
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        struct thread_summary *summary = &summaries[i];
        summary->thread = thread;
        summary->count = thread->count;
        summary->lifetime_ns = thread->lifetime_ns;
        summary->cpu_ns = MAX(thread->cpu_ns, -1);
        summary->runqueue_ns = MAX(thread->runqueue_ns, -1);
        explain(summary);
        if (view->profile->uncut && summary->cpu_ns < 0)
            summary->unexplained_ns = -1;
        if (view_keeps_thread(view, thread) && (thread->lifetime_ns || !view->profile->uncut))
            g_array_append_vals(result, summary, 1);
    }
}

GArray *threads_summarise(struct view *view) {
    GArray *result = g_array_new(FALSE, FALSE, sizeof(struct thread_summary));
    PROCESSES_EACH (view->profile, process)
        summarise_process(view, process, result);
    return result;
}

static int64_t add_known(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? MAX(a, b) : quantity_add(a, b);
}

static void add_summary(struct thread_summary *group, const struct thread_summary *summary) {
    group->count = quantity_add(group->count, summary->count);
    group->lifetime_ns = quantity_add(group->lifetime_ns, summary->lifetime_ns);
    group->cpu_ns = add_known(group->cpu_ns, summary->cpu_ns);
    group->runqueue_ns = add_known(group->runqueue_ns, summary->runqueue_ns);
    group->blocked_ns += summary->blocked_ns;
    group->lock_ns += summary->lock_ns;
    group->estimated_ns += summary->estimated_ns;
    group->idle_ns += summary->idle_ns;
    group->unexplained_ns = add_known(group->unexplained_ns, summary->unexplained_ns);
    group->overlap_ns = quantity_add(group->overlap_ns, summary->overlap_ns);
    for (int metric = 0; metric < METRICS; metric++)
        group->totals[metric] += summary->totals[metric];
}

GArray *threads_group(struct view *view, const GArray *summaries) {
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct thread_summary));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* index plus one, by name */
    for (unsigned i = 0; i < summaries->len; i++) {
        const struct thread_summary *summary = &g_array_index(summaries, struct thread_summary, i);
        unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(places, view_thread_role(view, summary->thread)));
        if (place) {
            add_summary(&g_array_index(groups, struct thread_summary, place - 1), summary);
        } else {
            g_array_append_vals(groups, summary, 1);
            g_hash_table_insert(places, (void *)view_thread_role(view, summary->thread), GUINT_TO_POINTER(groups->len));
        }
    }
    return groups;
}

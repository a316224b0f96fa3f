#include "analyzer/check/unclassified.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/base/words.h"
#include "analyzer/causes/lock_waits.h"
#include "analyzer/check/scope.h"
#include "analyzer/figures/threads.h"

struct tally {
    int64_t time_ns, count;
    int64_t largest_ns;
    const struct thread *thread; /* of the largest part */
    int32_t stack;               /* NONE outside wrapped calls */
};

static void add(struct tally *tally, const struct thread *thread, int32_t stack, int64_t time_ns, int64_t count) {
    if (time_ns <= 0)
        return;
    tally->time_ns = quantity_add(tally->time_ns, time_ns);
    tally->count = quantity_add(tally->count, count);
    if (time_ns > tally->largest_ns)
        *tally = (struct tally){tally->time_ns, tally->count, time_ns, thread, stack};
}

/* Any waiter's time may be the blame of the thread or the function that a limit is about. */
static bool keeps_thread(struct view *view, const struct limit *limit, const struct thread *thread) {
    return !limit->metric->sources[0].locks_only ||
           (view_keeps_thread(view, thread) && scope_keeps_thread(&limit->scope, thread));
}

static void add_wrapped_waits(struct tally *tally, struct view *view, const struct process *process,
                              const struct limit *limit) {
    g_autofree uint8_t *flags = scope_stack_flags(&limit->scope, view, process);
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct thread *thread = process_thread(process, row->thread);
        bool keeps_stack =
            !limit->metric->sources[0].locks_only || (flags[row->stack] && view_keeps_stack(view, process, row->stack));
        if (keeps_stack && keeps_thread(view, limit, thread) &&
            lock_waits_classify(view, process, row).lock_class == LOCK_CLASS_UNKNOWN)
            add(tally, thread, row->stack, row->waits.wait_ns, row->waits.count);
    }
}

/* OpenMP's runtime, for one, makes its own system calls. The kernel's figures are of the whole run, and give no count.
 */
static void add_unwrapped_sleep(struct tally *tally, struct view *view, const struct process *part,
                                const struct limit *limit) {
    const struct process *process = profile_find_process(profile_whole(view->profile), part);
    g_autofree int64_t *known_ns = g_new0(int64_t, process->thread_count + 1); /* by thread plus one */
    ROWS_EACH (process, TABLE_WAITS, row)
        known_ns[row->thread + 1] += row->waits.blocked_ns;
    THREADS_EACH (process, thread) {
        int64_t asleep_ns = threads_remainder_ns(thread, known_ns[thread_index(thread) + 1]);
        int64_t error_ns = UNWRAPPED_ERROR_NS + PERCENT_OF(thread->lifetime_ns, UNWRAPPED_ERROR_PERCENT_OF_LIFE);
        if (asleep_ns > error_ns && keeps_thread(view, limit, thread))
            add(tally, thread, NONE, asleep_ns, asleep_ns / UNWRAPPED_SHORTEST_SLEEP_NS);
    }
}

char *unclassified_doubt(struct view *view, const GPtrArray *processes, const struct limit *limit, int64_t room) {
    if (!metric_is_of_lock_waits(limit->metric))
        return NULL;
    struct tally tally = {0};
    POINTERS_EACH (const struct process, processes, process) {
        add_wrapped_waits(&tally, view, process, limit);
        add_unwrapped_sleep(&tally, view, process, limit);
    }
    if (!tally.thread || (limit->metric->unit == UNIT_NS ? tally.time_ns : tally.count) <= room)
        return NULL;
    const struct process *process = tally.thread->process;
    g_autofree char *where = tally.stack == NONE
                                 ? g_strdup("outside the calls that libprof sees")
                                 : g_strconcat("in ", view_place(view, view_site(view, process, tally.stack)), NULL);
    return g_strdup_printf("%s of waiting may or may not be for locks; thread %s of %s waited %s %s; --allow-partial "
                           "judges the waits that are known to be for locks",
                           TIME_TEXT(tally.time_ns), view_role_label(view, tally.thread), process->program,
                           TIME_TEXT(tally.largest_ns), where);
}

#include "analyzer/figures/slices.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/thresholds.h"
#include "analyzer/figures/idleness.h"

enum { MOST_SEARCHED = 4096 };

static int64_t overlap_ns(const struct slice *a, const struct slice *b) {
    return MIN(slice_end_ns(a), slice_end_ns(b)) - MAX(a->start_ns, b->start_ns);
}

/* The slice of `thread`, other than a scope, that has most in common with this one; or NULL. */
static const struct slice *find_meanwhile(const struct thread *thread, const struct slice *slice) {
    const struct slice *other = slice_last_before(thread, slice_end_ns(slice)), *best = NULL;
    for (unsigned seen = 0; other && seen < MOST_SEARCHED; seen++, other = slice_previous(other)) {
        if (!other->scope && overlap_ns(other, slice) > (best ? overlap_ns(best, slice) : 0))
            best = other;
        if (slice_is_wait(other) && other->start_ns < slice->start_ns)
            break;
    }
    return best;
}

/* A holder is charged where it unlocks or in a wait of its own, and the blame tells which. */
static int state_of_holder(const struct process *process, int32_t stack) {
    const struct rows *blame = &process->tables[TABLE_HOLDERS];
    for (size_t i = 0; i < MIN(blame->count, MOST_SEARCHED); i++)
        if (blame->rows[i].stack == stack)
            return blame->rows[i].kind;
    return g_str_has_suffix(process_wrapped_call(process, stack) ?: "", "unlock") ? KIND_RUNNING : KIND_OTHER;
}

struct cause slices_cause(const struct slice *slice) {
    const struct process *process = slice->thread->process;
    if (slice->cause_thread == NONE || slice->cause_stack == NONE)
        return (struct cause){0};
    struct cause cause = {process_thread(process, slice->cause_thread), slice->cause_stack, KIND_RUNNING,
                          slice->cause_ns};
    if (cause.stack == MARKER_HAND_OFF || cause.time_ns < PERCENT_OF(slice->duration_ns, SLICE_CAUSE_LEAST_PERCENT))
        return (struct cause){0};
    const struct slice *meanwhile = find_meanwhile(cause.thread, slice);
    if (kind_is_lock(slice->kind)) {
        cause.kind = state_of_holder(process, cause.stack);
    } else if (meanwhile && slice_is_wait(meanwhile) &&
               overlap_ns(meanwhile, slice) > PERCENT_OF(slice->duration_ns, SLICE_WAKER_BLOCKED_PERCENT)) {
        cause = (struct cause){cause.thread, meanwhile->stack, meanwhile->kind, overlap_ns(meanwhile, slice)};
    }
    return cause;
}

const char *slices_call(const struct slice *slice) {
    return process_wrapped_call(slice->thread->process, slice->stack) ?: kinds[slice->kind].name;
}

/* The waits of all threads at one stack. */
struct stack_waits {
    int64_t wait_ns, count;
    int64_t spike_ns, spike_count; /* the slowest of them, which do not count as usual */
};

static guint hash_row(const void *key) {
    const struct row *row = key;
    return hash_pair(GINT_TO_POINTER(row->thread), GINT_TO_POINTER(row->stack));
}

static gboolean equal_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    return a->thread == b->thread && a->stack == b->stack;
}

static int compare_lengths(const void *left, const void *right) {
    const struct slice *a = ((const struct slow_wait *)left)->slice, *b = ((const struct slow_wait *)right)->slice;
    return quantity_descending(a->duration_ns, b->duration_ns);
}

static bool is_idle(struct view *view, const struct slice *slice, const struct row *row) {
    int64_t idle_part_ns = idleness_ns(view, slice->thread->process, row);
    return idle_part_ns && (!slice->holding || idle_part_ns == row->waits.blocked_ns);
}

/* Without its few slowest, a site's mean is near its median, which is not recorded. */
static void find_usual(GArray *waits, struct stack_waits *stacks) {
    ARRAY_EACH (const struct slow_wait, waits, wait) {
        struct stack_waits *all = &stacks[wait->slice->stack];
        if (all->spike_count < MIN(SPIKE_MOST_UNUSUAL_WAITS, all->count / SPIKE_LEAST_OTHER_WAITS)) {
            all->spike_ns += wait->slice->duration_ns;
            all->spike_count++;
        }
    }
    ARRAY_EACH (struct slow_wait, waits, wait) {
        const struct stack_waits *all = &stacks[wait->slice->stack];
        wait->usual_ns = MAX(all->wait_ns - all->spike_ns, 0) / MAX(all->count - all->spike_count, 1);
        wait->site_ns = all->wait_ns;
        wait->site_count = all->count;
    }
}

static void gather(struct view *view, const struct process *process, GArray *all) {
    g_autofree struct stack_waits *stacks = g_new0(struct stack_waits, process->stack_count);
    g_autoptr(GHashTable) rows = g_hash_table_new(hash_row, equal_rows); /* the largest of each thread and stack */
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct row *known = g_hash_table_lookup(rows, row);
        stacks[row->stack].wait_ns += row->waits.wait_ns;
        stacks[row->stack].count += row->waits.count;
        if (!known || known->waits.blocked_ns < row->waits.blocked_ns)
            g_hash_table_add(rows, (void *)row);
    }
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(struct slow_wait));
    ARRAY_EACH (const struct slice, process->slices, slice) {
        if (!slice_is_wait(slice) || slice->thread == &process->nobody || !view_keeps_thread(view, slice->thread))
            continue;
        const struct row *row =
            g_hash_table_lookup(rows, &(struct row){thread_index(slice->thread), .stack = slice->stack});
        if (row && !is_idle(view, slice, row) && view_keeps_stack(view, process, slice->stack))
            g_array_append_vals(waits, &(struct slow_wait){.slice = slice}, 1);
    }
    g_array_sort(waits, compare_lengths);
    find_usual(waits, stacks);
    g_array_append_vals(all, waits->data, MIN(waits->len, MOST_SEARCHED));
}

GArray *slices_slowest(struct view *view) {
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(struct slow_wait));
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (view->profile, process)
        if (process->slices->len)
            gather(view, process, waits);
    g_array_sort(waits, compare_lengths);
    ARRAY_EACH (struct slow_wait, waits, wait) {
        wait->cause = slices_cause(wait->slice);
        const struct slice *other = wait->cause.thread ? find_meanwhile(wait->cause.thread, wait->slice) : NULL;
        /* In a deadlock each wait is the cause of another. */
        if (other && other->stack == wait->cause.stack && !other->unfinished && other->cause_thread == NONE &&
            overlap_ns(other, wait->slice) >= PERCENT_OF(other->duration_ns, SLICE_CAUSE_SAME_WAIT_PERCENT))
            g_hash_table_add(causes, (void *)other);
    }
    GArray *slowest = g_array_new(FALSE, FALSE, sizeof(struct slow_wait));
    ARRAY_EACH (const struct slow_wait, waits, wait)
        if (!g_hash_table_contains(causes, wait->slice))
            g_array_append_vals(slowest, wait, 1);
    return slowest;
}

bool slices_is_spike(const struct slow_wait *wait) {
    return wait->slice->duration_ns >= SPIKE_LEAST_NS && wait->site_count > SPIKE_LEAST_OTHER_WAITS &&
           !wait->slice->unfinished && wait->slice->duration_ns / SPIKE_OVER_USUAL_TIMES >= wait->usual_ns;
}

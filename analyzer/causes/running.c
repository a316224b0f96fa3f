#include "analyzer/causes/running.h"

#include "analyzer/base/thresholds.h"

#include <string.h>

enum { MOST_DEPTH = 24, MOST_WEIGHT = 1 << 24 };

/* One function in the samples. */
struct use {
    const struct function *function; /* the key */
    const struct location *location; /* the line that has had the largest row */
    int64_t samples, largest, last_row;
    double depths;    /* the sum over its samples, from the inner end */
    int64_t on_clock; /* samples in which it only read the clock */
    bool is_outermost;
    UT_hash_handle hh;
};

static void add_sample(GArray *samples, const struct thread *thread, int32_t stack, int64_t count) {
    if (count > 0 && stack != NONE)
        g_array_append_vals(samples, &(struct sample){thread, NULL, stack, MIN(count, MOST_WEIGHT)}, 1);
}

static int64_t sum_of(const GArray *samples) {
    int64_t sum = 0;
    SAMPLES_EACH (samples, sample)
        sum += sample->value;
    return sum;
}

static void gather_while_awaited(struct graph *graph, const struct thread_group *group, const char *lock,
                                 GArray *samples) {
    PROCESSES_EACH (graph->view->profile, process) {
        ROWS_EACH (process, TABLE_CAUSES, row) {
            if (!row->causes.samples || row->other_thread == NONE || graph->view->profile->uncut)
                continue;
            const struct thread *thread = &process->threads[row->other_thread];
            const struct node *waiter = graph_find(graph, process_thread(process, row->thread), row->stack);
            if (waiter && waiter->lock == lock && graph_task(graph, thread)->group == group)
                add_sample(samples, thread, row->other_stack, row->causes.samples);
        }
    }
}

static void gather_all(struct graph *graph, const struct thread_group *group, GArray *samples) {
    PROCESSES_EACH (graph->view->profile, process)
        ROWS_EACH (process, TABLE_CPU_TIME, row)
            if (!group || graph_task(graph, process_thread(process, row->thread))->group == group)
                add_sample(samples, process_thread(process, row->thread), row->stack, row->cpu.samples);
}

static bool reads_clock(struct view *view, const struct sample *sample, const struct location *site) {
    const struct call *call = view_sample_call(view, sample);
    for (; call && call->location != site; call = call->caller)
        if (strstr(call->location->function->name, "clock_gettime"))
            return true;
    return false;
}

static struct use *count_uses(struct view *view, const GArray *samples) {
    struct use *uses = NULL;
    int64_t row = 0;
    SAMPLES_EACH (samples, sample) {
        const struct location *path[MOST_DEPTH];
        size_t count = view_site_path(view, sample->thread->process, sample->stack, path, MOST_DEPTH);
        row++;
        for (size_t i = 0; i < count; i++) {
            struct use *use;
            HASH_FIND_PTR(uses, &path[i]->function, use);
            if (!use) {
                use = g_memdup2(&(struct use){.function = path[i]->function}, sizeof(*use));
                HASH_ADD_PTR(uses, function, use);
            }
            if (use->last_row == row)
                continue;
            use->last_row = row;
            use->samples += sample->value;
            use->depths += (double)i * (double)sample->value;
            use->on_clock += !i && reads_clock(view, sample, path[0]) ? sample->value : 0;
            use->is_outermost |= i + 1 == count && count < MOST_DEPTH;
            use->location = sample->value > use->largest ? path[i] : use->location;
            use->largest = MAX(use->largest, sample->value);
        }
    }
    return uses;
}

static double mean_depth(const struct use *use) {
    return use->depths / (double)use->samples;
}

/* The innermost function, outside `inside` if that is given, that has at least so many samples. */
static const struct use *innermost(const struct use *uses, int64_t least, const struct use *inside) {
    const struct use *best = NULL;
    GRAPH_EACH (uses, use)
        if (use->samples >= least && (!inside || mean_depth(use) > mean_depth(inside)) &&
            (!best || mean_depth(use) < mean_depth(best)))
            best = use;
    return best;
}

static bool has_several_callers(struct view *view, const GArray *all, const struct function *function) {
    const struct function *first = NULL;
    SAMPLES_EACH (all, sample) {
        const struct location *path[4];
        size_t count = view_site_path(view, sample->thread->process, sample->stack, path, G_N_ELEMENTS(path));
        for (size_t i = 0; i + 1 < count; i++) {
            if (path[i]->function != function)
                continue;
            if (first && first != path[i + 1]->function)
                return true;
            first = path[i + 1]->function;
        }
    }
    return false;
}

/* A helper does what its caller asks, so the caller is the code to change. */
static bool is_helper(struct view *view, const GArray *all, const struct use *use) {
    const struct location *location = use->location;
    if (location->inlined || use->on_clock > PERCENT_OF(use->samples, HELPER_CLOCK_PERCENT))
        return true;
    return location->code_bytes && location->code_bytes <= HELPER_MOST_BYTES &&
           has_several_callers(view, all, use->function);
}

struct running running_find(struct graph *graph, const struct thread_group *group, const char *lock) {
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct sample));
    gather_all(graph, NULL, all);
    gather_while_awaited(graph, group, lock, samples);
    if (sum_of(samples) < RUNNING_LEAST_SAMPLES) {
        g_array_set_size(samples, 0);
        if (!lock)
            gather_all(graph, group, samples);
    }
    struct running running = {.total = sum_of(samples)};
    struct use *uses = count_uses(graph->view, samples);
    int64_t least = running.total - PERCENT_OF(running.total, 100 - RUNNING_FUNCTION_PERCENT);
    const struct use *use = running.total >= RUNNING_LEAST_SAMPLES ? innermost(uses, least, NULL) : NULL;
    while (use && is_helper(graph->view, all, use)) {
        const struct use *caller =
            innermost(uses, use->samples - PERCENT_OF(use->samples, HELPER_ELSEWHERE_PERCENT), use);
        if (!caller || caller->is_outermost)
            break;
        running.helper = use->location;
        use = caller;
    }
    if (use) {
        running.location = use->location;
        running.samples = use->samples;
    }
    MAP_DESTROY(uses, g_free);
    return running;
}

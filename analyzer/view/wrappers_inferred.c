#include "analyzer/view/wrappers_inferred.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/view/view_cache.h"

enum {
    ROUNDS = 3,      /* wrappers of wrappers */
    MOST_LAYERS = 8, /* of a lock or a queue, above its futex */
};

/* The kinds of wrapped call that are made under a function. */
enum use { ALLOCATES, AWAITS, RELEASES, LOCKS, SLEEPS, TRANSFERS, USES };

struct function_stats {
    const struct function *function; /* the key */
    const void *callers[WRAPPER_LEAST_CALLERS];
    unsigned caller_count;
    double amounts[USES]; /* calls of the allocator, or else nanoseconds */
    double waits;
    double least_mean, most_mean; /* of the sizes or the sleeps that stacks ask for */
    bool is_small, is_large;      /* in machine code */
    bool is_outermost;
    bool fills; /* a container */
    UT_hash_handle hh;
};

struct observation {
    enum use use;
    int32_t stack;
    double amount, count, mean;
};

static struct function_stats *stats_of(struct function_stats **table, const struct function *function) {
    struct function_stats *stats;
    HASH_FIND_PTR(*table, &function, stats);
    if (!stats) {
        stats = g_memdup2(&(struct function_stats){function, .least_mean = G_MAXDOUBLE}, sizeof(*stats));
        HASH_ADD_PTR(*table, function, stats);
    }
    return stats;
}

static void add_caller(struct function_stats *stats, const struct function *caller) {
    for (unsigned i = 0; i < stats->caller_count; i++)
        if (stats->callers[i] == caller)
            return;
    if (stats->caller_count < WRAPPER_LEAST_CALLERS)
        stats->callers[stats->caller_count++] = caller;
}

static bool is_small(const struct location *location) {
    return location->inlined || (location->code_bytes > 0 && location->code_bytes <= WRAPPER_SMALL_BYTES);
}

static bool is_of_container(struct view *view, const struct location *location) {
    struct location_cache *cache = view_cache_location(view, location);
    if (!cache->container_known)
        cache->container = name_list_has(view_name_list(view), NAME_CONTAINER, location->function->name);
    cache->container_known = true;
    return cache->container;
}

/* A function that fills a string or a vector does more than pass a size on. */
static bool fills_container(struct view *view, const struct process *process, int32_t stack,
                            const struct location *site) {
    for (int i = 0; i < MOST_LAYERS && (stack = process->stacks[stack].parent) != NONE; i++) {
        const struct frame_names *names = names_of_frame(view->profile->names, process, process->stacks[stack].frame);
        for (size_t j = names->count; j-- > 0;) {
            if (names->locations[j] == site)
                return false;
            if (is_of_container(view, names->locations[j]))
                return true;
        }
    }
    return false;
}

/* Naming frames can be slow, so an allocation's caller is looked at only where it may matter. */
static void observe(struct view *view, struct function_stats **table, const struct process *process,
                    struct observation seen) {
    const struct location *path[MOST_LAYERS + 1];
    if (seen.stack == NONE || seen.amount <= 0)
        return;
    bool is_near = seen.use == ALLOCATES && !is_small(view_site(view, process, seen.stack));
    size_t layers = is_near                 ? 1
                    : seen.use == ALLOCATES ? WRAPPER_OF_ALLOCATOR_LAYERS
                                            : MOST_LAYERS,
           wanted = layers + !is_near;
    size_t count = view_site_path(view, process, seen.stack, path, wanted);
    for (size_t i = 0; i < MIN(count, layers) && !path[i]->is_python; i++) {
        struct function_stats *stats = stats_of(table, path[i]->function);
        stats->amounts[seen.use] += seen.amount;
        stats->waits += seen.use == ALLOCATES ? 0 : seen.count;
        stats->is_large |= seen.use == ALLOCATES ? !is_small(path[i]) : path[i]->code_bytes > WRAPPER_LAYER_BYTES;
        stats->is_outermost |= i + 1 == count && count < wanted;
        if (i + 1 < count && path[i + 1]->function != stats->function)
            add_caller(stats, path[i + 1]->function);
        if (i == 0 && seen.mean > 0) {
            stats->is_small |= is_small(path[0]);
            stats->fills |=
                seen.use == ALLOCATES && stats->is_small && fills_container(view, process, seen.stack, path[0]);
            stats->least_mean = MIN(stats->least_mean, seen.mean);
            stats->most_mean = MAX(stats->most_mean, seen.mean);
        }
    }
}

static enum use use_of_wait(int kind) {
    if (kind_has_waker(kind) || kind == KIND_POLL)
        return AWAITS;
    return kind_is_lock(kind) ? LOCKS : kind == KIND_SLEEP ? SLEEPS : TRANSFERS;
}

static void observe_process(struct view *view, struct function_stats **table, const struct process *process) {
    ROWS_EACH (process, TABLE_HEAP, row) {
        double count = (double)row->heap.alloc_count;
        observe(
            view, table, process,
            (struct observation){ALLOCATES, row->stack, count, count, (double)row->heap.alloc_bytes / MAX(count, 1)});
    }
    ROWS_EACH (process, TABLE_WAITS, row) {
        double time_ns = (double)row->waits.wait_ns, count = (double)row->waits.count;
        observe(view, table, process,
                (struct observation){use_of_wait(row->kind), row->stack, time_ns, count, time_ns / MAX(count, 1)});
        if (row->other_thread != NONE)
            observe(view, table, process, (struct observation){RELEASES, row->other_stack, time_ns, count, 1});
    }
    ROWS_EACH (process, TABLE_HOLDERS, row)
        if (row->kind == KIND_RUNNING)
            observe(view, table, process,
                    (struct observation){RELEASES, row->stack, (double)row->blame.blame_ns, 0, 0});
}

/* The one kind of call that is made under it, or USES if there are several. */
static enum use only_use(const struct function_stats *stats) {
    enum use main = AWAITS;
    double sum = 0;
    for (enum use use = AWAITS; use < USES; use++) {
        main = stats->amounts[use] > stats->amounts[main] ? use : main;
        sum += stats->amounts[use];
    }
    if (stats->amounts[ALLOCATES] * WRAPPER_MAIN_USE_TIMES > stats->waits)
        return stats->waits * WRAPPER_MAIN_USE_TIMES < stats->amounts[ALLOCATES] ? ALLOCATES : USES;
    return (sum - stats->amounts[main]) * WRAPPER_MAIN_USE_TIMES <= stats->amounts[main] ? main : USES;
}

/* A lock or a queue may have large layers, each called only by the next. This counts the callers of the outer ones. */
static unsigned count_users(struct function_stats *table, const struct function_stats *stats, enum use use,
                            int layers) {
    if (!stats || !layers || stats->is_large || stats->is_outermost || only_use(stats) != use)
        return 1;
    unsigned count = 0;
    for (unsigned i = 0; i < stats->caller_count && count < WRAPPER_LEAST_CALLERS; i++) {
        const struct function_stats *caller;
        HASH_FIND_PTR(table, &stats->callers[i], caller);
        count += count_users(table, caller, use, layers - 1);
    }
    return MAX(count, 1);
}

/* A function that always asks for the same size or sleep chose it, and so passes nothing on. */
static bool is_wrapper(struct function_stats *table, const struct function_stats *stats) {
    bool passes_on = stats->is_small && stats->most_mean >= PERCENT_OF(stats->least_mean, WRAPPER_LEAST_SPREAD_PERCENT);
    if (stats->is_outermost)
        return false;
    switch (only_use(stats)) {
    case ALLOCATES:
        return passes_on && !stats->fills &&
               count_users(table, stats, ALLOCATES, stats->caller_count == 1 ? WRAPPER_OF_ALLOCATOR_LAYERS : 1) >=
                   WRAPPER_LEAST_CALLERS;
    case SLEEPS:
        return passes_on && stats->caller_count >= WRAPPER_OF_SLEEP_LEAST_CALLERS;
    case AWAITS:
    case RELEASES:
        return stats->most_mean > 0 && count_users(table, stats, only_use(stats), MOST_LAYERS) >= WRAPPER_LEAST_CALLERS;
    case LOCKS:
    case TRANSFERS:
        return stats->is_small && stats->caller_count == WRAPPER_LEAST_CALLERS;
    default:
        return false;
    }
}

void wrappers_infer(struct view *view) {
    const GPtrArray *inferred = view_inferred_wrappers(view);
    for (unsigned round = 0, known = UINT_MAX; round < ROUNDS + MOST_LAYERS && known != inferred->len; round++) {
        struct function_stats *table = NULL;
        known = inferred->len;
        PROCESSES_EACH (view->profile, process)
            observe_process(view, &table, process);
        for (const struct function_stats *stats = table; stats; stats = stats->hh.next) {
            bool is_kept =
                view->options.not_wrapper &&
                g_regex_match(view->options.not_wrapper, view_function_label(view, stats->function), 0, NULL);
            if (!is_kept && stats->function->kind != FUNCTION_MARKER &&
                (round < ROUNDS || only_use(stats) != ALLOCATES) && is_wrapper(table, stats))
                view_add_wrapper(view, stats->function);
        }
        MAP_DESTROY(table, g_free);
        if (known != inferred->len)
            view_forget_sites(view);
    }
}

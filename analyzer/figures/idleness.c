#include "analyzer/figures/idleness.h"

#include "analyzer/causes/idle.h"

/* The waits of one process that end in the same two frames; with NONE for both, all of its waits. */
struct balance {
    int64_t frames; /* first, for g_int64_hash */
    int64_t idle_ns, blocked_ns;
};

static int64_t inner_frames(const struct process *process, int32_t stack) {
    struct stack inner = process->stacks[stack];
    return inner.parent == NONE ? NONE : (int64_t)process->stacks[inner.parent].frame << 32 | inner.frame;
}

static void add_to_balance(GHashTable *balances, int64_t frames, int64_t idle_part_ns, int64_t blocked_ns) {
    struct balance *balance = g_hash_table_lookup(balances, &frames);
    if (!balance)
        g_hash_table_add(balances, balance = g_memdup2(&(struct balance){.frames = frames}, sizeof(*balance)));
    balance->idle_ns += idle_part_ns;
    balance->blocked_ns += blocked_ns;
}

/* By process, its balances. */
static void *weigh_all(struct view *whole) {
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    PROCESSES_EACH (whole->profile, process) {
        GHashTable *balances = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        ROWS_EACH (process, TABLE_WAITS, row) {
            int64_t frames = inner_frames(process, row->stack), idle_part_ns = idle_ns(whole, process, row);
            add_to_balance(balances, NONE, idle_part_ns, row->waits.blocked_ns);
            if (frames != NONE)
                add_to_balance(balances, frames, idle_part_ns, row->waits.blocked_ns);
        }
        g_hash_table_insert(all, (void *)process, balances);
    }
    return all;
}

/* A cut lumps small rows together. Such a row is as most of the time that it may stand for. */
static bool is_mostly_idle(struct view *whole, const struct process *original, int64_t frames) {
    static const struct analysis analysis = {weigh_all, (GDestroyNotify)g_hash_table_unref};
    const struct balance *balance =
        g_hash_table_lookup(g_hash_table_lookup(view_result(whole, &analysis), original), &frames);
    return balance && balance->idle_ns > balance->blocked_ns / 2;
}

int64_t idleness_ns(struct view *view, const struct process *process, const struct row *wait) {
    struct view *whole = view_whole(view);
    const struct process *original = profile_find_process(whole->profile, process);
    /* A cut keeps the rows in their places, and adds its own after them. */
    size_t index = (size_t)(wait - process->tables[TABLE_WAITS].rows);
    if (index >= original->tables[TABLE_WAITS].count) {
        bool is_other_lock = kind_is_lock(wait->kind) && process->stacks[wait->stack].parent == NONE;
        return !is_other_lock && is_mostly_idle(whole, original, inner_frames(process, wait->stack))
                   ? wait->waits.blocked_ns
                   : 0;
    }
    const struct row *uncut = &original->tables[TABLE_WAITS].rows[index];
    int64_t idle_part_ns = idle_ns(whole, original, uncut);
    if (!idle_part_ns || idle_part_ns == uncut->waits.blocked_ns)
        return idle_part_ns ? wait->waits.blocked_ns : 0;
    return wait->waits.blocked_ns - wait->waits.holding_ns; /* it is idle but for when it holds a lock */
}

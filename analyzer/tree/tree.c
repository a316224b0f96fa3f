/* When to poll, and when to look. */
#include "analyzer/tree/members.h"

#include "analyzer/ledger/snapshot.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000000,
    LEAST_POLL_NS = 2 * MILLISECOND,
    MOST_POLL_NS = 25 * MILLISECOND,
    AGE_PER_POLL = 20,
    LEDGERS_NS = 100 * MILLISECOND,
    TIME_PER_POLL = 100,
    TIME_PER_LOOK = 30,
    HEAD_START_NS = 2000 * MILLISECOND, /* of that time, so that a short run is watched closely */
    PEAK_PER_GAIN = 100,                /* a look must be able to raise the peak by so much */
    LEAST_GAIN_BYTES = 32 << 10,
    OWN_PER_CHANGE = 4, /* or to find a process so much larger */
    LEAST_CHANGE_BYTES = 1 << 20,
};

struct tree *tree_create(enum tree_purpose purpose, const char *folder, const char *run_id) {
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    if (!self || strtol(self, NULL, 10) != getpid())
        return NULL;
    struct tree *tree = g_new(struct tree, 1);
    *tree = (struct tree){purpose,
                          g_strdup(folder),
                          g_strdup(run_id),
                          .listed = g_hash_table_new(NULL, NULL),
                          .members = g_hash_table_new(NULL, NULL),
                          .all = g_ptr_array_new_with_free_func(g_free),
                          .steps = g_array_new(FALSE, FALSE, sizeof(struct step)),
                          .start_ns = (int64_t)snapshot_now_ns()};
    tree->polls_paid_ns = tree->looks_paid_ns = tree->start_ns - HEAD_START_NS;
    if (purpose == TREE_OF_RUN) /* no process that is there now need be read */
        members_find_new(tree);
    return tree;
}

void tree_destroy(struct tree *tree) {
    g_free(tree->folder);
    g_free(tree->run_id);
    g_hash_table_unref(tree->listed);
    g_hash_table_unref(tree->members);
    g_ptr_array_unref(tree->all);
    g_array_unref(tree->steps);
    g_free(tree);
}

void tree_heed_question(struct tree *tree, const char *question) {
    tree->takes_no_looks = g_strcmp0(question, "latency") == 0;
}

bool tree_is_empty(const struct tree *tree) {
    return !g_hash_table_size(tree->members);
}

int64_t tree_peak_bytes(const struct tree *tree) {
    return tree->peak_bytes;
}

int64_t tree_clock_offset_ns(const struct tree *tree) {
    return tree->clock_offset_ns;
}

/* A process that is alone shares only files, so the kernel's peak of its RSS tells the rest. A large one is spared. */
static bool is_told_by_peak(const struct tree *tree, const struct member *member) {
    return tree->purpose == TREE_OF_RUN && g_hash_table_size(tree->members) == 1 && member->records_peak &&
           member->now.rss_bytes > QUICK_WALK_BYTES && member->look.time_ns &&
           member_file_bytes(member) - member->walk.file_bytes < member->now.rss_bytes / PEAK_PER_GAIN;
}

static bool wants_look(const struct tree *tree) {
    g_autoptr(GPtrArray) members = members_list(tree);
    int64_t most_bytes = tree->shared_bytes;
    POINTERS_EACH (const struct member, members, member) {
        int64_t own_bytes = member->look.pages.own_bytes;
        if (member->is_unreadable || is_told_by_peak(tree, member))
            continue;
        if (!member->look.time_ns || tree->is_unsettled ||
            member_most_bytes(member) > own_bytes + own_bytes / OWN_PER_CHANGE + LEAST_CHANGE_BYTES)
            return true;
        most_bytes += member_most_bytes(member);
    }
    return most_bytes > tree->peak_bytes + MAX(tree->peak_bytes / PEAK_PER_GAIN, LEAST_GAIN_BYTES);
}

static void forget_ended(struct tree *tree) {
    for (unsigned i = tree->all->len; i-- > 0;)
        if (((const struct member *)tree->all->pdata[i])->is_gone)
            g_ptr_array_remove_index_fast(tree->all, i);
}

/* Returns by how much the tree has grown. */
static int64_t poll_all(struct tree *tree, int64_t now_ns) {
    if (now_ns >= tree->ledgers_due_ns) {
        members_read_ledgers(tree);
        tree->ledgers_due_ns = now_ns + LEDGERS_NS;
    }
    members_find_new(tree);
    int64_t grown_bytes = members_poll(tree);
    if (tree->purpose == TREE_OF_SERVE)
        forget_ended(tree);
    tree->polls++;
    return grown_bytes;
}

static void pay(int64_t *paid_ns, int64_t now_ns, int64_t since_cpu_ns, int64_t time_per_cost) {
    *paid_ns = MAX(*paid_ns, now_ns - HEAD_START_NS) + ((int64_t)snapshot_own_cpu_ns() - since_cpu_ns) * time_per_cost;
}

int64_t tree_tick(struct tree *tree) {
    int64_t now_ns = (int64_t)snapshot_now_ns(), cpu_ns = (int64_t)snapshot_own_cpu_ns();
    if (now_ns < tree->due_ns)
        return tree->due_ns - now_ns;
    bool is_growing = poll_all(tree, now_ns) > MAX(tree->peak_bytes / PEAK_PER_GAIN, LEAST_GAIN_BYTES);
    pay(&tree->polls_paid_ns, now_ns, cpu_ns, TIME_PER_POLL);
    /* Half of the time is saved for when the growth stops, as that look is the one that counts. */
    if (!tree->takes_no_looks && tree->looks_paid_ns <= now_ns - (is_growing ? HEAD_START_NS / 2 : 0) &&
        wants_look(tree)) {
        cpu_ns = (int64_t)snapshot_own_cpu_ns();
        members_read_ledgers(tree);
        if (wants_look(tree)) /* what grew may be a ledger */
            look_take(tree);
        pay(&tree->looks_paid_ns, now_ns, cpu_ns, TIME_PER_LOOK);
    }
    int64_t step_ns = CLAMP((now_ns - tree->start_ns) / AGE_PER_POLL, LEAST_POLL_NS, MOST_POLL_NS);
    tree->due_ns = MAX(now_ns + step_ns, tree->polls_paid_ns);
    return MAX(tree->due_ns - (int64_t)snapshot_now_ns(), 0);
}

void tree_finish(struct tree *tree) {
    tree->ledgers_due_ns = 0;
    poll_all(tree, 0);
    if (!tree->takes_no_looks && !tree_is_empty(tree))
        look_take(tree);
}

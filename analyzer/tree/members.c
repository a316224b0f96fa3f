#include "analyzer/tree/members.h"

#include "analyzer/base/proc.h"
#include "analyzer/ledger/scan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct member *find(const struct tree *tree, int pid) {
    return g_hash_table_lookup(tree->members, GINT_TO_POINTER(pid));
}

/* A fault that left the resident size as it was may have copied a page. */
static void note_counters(const struct tree *tree, struct member *member, const struct counters *now) {
    const struct counters *before = &member->now;
    member->top_bytes = MAX(member->top_bytes, counters_top_bytes(before, now));
    bool may_share_all = tree->has_forked || (now->is_fork && !member->look.time_ns);
    int64_t copyable_bytes = MIN(now->anonymous_bytes, may_share_all ? INT64_MAX : member->look.pages.shared_bytes);
    int64_t unexplained_bytes =
        MAX(counters_faulted_bytes(before, now) - MAX(now->rss_bytes - before->rss_bytes, 0), 0);
    member->copied_bytes = MAX(member->copied_bytes, MIN(member->copied_bytes + unexplained_bytes, copyable_bytes));
    member->now = *now;
    member->last_ns = tree_unix_ns();
}

int64_t member_most_bytes(const struct member *member) {
    if (member->is_unreadable)
        return member->top_bytes;
    int64_t grown_bytes = MAX(member->top_bytes - member->look.rss_bytes, 0);
    return MIN(member->look.pages.own_bytes + grown_bytes, member->top_bytes) + member->copied_bytes;
}

int64_t member_file_bytes(const struct member *member) {
    return MAX(member->now.rss_bytes - member->now.anonymous_bytes - member->ledger.file_bytes, 0);
}

/* The parent may have grown since its last poll. */
static int64_t most_inherited_bytes(const struct member *parent) {
    struct counters now;
    if (!parent)
        return INT64_MAX;
    return MAX(parent->top_bytes, counters_read(parent->pid, &now) ? counters_top_bytes(&parent->now, &now) : 0);
}

static void add(struct tree *tree, int pid, const struct counters *now) {
    struct member *member = g_new0(struct member, 1);
    member->pid = pid;
    member->first_ns = tree_unix_ns();
    if (tree->purpose != TREE_OF_RUN && !tree->polls) { /* its past is not ours to measure */
        member->now = *now;
    } else if (now->is_fork) {
        int64_t most_bytes = most_inherited_bytes(find(tree, now->ppid));
        member->inherited_bytes = member->look.rss_bytes = member->now.rss_bytes = MIN(now->rss_bytes, most_bytes);
        tree->has_forked = true;
    }
    note_counters(tree, member, now);
    if (pid == tree->first_pid)
        tree->clock_offset_ns = proc_clock_offset_ns(pid);
    g_hash_table_insert(tree->members, GINT_TO_POINTER(pid), member);
    g_ptr_array_add(tree->all, member);
}

void tree_add(struct tree *tree, int pid) {
    struct counters now;
    tree->first_pid = tree->first_pid ?: pid;
    if (!find(tree, pid) && counters_read(pid, &now))
        add(tree, pid, &now);
}

struct newcomer {
    int pid;
    struct counters counters;
};

/* The analyzer may have adopted the run's orphans. */
static bool is_parent(const struct tree *tree, int pid) {
    return find(tree, pid) || (tree->purpose == TREE_OF_RUN && pid == getpid());
}

/* /proc/PID/task/TID/children is not in every kernel. */
void members_find_new(struct tree *tree) {
    g_autoptr(GHashTable) known = g_steal_pointer(&tree->listed);
    g_autoptr(GArray) newcomers = g_array_new(FALSE, FALSE, sizeof(struct newcomer));
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    tree->listed = g_hash_table_new(NULL, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        struct newcomer newcomer = {.pid = (int)strtol(name, NULL, 10)};
        if (!newcomer.pid)
            continue;
        g_hash_table_add(tree->listed, GINT_TO_POINTER(newcomer.pid));
        if (tree->first_pid && !g_hash_table_contains(known, GINT_TO_POINTER(newcomer.pid)) &&
            newcomer.pid != getpid() && counters_read(newcomer.pid, &newcomer.counters))
            g_array_append_val(newcomers, newcomer);
    }
    /* Pids wrap around, so a child may be listed before its parent. */
    for (unsigned count = UINT_MAX; count != g_hash_table_size(tree->members);) {
        count = g_hash_table_size(tree->members);
        ARRAY_EACH (const struct newcomer, newcomers, newcomer)
            if (!find(tree, newcomer->pid) && is_parent(tree, newcomer->counters.ppid))
                add(tree, newcomer->pid, &newcomer->counters);
    }
}

/* A ledger may be damaged. */
static int64_t part_of_rss(const struct member *member, uint64_t bytes) {
    return (int64_t)MIN(bytes, (uint64_t)member->now.rss_bytes);
}

static void read_ledger(const struct scanned_ledger *ledger, void *context) {
    struct tree *tree = context;
    const struct ledger_header *header = &ledger->file.header;
    if (!scan_is_live_in_run(ledger, tree->run_id))
        return;
    if (!find(tree, header->pid) && proc_maps_file(header->pid, ledger->name)) {
        tree_add(tree, header->pid);
        g_hash_table_remove_all(tree->listed); /* its children were taken for strangers */
    }
    struct member *member = find(tree, header->pid);
    if (!member)
        return;
    const struct ledger_resident *resident = &header->resident;
    member->ledger.code_bytes = part_of_rss(member, resident->code_bytes);
    member->ledger.file_bytes =
        part_of_rss(member, (uint64_t)(header->file_cells ?: header->cells) * LEDGER_CELL_BYTES);
    member->ledger.arena_bytes = part_of_rss(member, resident->arena_bytes);
    if (!header->exit_ns) /* else the scan for leaks is taking memory that nothing counts */
        member->ledger.anonymous_bytes = part_of_rss(member, resident->bytes - resident->shared_bytes);
    member->records_peak = header->settings.events & (EVENT_HEAP | EVENT_MMAP);
}

void members_read_ledgers(struct tree *tree) {
    g_autoptr(GPtrArray) members = members_list(tree);
    POINTERS_EACH (struct member, members, member)
        member->ledger.anonymous_bytes = 0;
    scan_folder(tree->folder, read_ledger, tree);
}

GPtrArray *members_list(const struct tree *tree) {
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter at;
    g_hash_table_iter_init(&at, tree->members);
    for (void *member; g_hash_table_iter_next(&at, NULL, &member);)
        g_ptr_array_add(list, member);
    return list;
}

int64_t members_poll(struct tree *tree) {
    g_autoptr(GPtrArray) members = members_list(tree);
    int64_t grown_bytes = 0;
    POINTERS_EACH (struct member, members, member) {
        struct counters now;
        bool is_there = counters_read(member->pid, &now) && now.start_ticks == member->now.start_ticks;
        if (is_there && counters_are_of_one_image(&member->now, &now)) {
            grown_bytes -= member_most_bytes(member);
            note_counters(tree, member, &now);
            grown_bytes += member_most_bytes(member);
            continue;
        }
        member->is_gone = true;
        g_hash_table_remove(tree->members, GINT_TO_POINTER(member->pid));
        if (is_there)
            add(tree, member->pid, &now);
    }
    return grown_bytes;
}

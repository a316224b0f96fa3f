/* One look at the whole tree. Its processes are read one after another while they run. */
#include "analyzer/tree/members.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WHOLE_PER_TIE = 100 }; /* of two looks so close, the later describes a process */

struct reading {
    struct member *member;
    struct pages pages;
    int64_t rss_bytes, spike_bytes; /* before it was read; and how far above that it can have been */
    int64_t late_bytes;             /* what it can have gained while the look went on */
    int64_t doubt_bytes;            /* of an estimate */
};

static int64_t file_bytes(const struct counters *counters) {
    return counters->rss_bytes - counters->anonymous_bytes;
}

/* A child of vfork shows its parent's memory. Where kcmp is refused: a real fork starts with few pages of files. */
static bool borrows_memory(const struct tree *tree, const struct member *member) {
    const struct member *parent = g_hash_table_lookup(tree->members, GINT_TO_POINTER(member->now.ppid));
    if (!parent || !member->now.is_fork)
        return false;
    long order = syscall(SYS_kcmp, member->now.tid, parent->now.tid, KCMP_VM, 0, 0);
    return order < 0 ? file_bytes(&member->now) == file_bytes(&parent->now) : order == 0;
}

static void add_step(struct tree *tree, struct step step) {
    struct step *steps = (struct step *)(void *)tree->steps->data;
    if (tree->steps->len == TREE_STEPS) {
        for (size_t i = 0; i < TREE_STEPS / 2; i++)
            steps[i] =
                (struct step){steps[2 * i + 1].end_ns, MAX(steps[2 * i].most_bytes, steps[2 * i + 1].most_bytes)};
        g_array_set_size(tree->steps, TREE_STEPS / 2);
    }
    g_array_append_val(tree->steps, step);
}

static void walk(struct member *member, int64_t tree_file_bytes, struct pages *pages, struct file_pages *files) {
    member->is_unreadable = !pages_read(member->pid, member->now.tid, member->ledger.code_bytes, pages, files);
    member->walk.time_ns = member->is_unreadable ? 0 : tree_unix_ns();
    member->walk.pages = *pages;
    member->walk.file_bytes = member_file_bytes(member);
    member->walk.tree_file_bytes = tree_file_bytes;
}

static GArray *read_all(struct tree *tree) {
    GArray *readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    g_autoptr(GPtrArray) members = members_list(tree);
    struct file_pages files;
    file_pages_init(&files);
    int64_t tree_file_bytes = 0;
    POINTERS_EACH (const struct member, members, member)
        tree_file_bytes += member_file_bytes(member);
    POINTERS_EACH (struct member, members, member) {
        struct reading reading = {member, .rss_bytes = member->now.rss_bytes};
        if (!borrows_memory(tree, member)) {
            reading.spike_bytes = member->top_bytes - member->now.rss_bytes;
            if (!estimate_pages(member, members, tree_file_bytes, &reading.pages, &reading.doubt_bytes))
                walk(member, tree_file_bytes, &reading.pages, &files);
        }
        g_array_append_val(readings, reading);
    }
    tree->outside_bytes = MAX(tree->outside_bytes, files.outside_bytes);
    file_pages_deinit(&files);
    return readings;
}

/* Pages that a process gave up after it was read may have been counted again, in those that shared them. */
static void drop_released(struct tree *tree, GArray *readings) {
    tree->is_unsettled = false;
    for (unsigned i = readings->len; i-- > 0;) {
        struct reading *reading = &g_array_index(readings, struct reading, i);
        struct counters after;
        bool is_there =
            counters_read(reading->member->pid, &after) && counters_are_of_one_image(&reading->member->now, &after);
        tree->is_unsettled |= !is_there;
        reading->member->is_unreadable &= is_there;
        if (!is_there || reading->member->is_unreadable) {
            g_array_remove_index_fast(readings, i);
            continue;
        }
        int64_t released_bytes = CLAMP(reading->rss_bytes - after.rss_bytes, 0, reading->pages.pss_bytes);
        reading->late_bytes = MAX(counters_top_bytes(&reading->member->now, &after) - reading->rss_bytes, 0);
        reading->pages.pss_bytes -= released_bytes;
        reading->pages.own_bytes = MAX(reading->pages.own_bytes - released_bytes, 0);
        reading->rss_bytes -= released_bytes;
        reading->spike_bytes += released_bytes;
    }
}

static void note_reading(const struct reading *reading, int64_t now_ns, int64_t sum_bytes) {
    struct member *member = reading->member;
    member->look.time_ns = now_ns;
    member->look.pages = reading->pages;
    member->look.rss_bytes = member->top_bytes = reading->rss_bytes;
    member->copied_bytes = 0;
    if (sum_bytes < member->largest.sum_bytes - member->largest.sum_bytes / WHOLE_PER_TIE)
        return;
    member->largest.time_ns = now_ns;
    member->largest.sum_bytes = MAX(member->largest.sum_bytes, sum_bytes);
    member->largest.pages = reading->pages;
}

void look_take(struct tree *tree) {
    g_autoptr(GArray) readings = read_all(tree);
    int64_t now_ns = tree_unix_ns(); /* between the poll and the counters that are read next */
    drop_released(tree, readings);
    int64_t sum_bytes = 0, late_bytes = 0, own_bytes = 0, kept_bytes = 0, spike_bytes = 0;
    int64_t polled_bytes = tree->shared_bytes;
    ARRAY_EACH (const struct reading, readings, reading) {
        sum_bytes += reading->pages.pss_bytes;
        own_bytes += reading->pages.own_bytes;
        kept_bytes += MIN(reading->pages.own_bytes, reading->member->look.pages.own_bytes);
        spike_bytes += reading->spike_bytes;
        late_bytes += reading->late_bytes + reading->doubt_bytes;
        polled_bytes += member_most_bytes(reading->member);
    }
    /* There is a bound from each of the two looks. What was shared may have gone with processes that ended between. */
    int64_t backward_bytes = MAX(sum_bytes, tree->shared_bytes + kept_bytes) + spike_bytes;
    add_step(tree, (struct step){now_ns, MIN(backward_bytes, MAX(polled_bytes, sum_bytes)) + late_bytes});
    ARRAY_EACH (const struct reading, readings, reading)
        note_reading(reading, now_ns, sum_bytes);
    if (sum_bytes > tree->peak_bytes) {
        tree->peak_bytes = sum_bytes;
        tree->peak_ns = now_ns;
    }
    tree->shared_bytes = MAX(sum_bytes - own_bytes, 0);
    tree->has_forked = false;
    tree->looks++;
}

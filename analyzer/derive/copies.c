#include "analyzer/derive/copies.h"

#include "analyzer/derive/peaks.h"

enum {
    MOST_GENERATIONS = 8,
    /* A page also stops being shared when the parent frees it or ends. That takes the child no fault, and a copy does,
     * unless the kernel makes it for a huge page. */
    MOST_COPIES_PER_FAULT = 2,
};

struct join {
    const struct profile *profile;
    GHashTable *sums; /* by process, the bytes of each stack; NULL while the copies are only being counted */
};

static struct process *parent_of(const struct profile *profile, const struct process *process) {
    return *process->forked_from ? g_hash_table_lookup(profile->process_by_id, process->forked_from) : NULL;
}

/* The first that ends after the address. */
static size_t find_run(const GArray *runs, int64_t address) {
    size_t low = 0;
    for (size_t high = runs->len; low < high;) {
        size_t middle = (low + high) / 2;
        if (g_array_index(runs, struct page_run, middle).end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Returns how much of the range the process had. What it had inherited itself goes to its own parent's stacks. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_GENERATIONS deep. */
static int64_t charge(const struct join *join, const struct process *process, struct page_run range, int generation) {
    const struct process *parent = generation < MOST_GENERATIONS ? parent_of(join->profile, process) : NULL;
    int64_t *sums = join->sums ? g_hash_table_lookup(join->sums, process) : NULL;
    int64_t total_bytes = 0;
    for (size_t i = find_run(process->page_owners, range.start); i < process->page_owners->len; i++) {
        struct page_run run = g_array_index(process->page_owners, struct page_run, i);
        if (run.start >= range.end)
            break;
        run.start = MAX(run.start, range.start);
        run.end = MIN(run.end, range.end);
        int64_t bytes = run.end - run.start;
        total_bytes += bytes;
        if (!sums)
            continue;
        if (parent && run.stack == NONE)
            bytes -= charge(join, parent, run, generation + 1);
        int32_t stack = run.stack == NONE ? process->unknown_stack : run.stack;
        sums[stack] = quantity_add(sums[stack], bytes);
    }
    return total_bytes;
}

static int64_t charge_child(const struct join *join, const struct process *child) {
    const struct process *parent = parent_of(join->profile, child);
    int64_t bytes = 0;
    for (size_t i = 0; parent && i < child->written_pages->len; i++)
        bytes += charge(join, parent, g_array_index(child->written_pages, struct page_run, i), 1);
    return bytes;
}

/* A child's start, or with negative bytes its end. */
struct change {
    int64_t time_ns, bytes;
    const struct process *child;
};

static int64_t end_ns_of(const struct process *process) {
    return quantity_add(process->offset_ns, process->duration_ns);
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return quantity_descending(b->time_ns, a->time_ns) ?: quantity_descending(a->bytes, b->bytes);
}

static GArray *list_changes(const struct profile *profile) {
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    PROCESSES_EACH (profile, process) {
        int64_t bytes = charge_child(&(struct join){profile, NULL}, process);
        const struct change both[] = {{process->offset_ns, bytes, process}, {end_ns_of(process), -bytes, process}};
        if (bytes && bytes <= MOST_COPIES_PER_FAULT * process->fault_bytes)
            g_array_append_vals(changes, both, G_N_ELEMENTS(both));
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

static int64_t find_costliest_ns(const GArray *changes) {
    double bytes = 0, most_bytes = 0;
    int64_t time_ns = 0;
    ARRAY_EACH (const struct change, changes, change) {
        bytes += (double)change->bytes;
        time_ns = bytes > most_bytes ? change->time_ns : time_ns;
        most_bytes = MAX(most_bytes, bytes);
    }
    return time_ns;
}

/* A child that ended too soon for a look has copied next to nothing. */
static bool is_unmeasured(const struct process *process) {
    bool may_have_copied = !process->usage.page_bytes;
    ARRAY_EACH (const struct census, process->censuses, census)
        may_have_copied |= census->inherited_bytes && census->sharing == SHARING_REFUSED;
    return *process->forked_from && may_have_copied && !process->fault_bytes;
}

void copies_derive(const struct profile *profile) {
    g_autoptr(GArray) changes = list_changes(profile);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    PROCESSES_EACH (profile, process) {
        if (process->page_owners->len)
            g_hash_table_insert(sums, process, g_new0(int64_t, process->stack_count));
        process->copying_children = 0;
    }
    int64_t time_ns = find_costliest_ns(changes);
    ARRAY_EACH (const struct change, changes, change) {
        if (change->bytes < 0 || change->time_ns > time_ns || end_ns_of(change->child) < time_ns)
            continue;
        charge_child(&(struct join){profile, sums}, change->child);
        parent_of(profile, change->child)->copying_children++;
    }
    PROCESSES_EACH (profile, process) {
        GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
        const int64_t *bytes = g_hash_table_lookup(sums, process);
        for (size_t stack = 0; bytes && stack < process->stack_count; stack++)
            if (bytes[stack])
                peaks_add_row(rows, (int32_t)stack, bytes[stack]);
        if (!rows->len && changes->len && !is_unmeasured(process))
            peaks_add_row(rows, process->unknown_stack, 0);
        process_set_rows(process, TABLE_COPIED, rows);
    }
}

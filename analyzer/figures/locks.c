#include "analyzer/figures/locks.h"

#include "analyzer/causes/lock_blame.h"
#include "analyzer/causes/lock_waits.h"
#include "analyzer/figures/samples.h"

#include <string.h>
#include <uthash.h>

/* Two static locks may have one name, so a global is known by its address too. */
struct lock_key {
    const char *name;
    const struct module *module;
    uint64_t address;
};

struct entry {
    struct lock_summary summary; /* first, so that the entry is freed through it */
    struct lock_key key;
    UT_hash_handle hh;
};

struct gathering {
    struct view *view;
    struct entry *entries;
    GPtrArray *summaries;
};

static void destroy_summary(void *data) {
    struct lock_summary *summary = data;
    histogram_deinit(&summary->wait);
    histogram_deinit(&summary->hold);
    g_array_unref(summary->waiters);
    g_array_unref(summary->holders);
    g_free(summary);
}

static struct lock_summary *find_summary(struct gathering *gathering, const struct process *process, int32_t index) {
    struct lock_entry known = lock_blame_entry(gathering->view, process, index);
    const struct lock *lock = known.lock;
    struct lock_key key;
    memset(&key, 0, sizeof(key)); /* it is hashed as bytes */
    key.name = known.name;
    if (lock && lock->frame != NONE && !known.is_inferred && !known.is_foreign) {
        key.module = process->frames[lock->frame].module;
        key.address = process->frames[lock->frame].address;
    }
    struct entry *entry;
    HASH_FIND(hh, gathering->entries, &key, sizeof(key), entry);
    if (entry)
        return &entry->summary;
    entry = g_new0(struct entry, 1);
    entry->key = key;
    entry->summary = (struct lock_summary){
        .name = key.name,
        .origin = lock ? lock->origin : "other",
        .kind = lock ? lock->kind : KIND_MUTEX,
        .is_inferred = known.is_inferred,
        .waiters = g_array_new(FALSE, FALSE, sizeof(struct sample)),
        .holders = g_array_new(FALSE, FALSE, sizeof(struct sample)),
    };
    HASH_ADD(hh, gathering->entries, key, sizeof(key), entry);
    g_ptr_array_add(gathering->summaries, entry);
    return &entry->summary;
}

/* A lock's waits that pass the filters, beside all that it has in the view's profile. */
struct usage {
    struct lock_summary *summary;
    int64_t kept_ns, all_ns, kept_count;
};

/* A histogram is kept by lock, and neither by thread, by stack nor by time. */
static void add_lock(struct view *view, const struct process *process, const struct lock *lock, struct usage usage) {
    struct lock_summary *summary = usage.summary;
    summary->instances = quantity_add(summary->instances, lock->instances);
    summary->acquired = quantity_add(summary->acquired, lock->acquired);
    histogram_merge(&summary->hold, &lock->hold);
    if (!usage.kept_ns && (process->cut.by_history || view_is_filtered(view)))
        return;
    histogram_merge(&summary->wait, &lock->wait);
    /* An object that serves as a lock may have other waits too. */
    summary->wait_is_of_more |=
        usage.kept_ns < usage.all_ns || (!kind_is_lock(lock->kind) && usage.kept_count < lock->wait.count);
}

static void add_waits(struct gathering *gathering, const struct process *process, struct usage *usages) {
    const struct rows all = lock_waits_of(gathering->view, process);
    for (size_t i = 0; i < all.count; i++)
        usages[all.rows[i].lock + 1].all_ns += all.rows[i].waits.wait_ns;
    g_autoptr(GArray) waits = samples_of_process(gathering->view, process, &metrics[METRIC_LOCK_WAIT]);
    SAMPLES_EACH (waits, sample) {
        const struct row *row = sample->row;
        struct usage *usage = &usages[row->lock + 1];
        struct lock_summary *summary = usage->summary = usage->summary ?: find_summary(gathering, process, row->lock);
        usage->kept_ns += sample->value;
        summary->wait_ns += sample->value;
        summary->max_wait_ns = MAX(summary->max_wait_ns, row->waits.max_ns);
        summary->max_is_guess |= row->max_is_guess;
        summary->wait_is_of_more |= process->cut.by_history;
        g_array_append_vals(summary->waiters, sample, 1);
    }
    g_autoptr(GArray) counts = samples_of_process(gathering->view, process, &metrics[METRIC_LOCK_WAIT_COUNT]);
    SAMPLES_EACH (counts, sample) {
        struct usage *usage = &usages[sample->row->lock + 1];
        usage->kept_count += sample->value;
        if (usage->summary)
            usage->summary->contended += sample->value;
    }
}

static void gather_process(struct gathering *gathering, const struct process *process) {
    /* By lock plus one, since a wait may have none. */
    g_autofree struct usage *usages = g_new0(struct usage, process->lock_count + 1);
    add_waits(gathering, process, usages);
    /* Another lock from the same site may be the contended one, so all are added up. */
    for (int32_t i = 0; i < (int32_t)process->lock_count; i++) {
        if (!kind_is_lock(process->locks[i].kind) && !lock_blame_entry(gathering->view, process, i).is_inferred)
            continue;
        usages[i + 1].summary = usages[i + 1].summary ?: find_summary(gathering, process, i);
        add_lock(gathering->view, process, &process->locks[i], usages[i + 1]);
    }
    THREADS_EACH (process, thread)
        if (kind_is_lock(thread->waiting.kind) && usages[thread->waiting.lock + 1].kept_ns)
            histogram_add(&usages[thread->waiting.lock + 1].summary->wait, thread_waiting_ns(thread));
    const struct rows blame = lock_blame_of(gathering->view, process);
    for (size_t i = 0; i < blame.count; i++) {
        const struct row *row = &blame.rows[i];
        struct sample sample = {process_thread(process, row->thread), row, row->stack, row->blame.blame_ns};
        bool is_foreign = row->lock >= (int32_t)process->lock_count;
        struct lock_summary *summary = is_foreign ? NULL : usages[row->lock + 1].summary;
        if (!summary && (is_foreign || lock_blame_entry(gathering->view, process, row->lock).is_inferred))
            summary = find_summary(gathering, process, row->lock);
        if (summary && sample.value)
            g_array_append_val(summary->holders, sample);
    }
}

static int compare_summaries(const void *left, const void *right) {
    const struct lock_summary *a = *(struct lock_summary *const *)left, *b = *(struct lock_summary *const *)right;
    return quantity_descending(a->wait_ns, b->wait_ns) ?: quantity_descending(a->acquired, b->acquired) ?: strcmp(a->name, b->name);
}

GPtrArray *locks_summarise(struct view *view, bool contended_only) {
    struct gathering gathering = {view, NULL, g_ptr_array_new_with_free_func(destroy_summary)};
    if (contended_only && !samples_total(view, &metrics[METRIC_LOCK_WAIT]))
        return gathering.summaries; /* naming locks can be slow */
    PROCESSES_EACH (view->profile, process)
        gather_process(&gathering, process);
    HASH_CLEAR(hh, gathering.entries);
    GPtrArray *summaries = gathering.summaries;
    g_ptr_array_sort(summaries, compare_summaries);
    while (contended_only && summaries->len && !((struct lock_summary *)summaries->pdata[summaries->len - 1])->wait_ns)
        g_ptr_array_remove_index(summaries, summaries->len - 1);
    return summaries;
}

int64_t locks_acquired(const struct lock_summary *lock) {
    return kind_is_lock(lock->kind) && lock->instances ? lock->acquired : -1;
}

int64_t locks_percentile_ns(const struct lock_summary *lock, int percent) {
    return lock->wait_is_of_more || (lock->wait_ns && !lock->wait.count) ? -1
                                                                         : histogram_percentile(&lock->wait, percent);
}

int64_t locks_longest_wait_ns(const struct lock_summary *lock) {
    return lock->max_is_guess ? -1 : lock->max_wait_ns;
}

const char *locks_name(struct view *view, const struct process *process, int32_t lock) {
    return lock_blame_entry(view, process, lock).name;
}

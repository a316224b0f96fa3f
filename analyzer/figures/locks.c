#include "analyzer/figures/locks.h"

#include "analyzer/causes/lock_blame.h"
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

static void add_lock(struct lock_summary *summary, const struct lock *lock) {
    summary->instances = quantity_add(summary->instances, lock->instances);
    summary->acquired = quantity_add(summary->acquired, lock->acquired);
    histogram_merge(&summary->wait, &lock->wait);
    histogram_merge(&summary->hold, &lock->hold);
}

static void gather_process(struct gathering *gathering, const struct process *process, bool contended_only) {
    /* By lock plus one, since a wait may have none. */
    g_autofree struct lock_summary **summaries = g_new0(struct lock_summary *, process->lock_count + 1);
    g_autoptr(GArray) waits = samples_of_process(gathering->view, process, &metrics[METRIC_LOCK_WAIT]);
    SAMPLES_EACH (waits, sample) {
        const struct row *row = sample->row;
        struct lock_summary *summary = summaries[row->lock + 1] ?: find_summary(gathering, process, row->lock);
        summaries[row->lock + 1] = summary;
        summary->contended += row->waits.count;
        summary->wait_ns += sample->value;
        summary->max_wait_ns = MAX(summary->max_wait_ns, row->waits.max_ns);
        g_array_append_vals(summary->waiters, sample, 1);
    }
    /* Another lock from the same site may be the contended one, so all are added up. */
    for (int32_t i = 0; (waits->len || !contended_only) && i < (int32_t)process->lock_count; i++) {
        if (!kind_is_lock(process->locks[i].kind) && !lock_blame_entry(gathering->view, process, i).is_inferred)
            continue;
        summaries[i + 1] = summaries[i + 1] ?: find_summary(gathering, process, i);
        add_lock(summaries[i + 1], &process->locks[i]);
    }
    const struct rows blame = lock_blame_of(gathering->view, process);
    for (size_t i = 0; i < blame.count; i++) {
        const struct row *row = &blame.rows[i];
        struct sample sample = {process_thread(process, row->thread), row, row->stack, row->blame.blame_ns};
        bool is_foreign = row->lock >= (int32_t)process->lock_count;
        struct lock_summary *summary = is_foreign ? NULL : summaries[row->lock + 1];
        if (!summary && (is_foreign || lock_blame_entry(gathering->view, process, row->lock).is_inferred))
            summary = find_summary(gathering, process, row->lock);
        if (summary && sample.value)
            g_array_append_val(summary->holders, sample);
    }
    THREADS_EACH (process, thread)
        if (kind_is_lock(thread->waiting.kind) && summaries[thread->waiting.lock + 1])
            histogram_add(&summaries[thread->waiting.lock + 1]->wait, thread_waiting_ns(thread));
}

static int compare_summaries(const void *left, const void *right) {
    const struct lock_summary *a = *(struct lock_summary *const *)left, *b = *(struct lock_summary *const *)right;
    return quantity_descending(a->wait_ns, b->wait_ns) ?: quantity_descending(a->acquired, b->acquired) ?: strcmp(a->name, b->name);
}

GPtrArray *locks_summarise(struct view *view, bool contended_only) {
    struct gathering gathering = {view, NULL, g_ptr_array_new_with_free_func(destroy_summary)};
    PROCESSES_EACH (view->profile, process)
        gather_process(&gathering, process, contended_only);
    HASH_CLEAR(hh, gathering.entries);
    GPtrArray *summaries = gathering.summaries;
    g_ptr_array_sort(summaries, compare_summaries);
    while (contended_only && summaries->len && !((struct lock_summary *)summaries->pdata[summaries->len - 1])->wait_ns)
        g_ptr_array_remove_index(summaries, summaries->len - 1);
    return summaries;
}

const char *locks_name(struct view *view, const struct process *process, int32_t lock) {
    return lock_blame_entry(view, process, lock).name;
}

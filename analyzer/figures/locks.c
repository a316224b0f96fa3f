#include "analyzer/figures/locks.h"

#include "analyzer/base/words.h"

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

/* glibc's "_IO_2_1_stdout_" */
static const char *name_stream(const char *symbol) {
    static const char prefix[] = "_IO_2_1_";
    g_autofree char *stream = g_str_has_prefix(symbol, prefix) ? g_strdup(symbol + strlen(prefix)) : NULL;
    return stream && *stream ? words_intern_exact(g_strchomp(g_strdelimit(stream, "_", ' '))) : symbol;
}

const char *locks_name(struct view *view, const struct process *process, int32_t index) {
    const struct lock *lock = index == NONE ? NULL : &process->locks[index];
    if (lock && lock->name)
        return lock->name;
    if (lock && lock->frame != NONE)
        return name_stream(names_of_data(view->profile->names, process, lock->frame)->locations[0]->function->name);
    if (lock && strcmp(lock->origin, "gil") == 0)
        return words_intern_exact("GIL");
    if (!lock || strcmp(lock->origin, "other") == 0)
        return words_intern_exact("[other locks]");
    g_autofree char *origin = g_strdelimit(g_strdup(lock->origin), "-", ' ');
    g_autofree char *name = g_strdup_printf("%s %s in %s", kinds[lock->kind].name, origin,
                                            view_place(view, view_site(view, process, lock->stack)));
    return words_intern_exact(name);
}

static void destroy_summary(void *data) {
    struct lock_summary *summary = data;
    histogram_deinit(&summary->wait);
    histogram_deinit(&summary->hold);
    g_array_unref(summary->waiters);
    g_array_unref(summary->holders);
    g_free(summary);
}

static struct lock_summary *find_summary(struct gathering *gathering, const struct process *process, int32_t index) {
    const struct lock *lock = index == NONE ? NULL : &process->locks[index];
    struct lock_key key;
    memset(&key, 0, sizeof(key)); /* it is hashed as bytes */
    key.name = locks_name(gathering->view, process, index);
    if (lock && lock->frame != NONE && !lock->name) {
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
    g_autoptr(GArray) waits = view_process_samples(gathering->view, process, &metrics[METRIC_LOCK_WAIT]);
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
        if (!kind_is_lock(process->locks[i].kind) && !process->locks[i].name)
            continue;
        summaries[i + 1] = summaries[i + 1] ?: find_summary(gathering, process, i);
        add_lock(summaries[i + 1], &process->locks[i]);
    }
    ROWS_EACH (process, TABLE_BLAME, row) {
        struct sample sample = {process_thread(process, row->thread), row, row->stack, row->blame.blame_ns};
        if (!summaries[row->lock + 1] && row->lock != NONE && process->locks[row->lock].name)
            summaries[row->lock + 1] = find_summary(gathering, process, row->lock);
        if (summaries[row->lock + 1] && sample.value)
            g_array_append_val(summaries[row->lock + 1]->holders, sample);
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

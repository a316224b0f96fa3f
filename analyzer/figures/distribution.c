#include "analyzer/figures/distribution.h"

#include "include/ledger/histogram.h"

/* The two tables have the same shape: a count, and a sum. */
G_STATIC_ASSERT(offsetof(struct row, sizes.count) == offsetof(struct row, lifetimes.count));
G_STATIC_ASSERT(offsetof(struct row, sizes.bytes) == offsetof(struct row, lifetimes.time_ns));

struct tally {
    int64_t counts[LEDGER_BUCKETS];
    int64_t sum, max;
};

static void tally_add(struct tally *tally, const struct row *row) {
    int64_t *count = &tally->counts[CLAMP(row->bucket, 0, LEDGER_BUCKETS - 1)];
    *count = quantity_add(*count, row->sizes.count);
    tally->sum = quantity_add(tally->sum, row->sizes.bytes);
    tally->max = MAX(tally->max, row->sizes.count ? row->sizes.bytes / row->sizes.count : 0);
}

static struct histogram tally_finish(const struct tally *tally) {
    struct histogram histogram = {.sum = tally->sum, .max = tally->max};
    for (unsigned i = 0; i < LEDGER_BUCKETS; i++) {
        if (!tally->counts[i])
            continue;
        histogram.buckets = g_renew(struct bucket, histogram.buckets, histogram.bucket_count + 1);
        histogram.buckets[histogram.bucket_count++] = (struct bucket){(int64_t)ledger_bucket_low(i), tally->counts[i]};
        histogram.count = quantity_add(histogram.count, tally->counts[i]);
    }
    return histogram;
}

bool distribution_has_stacks(const struct view *view, enum distribution kind) {
    bool has_sizes = true;
    PROCESSES_EACH (view->profile, process)
        has_sizes &= process->has_sizes;
    return kind == DISTRIBUTION_ALLOC_LIFETIME || (kind == DISTRIBUTION_ALLOC_SIZE && has_sizes);
}

static bool is_by_stack(const struct view *view, enum distribution kind) {
    return (view->options.focus || view->options.ignore) && distribution_has_stacks(view, kind);
}

/* `thread` and `site` may be NULL. */
static struct histogram of_rows(struct view *view, enum distribution kind, const struct thread *thread,
                                const struct site *site) {
    enum table table = kind == DISTRIBUTION_ALLOC_SIZE ? TABLE_ALL_SIZES : TABLE_LIFETIMES;
    struct tally tally = {0};
    PROCESSES_EACH (view->profile, process) {
        ROWS_EACH (process, table, row) {
            const struct thread *own = process_thread(process, row->thread);
            if ((thread ? own == thread : view_keeps_thread(view, own)) &&
                view_keeps_stack(view, process, row->stack) &&
                (!site || view_place(view, view_site(view, process, row->stack)) == site->place))
                tally_add(&tally, row);
        }
    }
    return tally_finish(&tally);
}

struct histogram distribution_of_view(struct view *view, enum distribution kind) {
    if (is_by_stack(view, kind))
        return of_rows(view, kind, NULL, NULL);
    struct histogram merged = {0};
    PROCESSES_EACH (view->profile, process)
        THREADS_EACH (process, thread)
            if (view_keeps_thread(view, thread))
                histogram_merge(&merged, &thread->histograms[kind]);
    return merged;
}

struct histogram distribution_of_thread(struct view *view, const struct thread *thread, enum distribution kind) {
    if (is_by_stack(view, kind))
        return of_rows(view, kind, thread, NULL);
    struct histogram copy = {0};
    histogram_merge(&copy, &thread->histograms[kind]);
    return copy;
}

struct histogram distribution_of_site(struct view *view, const struct site *site, enum distribution kind) {
    return view->profile->uncut ? (struct histogram){0} : of_rows(view, kind, NULL, site);
}
